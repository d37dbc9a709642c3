"""Discrete Fourier transforms: host ops on SciPy's FFT."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.dtype import COMPLEXES, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.rules import replaced, require_axes, require_shape
from oarlock.system import usable_cores

__all__ = ["fft_c2c", "fft_c2r", "fft_r2c"]

_WORTH_THREADS = 1 << 16


class _Transform(Op):
    """A transform's matrix is symmetric, so a gradient keeps the direction and the scaling."""

    axes: tuple[int, ...]
    norm: str
    """The direction that divides by the length: "forward", "backward" or, by its root, "ortho"."""
    forward: bool

    def require_axes(self, x: Spec) -> None:
        require_axes(self.axes, x)
        if not self.axes:
            raise ValueError(blame(f"there must be an axis to transform in shape {list(x.shape)}"))

    def by_scipy(self, names: tuple[str, str], x: Array, **options: Any) -> Array:
        """Call the first of two functions for the forward direction, or else the second."""
        import scipy.fft

        if not x.size:  # sums of nothing, in whatever shape the result has
            return np.zeros((), x.dtype)
        workers = usable_cores() if x.size >= _WORTH_THREADS else 1
        transform = getattr(scipy.fft, names[not self.forward])
        return np.asarray(transform(x, axes=self.axes, norm=self.norm, workers=workers, **options))

    def multiplicities(self, half: Spec, size: Dim) -> Tensor:
        """How often each frequency of a half spectrum occurs in the whole one, of `size`."""
        axis = self.axes[-1]
        frequency = ops.numbering(replaced((1,) * half.rank, axis, half.shape[axis]), half.device)
        is_single = ops.logical_or(
            ops.equal(frequency, 0), ops.equal(frequency * 2, ops.size_of(size))
        )
        return 2 - ops.cast(is_single, half.dtype.real)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 6), axes=(1,), norm="backward", forward=True)
        yield Sample(draw(5, 2, 4), axes=(2, 0), norm="ortho", forward=False)


class FftC2c(_Transform):
    """The whole spectrum, of a complex or a real signal."""

    dtypes = (float32, float64, *COMPLEXES)

    def infer(self, x: Spec) -> Spec:
        self.require_axes(x)
        return x.dense(dtype=x.dtype.complex)

    def reference(self, x: Array) -> Array:
        spectrum = self.by_scipy(("fftn", "ifftn"), x)
        if x.dtype.kind == "f":
            spectrum += 0  # mirroring leaves -0j, which would turn an angle of pi into -pi
        return spectrum

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (fft_c2c(grad, self.axes, self.norm, self.forward),)


class FftR2c(_Transform):
    """The spectrum of a real signal, without the half of the last of `axes` that mirrors it."""

    dtypes = (float32, float64)

    def infer(self, x: Spec) -> Spec:
        self.require_axes(x)
        axis = self.axes[-1]
        return x.dense(replaced(x.shape, axis, x.shape[axis] // 2 + 1), x.dtype.complex)

    def reference(self, x: Array) -> Array:
        return self.by_scipy(("rfftn", "ihfftn"), x)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        size = call.specs[0].shape[self.axes[-1]]
        shared = grad / self.multiplicities(grad.spec, size)
        return (fft_c2r(shared, self.axes, self.norm, self.forward, size),)


class FftC2r(_Transform):
    """The real signal, `size` long on the last of `axes`, of half a spectrum."""

    size: Dim

    dtypes = COMPLEXES

    def infer(self, x: Spec) -> Spec:
        self.require_axes(x)
        require_shape(x, replaced(x.shape, self.axes[-1], self.size // 2 + 1), "x")
        return x.dense(replaced(x.shape, self.axes[-1], self.size), x.dtype.real)

    def reference(self, x: Array) -> Array:
        sizes = [*[x.shape[axis] for axis in self.axes[:-1]], self.size]
        return self.by_scipy(("hfftn", "irfftn"), x, s=sizes)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        half = fft_r2c(grad, self.axes, self.norm, self.forward)
        return (half * self.multiplicities(half.spec, self.size),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 4), axes=(1,), norm="forward", forward=True, size=6)
        yield Sample(draw(3, 2, 4), axes=(2, 0), norm="backward", forward=False, size=5)


def fft_c2c(x: Tensor, axes: tuple[int, ...], norm: str, forward: bool) -> Tensor:
    return mode()[FftC2c, x.spec, axes, norm, forward](x)


def fft_r2c(x: Tensor, axes: tuple[int, ...], norm: str, forward: bool) -> Tensor:
    return mode()[FftR2c, x.spec, axes, norm, forward](x)


def fft_c2r(x: Tensor, axes: tuple[int, ...], norm: str, forward: bool, size: Dim) -> Tensor:
    return mode()[FftC2r, x.spec, axes, norm, forward, size](x)

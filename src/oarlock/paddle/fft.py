"""Discrete Fourier transforms."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from oarlock import ops
from oarlock.core.dim import minimum
from oarlock.core.dtype import float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import replaced, require_axes, require_rank
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, IntsLike
from oarlock.paddle._floats import widened
from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import INPUT_DIM, public
from oarlock.paddle.tensor.creation import placed
from oarlock.paddle.tensor.dtypes import default_dtype, dtype_or_default

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2",
    "ifftn", "ifftshift", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2",
    "rfftfreq", "rfftn",
]  # fmt: skip

__getattr__ = module_getattr(__name__)

_Function = TypeVar("_Function", bound=Callable[..., Tensor])
_Sizes = Sequence[int] | None

_NORMS = ("backward", "forward", "ortho")
_INPUT_DIMS = {"input": "x", "dim": "axes"}


def _resized(x: Tensor, axis: int, size: int) -> Tensor:
    """`x` cut, or filled up with zeros, at the end of an axis."""
    kept = minimum(x.spec.shape[axis], size)
    x = ops.narrow(x, axis, 0, kept)
    if kept == size:
        return x
    return ops.concat([x, ops.zeros(x.spec.dense(replaced(x.spec.shape, axis, size - kept)))], axis)


def _listed(value: Any, name: str) -> list[int]:
    if not isinstance(value, Sequence) or not all(isinstance(each, int) for each in value):
        raise ValueError(blame(f"`{name}` must be given in integers, but got {value!r}"))
    return list(value)


def _lengths_by_axis(x: Tensor, s: Any, axes: Any) -> dict[int, int | None]:
    """The axes to transform, in order, with the signal's length on each if that is given."""
    rank = x.spec.rank
    lengths = None if s is None else _listed(s, "n` or `s")
    if axes is None:
        axes = range(-rank if lengths is None else -len(lengths), 0)
    chosen = [args.axis(each, rank) for each in _listed(axes, "axis")]
    require_axes(chosen, x.spec)
    if not chosen:
        raise ValueError(blame(f"there must be an axis to transform in {x.spec}"))
    if lengths is None:
        return dict.fromkeys(chosen)
    if len(lengths) != len(chosen) or min(lengths) < 1:
        wanted = f"give a positive length for each of {len(chosen)} axes"
        raise ValueError(blame(f"`n` or `s` must {wanted}, but got {lengths}"))
    return dict(zip(chosen, lengths, strict=True))


class _Transform(NamedTuple):
    """One kind of transform. It is published three times: for one, two and any axes."""

    name: str
    half: str | None
    """Which of "input" and "output" is half a spectrum, whose other side is real."""
    forward: bool
    summary: str

    def __call__(self, x: Tensor, s: Any, axes: Any, norm: str) -> Tensor:
        if norm not in _NORMS:
            raise ValueError(blame(f"`norm` must be one of {_NORMS}, but got {norm!r}"))
        lengths = _lengths_by_axis(args.tensor(x, "x"), s, axes)
        axes = tuple(lengths)
        dtype = x.spec.dtype if x.spec.dtype.is_inexact else default_dtype()
        x, last, size = widened(ops.cast(x, dtype)), axes[-1], lengths[axes[-1]]
        if self.half == "input" and size is not None:
            lengths[last] = size // 2 + 1
        for axis, length in lengths.items():
            x = x if length is None else _resized(x, axis, length)
        if self.half != "input":
            return (ops.fft_r2c if self.half else ops.fft_c2c)(x, axes, norm, self.forward)
        full = size or 2 * (x.spec.shape[last] - 1)
        signal = ops.fft_c2r(ops.cast(x, dtype.complex), axes, norm, self.forward, full)
        return ops.cast(signal, dtype.real)

    def published(self, function: _Function, suffix: str, aliases: dict[str, str]) -> _Function:
        name = function.__name__ = function.__qualname__ = self.name + suffix
        function.__code__ = function.__code__.replace(co_name=name)  # errors find it by its code
        function.__doc__ = f"{self.summary}, {function.__doc__}"
        return public("paddle.fft", out=True, aliases=aliases)(function)

    def spellings(self) -> tuple[Callable[..., Tensor], ...]:
        def one(
            x: Tensor,
            n: int | None = None,
            axis: int = -1,
            norm: str = "backward",
            name: str | None = None,
        ) -> Tensor:
            """along `axis`, for a signal cut or padded to length `n`."""
            return self(x, None if n is None else [n], [-1 if axis is None else axis], norm)

        def two(
            x: Tensor,
            s: _Sizes = None,
            axes: _Sizes = (-2, -1),
            norm: str = "backward",
            name: str | None = None,
        ) -> Tensor:
            """over two `axes`, for a signal cut or padded to the lengths `s`."""
            require_rank(args.tensor(x, "x").spec, 2, "x")
            for key, value in {"s": s, "axes": axes}.items():
                if value is not None and len(_listed(value, key)) != 2:
                    raise ValueError(blame(f"`{key}` must hold two integers, but got {value}"))
            return self(x, s, axes, norm)

        def several(
            x: Tensor,
            s: _Sizes = None,
            axes: _Sizes = None,
            norm: str = "backward",
            name: str | None = None,
        ) -> Tensor:
            """over `axes`, by default all, for a signal cut or padded to the lengths `s`."""
            return self(x, s, axes, norm)

        return (
            self.published(one, "", INPUT_DIM),
            self.published(two, "2", _INPUT_DIMS),
            self.published(several, "n", _INPUT_DIMS),
        )


fft, fft2, fftn = _Transform("fft", None, True, "The spectrum of a signal").spellings()
ifft, ifft2, ifftn = _Transform("ifft", None, False, "The signal of a spectrum").spellings()
rfft, rfft2, rfftn = _Transform(
    "rfft", "output", True, "Half the spectrum of a real signal"
).spellings()
irfft, irfft2, irfftn = _Transform(
    "irfft", "input", False, "The real signal of half a spectrum"
).spellings()
hfft, hfft2, hfftn = _Transform(
    "hfft", "input", True, "The real spectrum of half a Hermitian signal"
).spellings()
ihfft, ihfft2, ihfftn = _Transform(
    "ihfft", "output", False, "Half the Hermitian signal of a real spectrum"
).spellings()


def _frequencies(n: Any, d: Any, dtype: DTypeLike | None, onesided: bool) -> Tensor:
    n, d, chosen = args.integer(n, "n"), args.real(d, "d"), dtype_or_default(dtype)
    if n < 1 or d == 0:
        raise ValueError(blame(f"`n` must be positive and `d` not 0, but got {n} and {d}"))
    cycles = ops.numbering((n // 2 + 1 if onesided else n,))
    if not onesided:
        cycles = ops.where(cycles < (n + 1) // 2, cycles, cycles - n)
    frequencies = ops.cast(cycles, float64) / (n * d)
    return ops.cast(frequencies, chosen if chosen.is_inexact else default_dtype())


@public("paddle.fft", out=True)
def fftfreq(
    n: int,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequencies in the result of `fft`, for `n` samples that lie `d` apart."""
    return placed(_frequencies(n, d, dtype, False), device, requires_grad)


@public("paddle.fft", out=True)
def rfftfreq(
    n: int,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequencies in the result of `rfft`, for `n` samples that lie `d` apart."""
    return placed(_frequencies(n, d, dtype, True), device, requires_grad)


def _halves_swapped(x: Tensor, axes: IntsLike | None, middle_first: bool) -> Tensor:
    """`middle_first` says in which half the middle of an odd length lies."""
    rank = args.tensor(x, "x").spec.rank
    listed = range(rank) if axes is None else args.integers(axes, "axes")
    chosen = [args.axis(each, rank, "axes", IndexError) for each in listed]
    if not rank or not chosen:
        return ops.copy(x)
    for axis in chosen:
        size = x.spec.shape[axis]
        cut: Any = (size + middle_first) // 2
        x = ops.concat([ops.narrow(x, axis, cut, size - cut), ops.narrow(x, axis, 0, cut)], axis)
    return x


@public("paddle.fft", aliases=_INPUT_DIMS)
def fftshift(x: Tensor, axes: IntsLike | None = None, name: str | None = None) -> Tensor:
    """A spectrum with frequency 0 moved to the middle of `axes`, by default all."""
    return _halves_swapped(x, axes, middle_first=True)


@public("paddle.fft", aliases=_INPUT_DIMS)
def ifftshift(x: Tensor, axes: IntsLike | None = None, name: str | None = None) -> Tensor:
    """Undo `fftshift`."""
    return _halves_swapped(x, axes, middle_first=False)

"""Putting complex tensors together, and taking them apart."""

from oarlock import ops
from oarlock.core.dtype import float32
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import promote, require_dtype
from oarlock.paddle import _args as args
from oarlock.paddle._public import public

__all__ = [
    "as_complex", "as_real", "complex", "imag", "polar", "real", "view_as_complex", "view_as_real",
]  # fmt: skip


def _require_parts(**parts: Tensor) -> None:
    for name, part in parts.items():
        spec = args.tensor(part, name).spec
        if not spec.dtype.is_float:
            raise TypeError(blame(f"`{name}` must hold floats, but got {spec.dtype.label}"))


@public(out=True)
def complex(real: Tensor, imag: Tensor, name: str | None = None) -> Tensor:
    """The numbers `real + imag * 1j`. The parts broadcast together."""
    _require_parts(real=real, imag=imag)
    require_dtype(imag.spec, real.spec.dtype, "imag")
    return ops.make_complex(real, imag)


@public(method=True, out=True)
def polar(abs: Tensor, angle: Tensor, name: str | None = None) -> Tensor:
    """The complex numbers of the given magnitudes and angles."""
    if not args.tensor(angle, "angle").spec.dtype.is_inexact:
        angle = ops.cast(angle, float32)
    if not (args.tensor(abs, "abs").spec.dtype.is_inexact or abs.spec.rank):  # as in a product
        abs = ops.cast(abs, angle.spec.dtype)
    _require_parts(abs=abs, angle=angle)
    dtype = promote([abs.spec, angle.spec]).widened
    radius, angle = ops.cast(abs, dtype), ops.cast(angle, dtype)
    return ops.make_complex(radius * ops.cos(angle), radius * ops.sin(angle))


@public(method=True)
def real(x: Tensor, name: str | None = None) -> Tensor:
    """A view of the real parts."""
    return ops.real(args.tensor(x, "x"))


@public(method=True)
def imag(x: Tensor, name: str | None = None) -> Tensor:
    """A view of the imaginary parts, or zeros if `x` is not complex."""
    return ops.imag(args.tensor(x, "x"))


@public(method=True)
def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    """Pairs along the last axis as complex numbers. A view where the strides allow one."""
    return ops.as_complex(args.tensor(x, "x"))


@public(method=True)
def as_real(x: Tensor, name: str | None = None) -> Tensor:
    """A view of the real and imaginary parts, along a new last axis."""
    return ops.as_real(args.tensor(x, "x"))


@public(method=True)
def view_as_complex(input: Tensor) -> Tensor:
    """`as_complex`, under torch's name."""
    return ops.as_complex(args.tensor(input, "input"))


@public(method=True)
def view_as_real(input: Tensor) -> Tensor:
    """`as_real`, under torch's name."""
    return ops.as_real(args.tensor(input, "input"))

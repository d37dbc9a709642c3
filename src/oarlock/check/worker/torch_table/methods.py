"""Operators, and the methods and queries that give Python values or have no function."""

import math
import operator
from typing import Any

import torch
from torch import Tensor

from .elementwise import (
    binary,
    bitwise_left_shift,
    bitwise_right_shift,
    comparison,
    floor_divide,
    remainder,
)
from .entries import Family, Formula, require, unary
from .values import as_dtype, like, with_gradient_of

paddle = Family()
method = Family("Tensor.")
operators = Family("Tensor.", by_position=True)


def _define_both_ways(name: str, function: Formula) -> None:
    operators.define(**{f"__{name}__": lambda x, y: function(x, y)})
    operators.define(**{f"__r{name}__": lambda x, y: function(y, x)})
    operators.alias(**{f"__i{name}__": f"Tensor.__{name}__"})


def _cast_to(dtype: str) -> Formula:
    return lambda x: x.to(as_dtype(dtype))


_define_both_ways("mod", remainder)
_define_both_ways("floordiv", floor_divide)
_define_both_ways("sub", binary(torch.sub))
for _name in ("add", "mul", "truediv", "pow", "matmul"):
    _define_both_ways(_name, getattr(operator, _name))
_define_both_ways("div", operator.truediv)
_define_both_ways("and", operator.and_)
_define_both_ways("or", operator.or_)
_define_both_ways("xor", operator.xor)

operators.same(operator, comparison, "__eq__ __ne__ __lt__ __le__ __gt__ __ge__")
operators.same(operator, unary, "__abs__ __neg__ __pos__ __invert__")
operators.define(
    __lshift__=bitwise_left_shift,
    __rshift__=bitwise_right_shift,
    __rlshift__=lambda x, y, is_arithmetic=True: bitwise_left_shift(y, x, is_arithmetic),
    __rrshift__=lambda x, y, is_arithmetic=True: bitwise_right_shift(y, x, is_arithmetic),
    __len__=unary(len),
    __bool__=unary(bool),
    __nonzero__=unary(bool),
    __int__=unary(int),
    __index__=unary(int),
    __complex__=unary(complex),
    __float__=unary(float),
)

operators.alias(__ilshift__="Tensor.__lshift__", __irshift__="Tensor.__rshift__")

_CASTS = {
    "bfloat16": "bfloat16",
    "bool": "bool",
    "byte": "uint8",
    "cdouble": "complex128",
    "cfloat": "complex64",
    "char": "int8",
    "double": "float64",
    "float": "float32",
    "half": "float16",
    "int": "int32",
    "long": "int64",
    "short": "int16",
}
method.define(
    **{name: _cast_to(dtype) for short, dtype in _CASTS.items() for name in (short, dtype)}
)
method.same(Tensor, unary, "contiguous cpu detach dim element_size is_contiguous ndimension")
method.define(
    astype=lambda x, dtype: x.to(dtype),
    type_as=lambda x, other: x.type_as(other),
    is_same_shape=lambda x, y: x.shape == y.shape,
    repeat=lambda x, repeats: x.tile(repeats),
    split_with_sizes=lambda x, split_sizes, dim: x.split(split_sizes, dim),
    fill_=lambda x, value: _filled(x, value),
    zero_=lambda x: _filled(x, 0),
)

paddle.same(Tensor, unary, "is_complex is_floating_point tolist")
paddle.define(
    is_integer=lambda x: not (x.is_floating_point() or x.is_complex() or x.dtype == torch.bool),
    is_tensor=lambda x: isinstance(x, Tensor),
    is_empty=lambda x: torch.tensor(x.numel() == 0),
    numel=lambda x: torch.tensor(x.numel()),
    rank=lambda x: torch.tensor(x.ndim, dtype=torch.int32),
    shape=lambda x: torch.tensor(x.shape, dtype=torch.int64),
)


def _filled(x: Tensor, value: Any) -> Tensor:
    return x.clone().fill_(like(value, x))


@method
def set_(x: Tensor, source: Tensor | None, shape: Any, stride: Any, offset: int) -> Tensor:
    """`x` becomes a view of `source`, with `offset` in bytes."""
    if source is None:
        return x.new_empty(0)
    sizes = source.shape if shape is None else shape
    steps = torch.empty(sizes, device="meta").stride() if stride is None else stride
    require(math.prod(sizes) <= source.numel(), "a view that outgrows its source")
    return source.as_strided(sizes, steps, offset // source.element_size())


@method
def copy_(x: Tensor, y: Tensor, blocking: bool) -> Tensor:
    """Paddle copies outside the tape, and `x` takes on the shape of `y`."""
    return with_gradient_of(x, y.to(x.dtype)) if x.shape == y.shape else y.detach().to(x.dtype)


@method
def item(x: Tensor, args: tuple[int, ...] = ()) -> Any:
    """One index counts through the flattened tensor, and several name an element."""
    return (x.flatten()[args[0]] if len(args) == 1 else x[tuple(args)]).item()

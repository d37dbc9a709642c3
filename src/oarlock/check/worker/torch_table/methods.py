"""Operators, and the methods and queries that give Python values or have no function."""

import operator
from typing import Any

import torch
from torch import Tensor

from .elementwise import bitwise_left_shift, bitwise_right_shift
from .entries import Family, Formula, unary
from .values import like

paddle = Family()
method = Family("Tensor.")
operators = Family("Tensor.", by_position=True)


def _define_both_ways(name: str, function: Formula) -> None:
    operators.define(**{f"__{name}__": lambda x, y: function(x, y)})
    operators.define(**{f"__r{name}__": lambda x, y: function(y, x)})


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
    _define_both_ways(_name, getattr(operator, _name))
_define_both_ways("div", operator.truediv)
_define_both_ways("and", operator.and_)
_define_both_ways("or", operator.or_)
_define_both_ways("xor", operator.xor)

operators.same(
    operator,
    lambda compare: lambda x, y: compare(x, y),
    "__eq__ __ne__ __lt__ __le__ __gt__ __ge__",
)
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
    __float__=unary(float),
)

method.same(Tensor, unary, "contiguous detach dim element_size ndimension")
method.define(
    astype=lambda x, dtype: x.to(dtype),
    fill_=lambda x, value: _filled(x, value),
    zero_=lambda x: _filled(x, 0),
    # A dense tensor is never a coalesced sparse one.
    is_coalesced=lambda x: False,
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
def item(x: Tensor, args: tuple[int, ...] = ()) -> Any:
    """One index counts through the flattened tensor, and several name an element."""
    return (x.flatten()[args[0]] if len(args) == 1 else x[tuple(args)]).item()

"""Margins around a tensor."""

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import known_less, minimum
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.nn.functional.geometry import FORMATS

__all__ = ["pad", "zeropad2d"]

_MODES = ("constant", "reflect", "replicate", "circular")
_Pairs = list[tuple[int, int]]


def pairs_of(amounts: Sequence[int]) -> _Pairs:
    """Amounts two by two. An odd one out comes before its axis."""
    return list(zip(amounts[::2], (*amounts[1::2], 0), strict=False))


def padded(x: Tensor, pairs: _Pairs, mode: str, value: Any) -> Tensor:
    """`x` with margins on its last axes. A negative margin crops."""
    shape = x.spec.shape
    if mode not in _MODES:
        raise AssertionError(blame(f"`mode` must be one of {', '.join(_MODES)}, but got {mode!r}"))
    pairs = [(0, 0)] * (len(shape) - len(pairs)) + pairs
    if len(pairs) > len(shape) or any(map(known_less, shape, [-sum(pair) for pair in pairs])):
        got = f"{pairs} for shape {list(shape)}"
        raise ValueError(blame(f"`pad` must fit the axes of `x` and their sizes, but got {got}"))
    margins: Any = tuple([(a - minimum(a, 0), b - minimum(b, 0)) for a, b in pairs])
    if mode == "constant":
        fill = ops.as_operand(args.scalar(value, "value", x.spec.dtype))
        result = ops.pad(x, margins, fill)
    else:
        result = ops.extend(x, margins, mode)
    if list(margins) == pairs:
        return result
    sides = zip(shape, pairs, strict=True)
    kept: Any = tuple([(-minimum(a, 0), size + a + b, 1) for size, (a, b) in sides])
    return ops.copy(ops.select(result, kept))


@public("paddle.nn.functional", aliases=INPUT)
def pad(
    x: Tensor,
    pad: args.IntsLike,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Put margins around `x`: of `value`, or that "reflect" or "replicate" it or are "circular".

    `pad` holds the amounts before and after each spatial axis, from the last one back. In constant
    mode it may instead cover any number of last axes, or all axes from the first on.
    """
    rank, amounts = args.tensor(x, "x").spec.rank, args.integers(pad, "pad")
    pairs = pairs_of(amounts)
    if not amounts or (mode == "constant" and len(amounts) != 2 * (rank - 2)):
        from_first = pad_from_left_axis and len(amounts) == 2 * rank
        return padded(x, pairs if from_first else pairs[::-1], mode, value)
    if rank - 2 not in FORMATS:
        raise AssertionError(
            blame(f"`x` must have 3 to 5 axes, but got shape {list(x.spec.shape)}")
        )
    layouts = FORMATS[rank - 2]
    layout = layouts[0] if data_format is None else str(data_format).upper()
    if layout not in layouts:
        wanted = " or ".join(layouts)
        raise AssertionError(blame(f"`data_format` must be {wanted}, but got {data_format!r}"))
    if len(amounts) != 2 * (rank - 2):
        wanted = f"{2 * (rank - 2)} amounts in mode {mode}"
        raise ValueError(blame(f"`pad` must have {wanted}, but got {list(amounts)}"))
    return padded(x, pairs[::-1] + [(0, 0)] * layouts.index(layout), mode, value)


@public("paddle.nn.functional")
def zeropad2d(
    x: Tensor, padding: args.IntsLike, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Images with [left, right, top, bottom] margins of zeros."""
    return pad(x, padding, data_format=data_format)

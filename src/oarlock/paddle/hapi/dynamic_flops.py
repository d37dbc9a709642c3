"""Counting the operations of a forward pass, by Paddle's rules for each kind of layer."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle import _nests, nn
from oarlock.paddle._beside import beside_its_tensors
from oarlock.paddle._public import public
from oarlock.paddle.hapi.trial_runs import shapes_of, table, watch
from oarlock.paddle.tensor.random import randn

__all__ = ["flops"]


def _convolution(layer: Any, x: Any, y: Any) -> Any:
    window = math.prod(layer.weight.shape[2:]) * layer._in_channels // layer._groups
    return y.size * (window + (layer.bias is not None))


def _adaptive_pool(layer: Any, x: Any, y: Any) -> Any:
    return y.size * (math.prod(a // b for a, b in zip(x.shape, y.shape, strict=True)) + 1)


_RULES: dict[str, Callable[[Any, Any, Any], Any]] = {
    **{f"Conv{rank}D{kind}": _convolution for rank in (1, 2, 3) for kind in ("", "Transpose")},
    **{f"AvgPool{rank}D": lambda layer, x, y: y.size for rank in (1, 2, 3)},
    **{f"AdaptiveAvgPool{rank}D": _adaptive_pool for rank in (1, 2, 3)},
    **dict.fromkeys(["BatchNorm", "BatchNorm2D"], lambda layer, x, y: 2 * x.size),
    **dict.fromkeys(["ReLU", "ReLU6", "Dropout"], lambda layer, x, y: 0),
    "LeakyReLU": lambda layer, x, y: x.size,
    "Linear": lambda layer, x, y: layer.weight.shape[0] * y.size,
}


@beside_its_tensors
@public()
def flops(
    net: nn.Layer,
    input_size: Sequence[int],
    custom_ops: Mapping[type, Callable[..., None]] | None = None,
    print_detail: bool = False,
) -> int:
    """Print and give the multiply-adds of the innermost layers for one input of this shape.

    `custom_ops` maps a class of layer to a function of (layer, inputs, output) that adds to
    `layer.total_ops`.
    """
    if not isinstance(net, nn.Layer):
        raise TypeError(blame(f"`net` must be a Layer, but got {type(net).__name__}"))
    rows: dict[int, list[Any]] = {}
    uncounted: dict[str, None] = {}

    def see(layer: Any, inputs: Any, output: Any) -> None:
        kind, name = type(layer), type(layer).__name__
        x, y = ([*_nests.leaves(each), None][0] for each in (inputs, output))
        count = rows[id(layer)][-1] if id(layer) in rows else 0
        if custom_ops and kind in custom_ops:
            count += _by_custom_rule(custom_ops[kind], layer, inputs, output)
        elif name in _RULES and getattr(nn, name) is kind:
            count += int(_RULES[name](layer, x, y))
        else:
            uncounted[name] = None
        size = sum(int(each.size) for each in layer.parameters())
        rows[id(layer)] = [layer.full_name(), shapes_of(x), shapes_of(y), size, count]

    watch(
        net,
        [randn(list(input_size))],
        [each for each in net.modules() if not each.sublayers()],
        see,
    )
    notes = [f"These layers have no rule, and count as 0: {', '.join(uncounted)}"] * bool(uncounted)
    size, total = (sum(row[column] for row in rows.values()) for column in (-2, -1))
    notes.append(f"Total Flops: {total}     Total Params: {size}")
    heading = ["Layer Name", "Input Shape", "Output Shape", "Params", "Flops"]
    print(table(heading, rows.values(), notes) if print_detail else "\n".join(notes))
    return int(total)


def _by_custom_rule(rule: Callable[..., None], layer: Any, inputs: Any, output: Any) -> int:
    layer.total_ops = 0
    try:
        rule(layer, inputs, output)
        return int(layer.total_ops)
    finally:
        del layer.total_ops

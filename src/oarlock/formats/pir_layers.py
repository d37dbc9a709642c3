"""The rows of `pir_ops` for products, convolutions, pooling and normalisation."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.core.op import Op
from oarlock.formats.pir_calls import Call, Given, Parts, Row, integers, plain, value_of
from oarlock.ops import batch_norms, convolution, masking, norms, pooling, products
from oarlock.ops.windows import Window

_FORMATS = {2: "NCHW", 3: "NCDHW"}


def without_bias(op: Op, operands: Sequence[Given]) -> Sequence[Given] | None:
    """Paddle adds the bias of a product in an op of its own."""
    is_known = isinstance(op, convolution.Conv) and len(op.windows) in _FORMATS
    return (
        operands[:2] if len(operands) == 3 and (is_known or type(op) is products.Matmul) else None
    )


def biased(product: Call, op: Op, bias: Given) -> Call:
    if not isinstance(op, convolution.Conv):
        return Call("pd_op.add", (product, bias), {})
    shape = (1, *bias.spec.shape, *[1] * len(op.windows))
    spread = Call("pd_op.reshape", (bias, integers(shape)), {}, bias.spec.dense(shape))
    return Call("pd_op.add", (product, spread), {})


def _movement(windows: Sequence[Window]) -> dict[str, Any]:
    paddings = [side for each in windows for side in (each.before, each.after)]
    return {
        "data_format": _FORMATS[len(windows)],
        "dilations": [each.dilation for each in windows],
        "padding_algorithm": "EXPLICIT",
        "paddings": paddings[::2] if paddings[::2] == paddings[1::2] else paddings,
        "strides": [each.stride for each in windows],
    }


def _windows(given: Mapping[str, Any], extents: Sequence[Any]) -> tuple[Window, ...]:
    paddings, ceil_mode = given["paddings"], given.get("ceil_mode", False)
    sides = (paddings,) * 2 if len(paddings) == len(extents) else (paddings[::2], paddings[1::2])
    parts = zip(extents, given["strides"], *sides, given["dilations"], strict=True)
    return tuple([Window(a, b, c, d, e, ceil_mode) for a, b, c, d, e in parts])


def _convolution(count: int) -> Row:
    def write(op: convolution.Conv, *operands: Given) -> Parts | None:
        fits = len(op.windows) == count
        return (operands, _movement(op.windows) | {"groups": op.groups}) if fits else None

    def read(given: Mapping[str, Any], x: Any, weight: Given) -> tuple[Any, ...]:
        return convolution.Conv(_windows(given, weight.spec.shape[2:]), given["groups"]), x, weight

    return Row(f"pd_op.conv{count}d", convolution.Conv, write, read)


def _max_pool(count: int) -> Row:
    def write(op: pooling.MaxPool, x: Given) -> Parts | None:
        if len(op.windows) != count:
            return None
        attributes = {"ceil_mode": op.windows[0].ceil_mode, "pooling_type": "max"}
        return (x, integers([each.size for each in op.windows])), _movement(op.windows) | attributes

    def read(given: Mapping[str, Any], x: Any, extents: Call) -> tuple[Any, ...]:
        return pooling.MaxPool(_windows(given, value_of(extents))), x

    return Row(f"pd_op.pool{count}d", pooling.MaxPool, write, read)


def _optional(*operands: Given) -> list[Given | None]:
    """A number stands in for a missing weight or bias."""
    return [each if each.number is None else None for each in operands]


def _affine(weight: Any, bias: Any) -> tuple[Any, Any]:
    return 1.0 if weight is None else weight, 0.0 if bias is None else bias


def _write_batch_norm(
    op: Any, x: Given, weight: Given, bias: Given, *others: Given
) -> Parts | None:
    if op.parameter_axes not in ((1,), (x.spec.rank - 1,)):
        return None
    mean, variance, *momentum = others
    layout = "NCHW" if op.parameter_axes == (1,) else "NHWC"
    attributes = {"data_format": layout, "epsilon": op.epsilon, "is_test": not momentum}
    attributes |= {"momentum": momentum[0].number if momentum else 0.9}
    return (x, mean, variance, *_optional(weight, bias)), attributes


def _read_batch_norm(given: Mapping[str, Any], x: Given, *others: Any) -> tuple[Any, ...]:
    axis = 1 if given["data_format"] == "NCHW" else x.spec.rank - 1
    operands = x, *_affine(*others[2:]), *others[:2]
    if given["is_test"]:
        return batch_norms.BatchNormInference((axis,), given["epsilon"]), *operands
    axes = tuple([each for each in range(x.spec.rank) if each != axis])
    return batch_norms.BatchNorm((axis,), given["epsilon"], axes), *operands, given["momentum"]


def _write_layer_norm(op: norms.Normalize, x: Given, weight: Given, bias: Given) -> Parts | None:
    first = x.spec.rank - len(op.axes)
    if not op.axes == op.parameter_axes == tuple(range(first, x.spec.rank)):
        return None
    return (x, *_optional(weight, bias)), {"begin_norm_axis": first, "epsilon": op.epsilon}


def _read_layer_norm(
    kind: type[Op], given: Mapping[str, Any], x: Given, *others: Any
) -> tuple[Any, ...]:
    axes = tuple(range(given["begin_norm_axis"], x.spec.rank))
    return kind(axes, given["epsilon"], axes), x, *_affine(*others)


ROWS = [
    plain("pd_op.matmul", products.Matmul),
    *map(_convolution, _FORMATS),
    *map(_max_pool, _FORMATS),
    Row("pd_op.batch_norm_", batch_norms.BatchNorm, _write_batch_norm, _read_batch_norm),
    Row("pd_op.batch_norm_", batch_norms.BatchNormInference, _write_batch_norm, None),
    Row(
        "pd_op.layer_norm",
        norms.Normalize,
        _write_layer_norm,
        functools.partial(_read_layer_norm, norms.Normalize),
    ),
    Row(
        "pd_op.rms_norm",
        norms.RmsNormalize,
        _write_layer_norm,
        functools.partial(_read_layer_norm, norms.RmsNormalize),
    ),
    plain("pd_op.dropout", masking.Dropout),
]

"""The legacy ops that become several of PIR's, or one that depends on their attributes."""

import math
from functools import partial
from typing import Any

from oarlock.core.dtype import float32, int64
from oarlock.core.spec import MAX_RANK
from oarlock.formats.exported import Slot, Type
from oarlock.formats.legacy.calls import Call, Integers, Number, Rule, dtype, row

_BROADCASTS = {
    "elementwise_add": "add",
    "elementwise_sub": "subtract",
    "elementwise_mul": "multiply",
    "elementwise_div": "divide",
    "elementwise_floordiv": "floor_divide",
    "elementwise_mod": "remainder",
    "elementwise_max": "maximum",
    "elementwise_min": "minimum",
    "elementwise_pow": "elementwise_pow",
    **{name: name for name in ("equal", "not_equal", "less_than", "less_equal")},
    **{name: name for name in ("greater_than", "greater_equal")},
}
_REDUCTIONS = "sum", "mean", "max", "min", "prod", "amax", "amin", "all", "any"
_TYPED_VALUES = [f"{kind}_values" for kind in ("bool", "int32", "int64", "fp16", "fp32", "fp64")]
_UNSET = 1.77113e27  # what `to_static` puts in a Python variable that has no value yet
_STARTS = Integers("starts", "StartsTensor", "StartsTensorList")
_ENDS = Integers("ends", "EndsTensor", "EndsTensorList")


def rules() -> dict[str, Rule]:
    return {
        **{old: partial(_broadcast, new) for old, new in _BROADCASTS.items()},
        **{f"reduce_{name}": partial(_reduce, name) for name in _REDUCTIONS},
        **dict.fromkeys(["assign", "share_data", "memcpy"], _assign),
        **dict.fromkeys(["flatten", "flatten2"], _flatten_to_matrix),
        "frobenius_norm": partial(_reduce, "frobenius_norm"),
        "assert": _assert,
        "assign_value": _assign_value,
        "concat": _concat,
        "eye": _eye,
        "fill_constant": _fill_constant,
        "fill_constant_batch_size_like": row(
            "full_batch_size_like",
            "Input",
            shape=list,
            dtype=dtype(),
            value=_fill_value,
            input_dim_idx=0,
            output_dim_idx=0,
        ),
        "matmul": _matmul,
        "matrix_rank": _matrix_rank,
        "pad2d": _pad2d,
        "pow": _pow,
        "print": lambda call: call.give(call.one("In")),
        "range": _range,
        "repeat_interleave": _repeat_interleave,
        "set_value": _set_value,
        "slice": _slice,
        "split": _split,
        "strided_slice": _strided_slice,
        "tril_triu": _triangle,
        "write_to_array": _write_to_array,
    }


def parsed(call: Call, text: Any) -> Any:
    """A number that is stored as text, so as to keep its precision."""
    for kind in int, float, complex:
        try:
            return kind(text) if isinstance(text, str) else float(text)
        except (TypeError, ValueError):
            continue
    raise call.fault(f"needs a number, but has {text!r:.60}")


def _declared(call: Call, value: int) -> Type:
    return call.scope.values.types.get(value, Type())


def _broadcast(op: str, call: Call) -> None:
    """`axis` says where the operand with fewer axes starts among those of the other."""
    operands, axis = [call.one("X"), call.one("Y")], call.attribute("axis", -1)
    ranks = [len(_declared(call, each).dims or ()) for each in operands]
    missing = max(ranks) - min(ranks) - axis
    if axis >= 0 and 0 < missing <= MAX_RANK:
        short = ranks.index(min(ranks))
        operands[short] = call.emit("unsqueeze", operands[short], call.integers([-1] * missing))
    call.finish(op, operands, "Out")


def _reduce(op: str, call: Call) -> None:
    x, keeps = call.one(), call.attribute("keep_dim", False)
    whole = call.attribute("reduce_all", False)
    if op in ("amax", "amin", "all", "any"):
        axes = [] if whole else call.attribute("dim", [0])
        call.finish(op, [x], "Out", axis=axes, keepdim=keeps)
        return
    attributes: dict[str, Any] = {"keep_dim" if op == "frobenius_norm" else "keepdim": keeps}
    if op == "sum":
        attributes["dtype"] = call.dtype("out_dtype", -1)
    elif op in ("prod", "frobenius_norm"):
        attributes["reduce_all"] = whole
    chosen = call.integers([]) if whole else Integers("dim", default=(0,))(call)
    call.finish(op, [x, chosen], "Out", **attributes)


def _assign(call: Call) -> None:
    x = call.one()
    call.give(call.emit("assign_array", x) if _declared(call, x).is_array else x)


def _assert(call: Call) -> None:
    call.finish("assert", [call.one("Cond"), call.many("Data")], "", summarize=-1)


def _listed_values(call: Call) -> Any:
    lists = (call.attribute(name, []) for name in ("values", *_TYPED_VALUES))
    return next(filter(None, lists), [])


def _give_constant(call: Call, value: int, numbers: list[Any]) -> None:
    is_float = len(numbers) == 1 and isinstance(numbers[0], float)
    if is_float and math.isclose(numbers[0], _UNSET, rel_tol=1e-6):
        call.scope.values.unset.add(value)
    call.give(value)


def _assign_value(call: Call) -> None:
    values, shape = _listed_values(call), call.attribute("shape", list)
    made = call.emit("assign_value", shape=shape, dtype=call.dtype(), values=values)
    _give_constant(call, made, values)


def _fill_value(call: Call) -> Any:
    text = call.attribute("str_value", "")
    return parsed(call, text) if text else call.attribute("value", 0.0)


def _fill_constant(call: Call) -> None:
    value, kind = call.optional("ValueTensor"), call.dtype()
    if not call.op.inputs:
        number = _fill_value(call)
        made = call.emit("full", shape=call.attribute("shape", []), value=number, dtype=kind)
        _give_constant(call, made, [number])
        return
    value = value or call.emit("full", shape=[1], value=_fill_value(call), dtype=kind)
    shape = Integers("shape", "ShapeTensor", "ShapeTensorList")(call)
    call.finish("full_with_tensor", [value, shape], "Out", dtype=kind)


def _concat(call: Call) -> None:
    def with_an_axis(value: int) -> int:
        # Before Paddle 2.5, what is now a tensor without axes had the shape [1].
        is_single = _declared(call, value).dims == (1,)
        return call.emit("reshape", value, call.integers([-1])) if is_single else value

    parts = tuple(map(with_an_axis, call.many("X")))
    call.finish("concat", [parts, Number("axis", 0, "AxisTensor")(call)], "Out")


def _eye(call: Call) -> None:
    rows = Number("num_rows", int)(call)
    is_square = call.op.attributes.get("num_columns", -1) == -1
    columns = rows if is_square else Number("num_columns", int)(call)
    call.finish("eye", [rows, columns], "Out", dtype=call.dtype())


def _flatten_to_matrix(call: Call) -> None:
    # An axis of size 1 at each end leaves something to flatten on both sides of any `axis`.
    padded, axis = (
        call.emit("unsqueeze", call.one(), call.integers([0, -1])),
        call.attribute("axis", 1),
    )
    columns = call.emit("flatten", padded, start_axis=axis + 1, stop_axis=-1)
    call.finish("flatten", [columns], "Out", start_axis=0, stop_axis=axis)


def _matmul(call: Call) -> None:
    flags = {
        f"transpose_{each.lower()}": call.attribute(f"transpose_{each}", False) for each in "XY"
    }
    product = call.emit("matmul", call.one("X"), call.one("Y"), **flags)
    if (factor := call.attribute("alpha", 1.0)) != 1:
        product = call.emit("scale", product, call.number(factor), bias=0.0, bias_after_scale=True)
    call.give(product)


def _matrix_rank(call: Call) -> None:
    if "TolTensor" in call.op.inputs:
        row("matrix_rank_tol", "X TolTensor", use_default_tol=True, hermitian=False)(call)
    else:
        row("matrix_rank", "X", tol=0.0, use_default_tol=True, hermitian=False)(call)


def _pad2d(call: Call) -> None:
    """As `pad3d` of a depth of 1, whose paddings start with the last axis."""
    is_first = call.attribute("data_format", "NCHW") == "NCHW"
    depth, paddings = call.integers([2 if is_first else 1]), call.optional("Paddings")
    if paddings is None:
        sides = call.attribute("paddings", list)
        paddings = call.integers([*sides[2:], *sides[:2], 0, 0])
    else:
        rolled = call.emit("roll", paddings, call.integers([2]), axis=[0])
        paddings = call.emit("pad", rolled, call.number(0), paddings=[0, 2])
    padded = call.emit(
        "pad3d",
        call.emit("unsqueeze", call.one(), depth),
        paddings,
        mode=call.attribute("mode", "constant").replace("edge", "replicate"),
        pad_value=call.attribute("pad_value", 0.0),
        data_format="NCDHW" if is_first else "NDHWC",
    )
    call.finish("squeeze", [padded, depth], "Out")


def _pow(call: Call) -> None:
    x, exponent = call.one(), call.optional("FactorTensor")
    if exponent is None:
        call.finish("pow", [x], "Out", y=call.attribute("factor", 1.0))
        return
    exponent = call.emit("cast", exponent, dtype=_declared(call, x).dtype or float32)
    call.finish("elementwise_pow", [x, call.emit("squeeze", exponent, call.integers([]))], "Out")


def _range(call: Call) -> None:
    bounds = [call.one(slot) for slot in ("Start", "End", "Step")]
    call.finish("arange", bounds, "Out", dtype=_declared(call, bounds[0]).dtype or int64)


def _repeat_interleave(call: Call) -> None:
    operands, axis = [call.one()], call.attribute("dim", 0)
    if counts := call.optional("RepeatsTensor"):
        op = "repeat_interleave_with_tensor_index"
        call.finish(op, [*operands, counts], "Out", axis=axis, output_size=-1)
    else:
        count = call.attribute("Repeats", int)
        call.finish("repeat_interleave", operands, "Out", repeats=count, axis=axis, output_size=-1)


def _set_value(call: Call) -> None:
    x, value = call.one("Input"), call.optional("ValueTensor")
    bounds = [_STARTS(call), _ENDS(call), Integers("steps", "", "StepsTensorList")(call)]
    axes = {name: call.attribute(name, []) for name in ("axes", "decrease_axes", "none_axes")}
    if value is None:
        given = {"shape": call.attribute("shape", []), "values": _listed_values(call)}
        call.finish("set_value", [x, *bounds], "Out", **axes, **given)
    else:
        call.finish("set_value_with_tensor", [x, value, *bounds], "Out", **axes)


def _slice(call: Call) -> None:
    x, starts, ends = call.one("Input"), _STARTS(call), _ENDS(call)
    if not _declared(call, x).is_array:
        names = "axes", "infer_flags", "decrease_axis"
        call.finish(
            "slice", [x, starts, ends], "Out", **{it: call.attribute(it, []) for it in names}
        )
    elif (result := call.scope.variable(call.output())) is not None and result.type.is_array:
        call.finish("slice_array", [x, starts, ends], "Out")
    else:
        call.finish("slice_array_dense", [x, starts], "Out")


def _strided_slice(call: Call) -> None:
    steps = Integers("strides", "StridesTensor", "StridesTensorList")
    operands = call.one("Input"), _STARTS(call), _ENDS(call), steps(call)
    result = call.emit("strided_slice", *operands, axes=call.attribute("axes", list))
    if dropped := call.attribute("decrease_axis", []):
        result = call.emit("squeeze", result, call.integers(dropped))
    call.give(result)


def _split(call: Call) -> None:
    x, axis = call.one(), Number("axis", 0, "AxisTensor")(call)
    if (count := call.attribute("num", 0)) > 0:
        call.finish("split_with_num", [x, axis], "Out*", num=count)
    else:
        call.finish(
            "split", [x, Integers("sections", "", "SectionsTensorList")(call), axis], "Out*"
        )


def _triangle(call: Call) -> None:
    row("tril" if call.attribute("lower", False) else "triu", "X", diagonal=0)(call)


def _write_to_array(call: Call) -> None:
    operands: list[Slot] = [call.scope.read(call.output()), call.one(), call.one("I")]
    call.finish("array_write", operands, "Out")

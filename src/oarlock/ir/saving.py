"""A block as the text of a PIR program, and the tensors that go with it."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.core.dtype import DType, bool_, float32, float64, int32, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Array
from oarlock.formats.spelling.signatures import ANY_PLACE, CPU_PLACE, signature_of
from oarlock.ir.lines import Listed, ListedBlock, Vector, pruned, walk
from oarlock.ir.listing import Lister, open_sizes
from oarlock.ir.printing import short_name
from oarlock.ir.program import Block, Value, needed
from oarlock.ir.shielding import keep_operands, keep_outputs_apart, keep_unfused
from oarlock.ir.spelling import Speller

_VERSION = 4
_DIALECTS = {"builtin": 0, "pd_op": 1, "cf": 2}
_MOST_INLINED = 1024  # elements of a constant that the program holds itself
_INLINED_DTYPES = bool_, int32, int64, float32, float64
_INPUTS = "pd_op.data", "builtin.parameter"


class Saved(NamedTuple):
    program: bytes
    parameters: list[str]
    """The names of those among the block's inputs that the program reads."""
    constants: dict[str, Array]
    """Further parameters, for the constants that the program cannot hold."""


def saved(
    block: Block,
    inputs: Mapping[Value, Mapping[str, Any]],
    names: Sequence[str] | None,
    optional: Sequence[Value] = (),
    trainable: bool = True,
) -> Saved:
    """`inputs` describes the block's inputs, and `names` has one for each output that is fetched.

    Whatever the outputs do not depend on is left out, but for fed inputs that are not `optional`.
    """
    block = block.running(needed(block.operations, block.outputs, effects=False))
    speller = Speller(is_for_file=True)
    outputs = Lister(speller, by_calls=True).add_block(block, inputs)
    brought = zip(block.inputs, speller.lines, strict=False)
    fed = [line for value, line in brought if line.name == _INPUTS[0] and value not in optional]
    used: set[Value | None] = {line.results[0] for line in fed}
    if names is None:
        used.update(outputs)
    else:
        used.update(_fetched(speller, outputs, names))
    lines = pruned(speller.lines, used)
    _require_spelled(lines)
    parameters = [line.attributes["parameter_name"] for line in lines if line.name == _INPUTS[1]]
    constants = _stored_constants(lines, set(parameters))
    keep_unfused(lines)
    keep_outputs_apart(lines)
    keep_operands(lines)
    header = {"magic": "pir", "trainable": trainable, "version": _VERSION}
    program = {"regions": [_Encoder().region(ListedBlock([], lines))]}
    text = json.dumps(
        {"base_code": header, "program": program}, separators=(",", ":"), allow_nan=False
    )
    return Saved(text.encode(), parameters, constants)


def _fetched(speller: Speller, outputs: Sequence[Value], names: Sequence[str]) -> Iterator[Value]:
    for column, (value, name) in enumerate(zip(outputs, names, strict=True)):
        result = Value(value.spec.with_grad(speller.needs_grad(value)))
        attributes = {"name": name, "col": column, "persistable": [True]}
        yield from speller.add("pd_op.fetch", [value], [result], attributes).results


def _require_spelled(lines: Sequence[Listed]) -> None:
    problems = {
        f"\n  {line.problem}"
        + (f", at {line.source.location}" if line.source and line.source.location else ""): None
        for line in walk(lines)
        if line.problem
    }
    if problems:
        raise NotImplementedError(
            blame(f"the model cannot be saved in Paddle's ops:{''.join(problems)}")
        )


def _stored_constants(lines: list[Listed], taken: set[str]) -> dict[str, Array]:
    """Turn long constants into parameters, which only the outermost block can have."""
    constants: dict[str, Array] = {}
    names = (name for at in itertools.count() if (name := f"constant_{at}") not in taken)
    blocks = [lines, *[region.operations for line in walk(lines) for region in line.regions]]
    stored = []
    for block in blocks:
        for line in [each for each in block if each.name == "pd_op.assign_value"]:
            values, spec = line.attributes["values"], line.results[0].spec
            if 0 < len(values) <= _MOST_INLINED and spec.dtype in _INLINED_DTYPES:
                line.attributes |= {"values": np.asarray(values).tolist(), "place": ANY_PLACE}
                continue
            constants[name := next(names)] = np.reshape(values, line.attributes["shape"])
            block.remove(line)
            stored.append(Listed(_INPUTS[1], [], line.results, {"parameter_name": name}))
    lines[:0] = stored
    return constants


class _Encoder:
    def __init__(self) -> None:
        self._ids: dict[Value | None, int] = {None: 0}
        self._results, self._arguments = itertools.count(1), itertools.count(-1, -1)
        self._regions = itertools.count()

    def region(self, block: ListedBlock) -> dict[str, Any]:
        at = next(self._regions)
        self._ids.update(zip(block.arguments, self._arguments, strict=False))
        arguments = [{"#": self._ids[each], "TT": _type(each)} for each in block.arguments]
        lines = [*map(self._line, block.operations)]
        return {
            "#": f"region_{at}",
            "blocks": [{"#": f"block_{at}", "args": arguments, "ops": lines}],
        }

    def _line(self, line: Listed) -> dict[str, Any]:
        self._ids.update(zip(line.results, self._results, strict=False))
        results = [{"%": self._ids[each], "TT": _type(each)} for each in line.results]
        if line.name == _INPUTS[1]:
            return _parameter(line.attributes, results[0])
        dialect, name = line.name.split(".")
        kinds = signature_of(name).kinds if dialect == "pd_op" and not line.regions else {}
        kinds = kinds | ({"is_inplace": "bool"} if "is_inplace" in line.attributes else {})
        flags = {
            key: "bool[]" for key in ("persistable", "stop_gradient") if key in line.attributes
        }
        attributes, of_results = (
            [{"AT": _attribute(kind, line.attributes[key]), "N": key} for key, kind in each.items()]
            for each in (kinds, flags)
        )
        operands = [{"%": self._ids[each]} for each in line.operands]
        encoded = {
            "#": f"{_DIALECTS[dialect]}.{name}",
            "A": attributes,
            "I": operands,
            "O": results,
        }
        regions = {"regions": [*map(self.region, line.regions)]} if line.regions else {}
        return encoded | {"OA": of_results} | regions


def _parameter(given: Mapping[str, Any], result: Any) -> dict[str, Any]:
    def flags(**usual: bool) -> list[int]:
        return [int(given.get(key, [default])[0]) for key, default in usual.items()]

    attributes = [
        *flags(is_distributed=False, is_parameter=True, need_clip=True),
        given["parameter_name"],
    ]
    of_result = flags(persistable=True, stop_gradient=True, trainable=False)
    return {"#": "p", "A": attributes, "DA": [], "O": result, "OA": of_result, "QA": []}


def _type(value: Value) -> dict[str, Any]:
    if isinstance(value, Vector):
        return {"#": "0.t_vec", "D": [*map(_type, value.parts)]}
    name = short_name(value.spec.dtype)
    element = {"#": f"0.t_{ {'b': 'bool', 'u8': 'ui8'}.get(name, name.replace('_', '')) }"}
    return {"#": "0.t_dtensor", "D": [element, open_sizes(value), "NCHW", [], 0]}


def _attribute(kind: str, value: Any) -> dict[str, Any]:
    if kind.endswith("[]"):
        return {"#": "0.a_array", "D": [_attribute(kind[:-2], each) for each in value]}
    if kind == "scalar":
        return _attribute({bool: "bool", int: "i64", float: "f64"}[type(value)], value)
    if kind == "dtype":
        return {
            "#": "1.a_dtype",
            "D": value.label if isinstance(value, DType) else "Undefined(ALL_DTYPE)",
        }
    if kind == "place":
        return {"#": "1.a_place", "D": [int(value == CPU_PLACE), 0, ""]}
    if kind == "intarray":
        return {"#": "1.a_intarray", "D": [*value]}
    if kind in ("f32", "f64"):
        with np.errstate(over="ignore"):
            value = float(np.float32(value) if kind == "f32" else value)
        if not math.isfinite(value):
            # Paddle writes "NaN", but reads only "NAN".
            return {"#": f"0.a_{kind}", "VD": str(value).upper()}
    plain = {"bool": bool, "i32": int, "i64": int, "str": str}.get(kind, float)
    return {"#": f"0.a_{kind}", "D": plain(value)}

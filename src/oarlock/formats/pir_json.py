"""Reads the `.json` program of a model that Paddle 3 exported."""

import itertools
import json
from collections.abc import Sequence
from typing import Any

from oarlock.core.dtype import BY_LABEL, bfloat16, uint8
from oarlock.core.tensor import Array
from oarlock.formats.exported import (
    MAX_NESTING,
    Body,
    Model,
    Node,
    Parameter,
    Port,
    Slot,
    Type,
    values_in,
)
from oarlock.formats.overwrites import Overwrites
from oarlock.formats.pickles import FormatError

VERSIONS = range(1, 5)
ELEMENT_TAGS = {
    "bool": "bool", "i8": "int8", "ui8": "uint8", "i16": "int16", "i32": "int32", "i64": "int64",
    "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64", "c64": "complex64",
    "c128": "complex128", "f8e4m3fn": "float8_e4m3fn", "f8e5m2": "float8_e5m2",
}  # fmt: skip
_DTYPE_NAMES = BY_LABEL | {"uint16": bfloat16}
_BUILTIN, _PADDLE, _CONTROL = "012"
_FIRST_SPARE_ID = 2**64  # for the items of a list, which a file numbers as one value


class Program:
    """A program that waits for its parameters."""

    def __init__(self, data: bytes) -> None:
        self._types: dict[int, Type] = {}
        self._aliases: dict[int, Slot] = {0: None}
        """What stands for the results of the ops that only pack and unpack lists."""
        self._spare = itertools.count(_FIRST_SPARE_ID)
        self._inputs: list[Port] = []
        self._outputs: list[tuple[int, Port]] = []
        self._stored: dict[str, tuple[int, bool]] = {}
        self._from_lists: set[int] = set()
        """Paddle says that these want no gradient, only because their list started empty."""
        self._stored_values: set[int] = set()
        self._overwrites = Overwrites(self._stored_values, self._new_like)
        try:
            document = json.loads(data.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise FormatError(f"it is not valid JSON ({error})") from None
        try:
            nodes = self._body(_only_block(_top_region(document)), 0).nodes
            self._outputs.sort(key=lambda output: output[0])
            fetched = tuple([port.value for _, port in self._outputs])
            self._main = self._overwrites.removed(Body((), nodes, fetched))
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            problem = f"{type(error).__name__}: {str(error)[:200]}"
            raise FormatError(f"it is not laid out as a program is ({problem})") from None
        except RecursionError:
            raise FormatError("its attributes or types nest too deeply") from None
        self.parameter_names = sorted(self._stored, key=lambda n: n.encode(errors="replace"))
        """In the order of their records."""
        self.parameter_types = [self._types[self._stored[n][0]] for n in self.parameter_names]

    def model(self, arrays: Sequence[Array]) -> Model:
        held = dict(zip(self.parameter_names, arrays, strict=True))
        parameters = [
            Parameter(name, value, held[name], trainable)
            for name, (value, trainable) in self._stored.items()
        ]
        _, nodes, fetched = self._main
        outputs = tuple(map(Port, [port.name for _, port in self._outputs], fetched))
        return Model(tuple(self._inputs), tuple(parameters), nodes, outputs, self._types)

    def _body(self, block: Any, depth: int) -> Body:
        if depth > MAX_NESTING:
            raise FormatError(f"its branches and loops nest over {MAX_NESTING} deep")
        arguments = [self._define(each["#"], each["TT"]) for each in block["args"]]
        nodes: list[Node] = []
        results: Sequence[Slot] = ()
        for op in block["ops"]:
            if op["#"] == f"{_CONTROL}.yield":
                results = self._operands(op)
            elif node := self._parameter(op) if op["#"] == "p" else self._node(op, depth):
                nodes.append(node)
        return Body(_singles(arguments), tuple(nodes), _singles(results))

    def _parameter(self, op: Any) -> Node | None:
        (value,) = _singles([self._define(op["O"]["%"], op["O"]["TT"])])
        is_parameter, name = op["A"][1], _checked(str, op["A"][3])
        is_stored, is_frozen, is_trainable = op.get("OA", (1, 0, 1))
        if not is_stored:  # the state of a recurrent network's dropout
            return Node("full", (), (value,), {"shape": [0], "value": 0, "dtype": uint8})
        if name in self._stored:
            self._aliases[value] = self._stored[name][0]
        else:
            self._stored[name] = value, bool(is_parameter and is_trainable and not is_frozen)
            self._stored_values.add(value)
        return None

    def _node(self, op: Any, depth: int) -> Node | None:
        dialect, name = op["#"].split(".", 1)
        operands = self._operands(op)
        attributes = {_checked(str, a["N"]): _attribute(a["AT"]) for a in op.get("A", ())}
        if dialect == _BUILTIN and name in ("combine", "split", "slice"):
            for result, slot in zip(op["O"], _repacked(name, operands, attributes), strict=True):
                self._aliases[_checked(int, result["%"])] = slot
            return None
        bodies = [self._body(_only_block(each), depth + 1) for each in op.get("regions", ())]
        results = tuple(self._define(each["%"], each["TT"]) for each in op["O"])
        if dialect == _PADDLE and name in ("data", "feed"):
            self._inputs.append(Port(_checked(str, attributes["name"]), *_singles(results)))
        elif dialect == _PADDLE and name == "fetch":
            port = Port(_checked(str, attributes["name"]), *_singles(operands))
            self._outputs.append((_checked(int, attributes["col"]), port))
            self._aliases.update(dict.fromkeys(_singles(results), port.value))
        elif (dialect, name) != (_BUILTIN, "shadow_output"):  # which only names a value
            flags = {_checked(str, a["N"]): _attribute(a["AT"]) for a in op.get("OA", ())}
            if name == "create_array" or not self._from_lists.isdisjoint(values_in(operands)):
                self._from_lists.update(values_in(results))
            elif operands and all(flags.get("stop_gradient") or [False]):
                attributes["stop_gradient"] = True
            plain = name.removesuffix("_") if dialect == _PADDLE else op["#"]
            node = Node(plain, operands, results, attributes, tuple(bodies))
            if dialect == _PADDLE and plain != name and not bodies:
                self._overwrites.note(node)
            return node
        return None

    def _operands(self, op: Any) -> tuple[Slot, ...]:
        values = [_checked(int, each["%"]) for each in op["I"]]
        return tuple([self._aliases.get(value, value) for value in values])

    def _define(self, value: Any, declared: Any) -> Slot:
        if _checked(int, value) == 0:
            return None
        if declared["#"] != "0.t_vec":
            self._types[value] = _type(declared)
            return int(value)
        items = {next(self._spare): _type(each) for each in declared["D"]}
        self._types.update(items)
        self._aliases[value] = tuple(items)
        return self._aliases[value]

    def _new_like(self, value: int) -> int:
        new = next(self._spare)
        self._types[new] = self._types.get(value, Type())
        return new


def _top_region(document: Any) -> Any:
    header = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(header, dict) or header.get("magic") != "pir":
        raise FormatError("it is JSON, but no program that Paddle exported")
    if header["version"] not in VERSIONS:
        known = f"versions {VERSIONS[0]} to {VERSIONS[-1]} are known"
        raise FormatError(f"its format has version {header['version']!r:.20}, and only {known}")
    (region,) = document["program"]["regions"]
    return region


def _only_block(region: Any) -> Any:
    (block,) = region["blocks"] or [{"args": [], "ops": []}]
    return block


def _checked(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, but got {type(value).__name__}")
    return value


def _singles(slots: Sequence[Slot]) -> tuple[int, ...]:
    return tuple([_checked(int, slot) for slot in slots])


def _repacked(name: str, operands: Sequence[Slot], attributes: dict[str, Any]) -> Sequence[Slot]:
    if name == "combine":
        return [_singles(operands)]
    items: tuple[int, ...] = _checked(tuple, *operands)
    return items if name == "split" else [items[attributes["index"]]]


def _type(declared: Any) -> Type:
    is_array = declared["#"] == "1.t_dense_tensor_array"
    if declared["#"] != "0.t_dtensor" and not is_array:
        return Type()
    element, dims = declared["D"][:2]
    dtype = BY_LABEL.get(ELEMENT_TAGS.get(element["#"].removeprefix("0.t_"), ""))
    return Type(dtype, tuple([_checked(int, size) for size in dims]), is_array)


def _attribute(tagged: Any) -> Any:
    tag = tagged["#"][2:]
    if "VD" in tagged:  # JSON has no infinities
        return float(tagged["VD"])
    data = tagged.get("D")
    match tag:
        case "a_array":
            return [_attribute(each) for each in data]
        case "a_intarray":
            return [_checked(int, each) for each in data]
        case "a_dtype":
            return _DTYPE_NAMES.get(data)
        case "a_c64" | "a_c128":
            return complex(*map(float, data))
        case "a_f32" | "a_f64":
            return float(data)
        case "a_scalar":  # its dtype, and then its one or two parts
            return complex(*map(float, data[1:])) if len(data) == 3 else _plain(data[1])
    return _plain(data)


def _plain(data: Any) -> Any:
    """Places and other attributes that say nothing of the result become None."""
    return data if isinstance(data, int | float | str) else None

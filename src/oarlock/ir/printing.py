"""Listed blocks as text, in the form that Paddle prints programs in."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

from oarlock.core.dim import Symbolic
from oarlock.core.dtype import DType
from oarlock.core.op import Op
from oarlock.formats.spelling.calls import snake_name
from oarlock.formats.spelling.signatures import Word
from oarlock.ir.lines import Listed, ListedBlock, Vector
from oarlock.ir.program import Value

_SHORT = {
    "bfloat": "bf",
    "float8_": "f8",
    "float": "f",
    "uint": "u",
    "int": "i",
    "complex": "c",
    "bool": "b",
}
_INDENT = "    "


def short_name(dtype: DType) -> str:
    long = next(each for each in _SHORT if dtype.label.startswith(each))
    return _SHORT[long] + dtype.label.removeprefix(long)


def type_of(value: Value | None) -> str:
    if value is None:
        return "<<NULL TYPE>>"
    if isinstance(value, Vector):
        return f"vec[{','.join(map(type_of, value.parts))}]"
    sizes = [str(size) if isinstance(size, int) else "-1" for size in value.spec.shape]
    return f"tensor<{'x'.join([*sizes, short_name(value.spec.dtype)])}>"


def attribute_text(value: Any) -> str:
    match value:
        case Word() | Symbolic():
            return str(value)
        case bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case float():
            return f"{value:g}"
        case DType():
            return value.label
        case Op():
            return snake_name(type(value))
        case list() | tuple():
            return f"[{','.join(map(attribute_text, value))}]"
    return str(value)


def printed(block: ListedBlock) -> str:
    return "".join(f"{line}\n" for line in ["{", *_Printer().lines(block, _INDENT), "}"])


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Value | None, str] = {None: "<<NULL VALUE>>"}
        self._results, self._arguments = itertools.count(), itertools.count()

    def _named(self, values: Iterable[Value | None]) -> str:
        listed = list(values)
        for value in listed:
            if value not in self._names:
                self._names[value] = f"%{next(self._results)}"
        return ", ".join(map(self._names.__getitem__, listed))

    def lines(self, block: ListedBlock, indent: str) -> Iterator[str]:
        for each in block.operations:
            yield f"{indent}{self._head(each)}"
            for position, region in enumerate(each.regions):
                if position:
                    yield f"{indent}}} else {{"
                if region.arguments:
                    yield f"{indent}^{', '.join(map(self._argument, region.arguments))}"
                yield from self.lines(region, indent + _INDENT)
            if each.regions:
                yield f"{indent}}}"

    def _argument(self, value: Value) -> str:
        self._names[value] = f"%arg_{next(self._arguments)}"
        return f"{self._names[value]} {{stop_gradient:{attribute_text(not value.spec.needs_grad)}}}"

    def _head(self, listed: Listed) -> str:
        start, operands = f'({self._named(listed.results)}) = "{listed.name}"', listed.operands
        if listed.name == "pd_op.while":
            flag, carried = self._named(operands[:1]), self._named(operands[1:])
            return f"{start} (cond={flag}, inputs={carried}) {{ "
        pairs = sorted(listed.attributes.items())
        attributes = ",".join(f"{name}:{attribute_text(value)}" for name, value in pairs)
        start += f" ({self._named(operands)}) {{{attributes}}}"
        results = ", ".join(map(type_of, listed.results))
        if listed.regions:
            return f"{start} -> {results} {{"
        return f"{start} : ({', '.join(map(type_of, operands))}) -> {results}"

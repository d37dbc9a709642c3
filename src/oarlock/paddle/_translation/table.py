"""The table from PIR's ops to functions.

A row takes an op's operands by position: each a tensor, a list of them, or None. Its keyword-only
parameters name the attributes that it needs, and `declared` gets the types that the file declares
for the results. It gives the first result, or a tuple of the first few. It runs eagerly and under a
trace, where it may raise if it needs values: the op then runs eagerly.
"""

import importlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from oarlock.core.dtype import DType
from oarlock.formats.exported import Node

FAMILIES = (
    "elementwise", "activations", "creation", "shapes", "slices", "products", "convolution",
    "pooling", "norms", "reductions", "resizing", "gathers", "recurrent", "lists", "losses",
    "draws", "linalg", "spectral", "quantization", "detection",
)  # fmt: skip
"""The modules of `rows`. They load in this order, and only until the wanted op is found."""

CONTROL_FLOW = "if", "while", "pylayer"

_DTYPES = frozenset({"dtype", "out_dtype"})
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Row(NamedTuple):
    function: Callable[..., Any]
    operand_count: int
    attributes: tuple[str, ...]

    def misfit(self, node: Node) -> str | None:
        """Why `node` cannot be a call of this row, if it cannot."""
        if len(node.operands) > self.operand_count:
            return f"takes {self.operand_count} operands, but has {len(node.operands)}"
        for name in _DTYPES.intersection(self.attributes):
            if not isinstance(value := node.attributes.get(name), DType | None):
                return f"needs a dtype as {name!r}, but has {value!r:.60}"
        given = {"declared", *node.attributes, *(self.function.__kwdefaults__ or ())}
        missing = [name for name in self.attributes if name not in given]
        return f"lacks the attributes {missing}" if missing else None


_rows: dict[str, Row] = {}


def row(*names: str) -> Callable[[_Function], _Function]:
    """Make a function the row of these ops."""

    def register(function: _Function) -> _Function:
        code = function.__code__
        attributes = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        _rows.update(dict.fromkeys(names, Row(function, code.co_argcount, attributes)))
        return function

    return register


def rows(**functions: Callable[..., Any]) -> None:
    for name, function in functions.items():
        row(name)(function)


def namesakes(module: Any, operand_count: int, names: Iterable[str]) -> None:
    """Rows for ops without attributes, which `module` has functions of the same name for."""
    for name in names:
        _rows[name] = Row(getattr(module, name), operand_count, ())


def find(op: str) -> Row | None:
    for family in FAMILIES:
        if op in _rows:
            break
        importlib.import_module(f"{__package__}.rows.{family}")
    return _rows.get(op)

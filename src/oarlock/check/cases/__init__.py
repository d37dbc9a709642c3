"""Case lines: calls written as text, with shapes and dtypes in place of tensors."""

from oarlock.check.cases.case import Case
from oarlock.check.cases.parser import ParseError, parse
from oarlock.check.cases.printer import format_value
from oarlock.check.cases.reader import CaseLine, MalformedLine, parse_line, read_cases, read_lines
from oarlock.check.cases.signatures import (
    NO_DEFAULT,
    BindError,
    Parameter,
    Signature,
    bind,
    bind_arguments,
    known_apis,
    signature,
)
from oarlock.check.cases.values import (
    DTYPES,
    DtypeInfo,
    DtypeValue,
    ListValue,
    PlaceValue,
    SizeValue,
    TensorSpec,
    TypeValue,
    Value,
    leaves,
    map_leaves,
)

__all__ = [
    "DTYPES",
    "NO_DEFAULT",
    "BindError",
    "Case",
    "CaseLine",
    "DtypeInfo",
    "DtypeValue",
    "ListValue",
    "MalformedLine",
    "Parameter",
    "ParseError",
    "PlaceValue",
    "Signature",
    "SizeValue",
    "TensorSpec",
    "TypeValue",
    "Value",
    "bind",
    "bind_arguments",
    "format_value",
    "known_apis",
    "leaves",
    "map_leaves",
    "parse",
    "parse_line",
    "read_cases",
    "read_lines",
    "signature",
]

"""A call and its arrays as Python source. Text from a case line is only ever a literal."""

import base64
import io
import keyword
import math
import re
import textwrap
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.check.calls import Call
from oarlock.check.cases import DtypeValue, ListValue, PlaceValue, SizeValue, TypeValue
from oarlock.check.judging.tolerances import Values

MAX_ARRAY_BYTES = 64 << 20  # of the part that does not repeat
_MAX_WRITTEN_OUT = 256
_PERIODS_TRIED = 8
_PLAIN_LINE = 92


class TooLarge(Exception):
    """An array does not fit in a script."""


@dataclass(frozen=True)
class Code:
    """Source that stands in a value as it is."""

    text: str


def literal(value: Any) -> str:
    match value:
        case Code(text):
            return text
        case np.ndarray():
            return _array(value)
        case np.generic():
            return literal(value.item())
        case float() if not math.isfinite(value):
            return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
        case complex():
            return f"complex({literal(value.real)}, {literal(value.imag)})"
        case SizeValue():
            return f"paddle.Size({list(value)})"
        case ListValue() | list():
            return f"[{', '.join(map(literal, value))}]"
        case tuple():
            return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
        case dict():
            return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
        case slice():
            return "slice" + literal((value.start, value.stop, value.step))
        case DtypeValue(name, legacy):
            return f"var_type({name!r})" if legacy else _attributes("paddle", name)
        case TypeValue(name):
            return name.replace("numpy.", "np.")  # the parser knows each such name
        case PlaceValue(name):
            device, _, index = name.partition(":")
            return (
                f"paddle.CUDAPlace({int(index or 0)})" if device == "gpu" else "paddle.CPUPlace()"
            )
    return repr(value)


def keywords(arguments: dict[str, Any]) -> list[str]:
    return [
        f"{name}={literal(value)}" if _is_name(name) else f"**{literal({name: value})}"
        for name, value in arguments.items()
    ]


def call_function(call: Call, in_graph: bool) -> str:
    """The definition of `call`, which takes the tensors and gives what is to be compared."""
    names = _parameter_names(call)
    case = call.case.map_tensors(lambda position, _: Code(names[position]))
    args, kwargs = list(case.args), dict(case.kwargs)
    owner, _, name = case.api.rpartition(".")
    function = _attributes(*case.api.split("."))
    if owner == "paddle.Tensor" and not args and kwargs:
        args.append(kwargs.pop(next(iter(kwargs))))
    if in_graph and name == "__setitem__":
        function = "paddle.static.setitem"
    elif owner == "paddle.Tensor" and args and isinstance(args[0], Code):
        if len(args) == 1 and not kwargs and call.arguments is None:
            function, args = "member", [*args, name]
        else:
            function = _attributes(args.pop(0).text, name)
    expression = f"{function}({', '.join([*map(literal, args), *keywords(kwargs)])})"
    lines = [f"return {expression}"]
    if call.written is not None:
        first = names[call.written]
        lines = [f"{first} = {first} if {first}.stop_gradient else {first}.clone()  # not a leaf"]
        if in_graph:
            lines += [f"result = {expression}", f"return {first} if result is None else result"]
        else:
            lines += [expression, f"return {first}"]
    return "\n    ".join([f"def call({', '.join(names)}):", *lines])


def _parameter_names(call: Call) -> list[str]:
    """Paddle's own names, where each is a plain name that hides nothing."""
    names = [re.sub(r"\W+", "_", name).rstrip("_") for name in call.tensor_names]
    taken = {"paddle", "np", "slice", "complex", "int", "float", "bool", "getattr", "member"}
    if len(set(names) - taken) == len(names) and all(map(_is_name, names)):
        return names
    return [f"input_{position}" for position in range(len(names))]


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text) and text != "__debug__"


def _attributes(source: str, *names: str) -> str:
    for name in names:
        source = f"{source}.{name}" if _is_name(name) else f"getattr({source}, {name!r})"
    return source


def _array(array: Values) -> str:
    dtype = repr(array.dtype.name)
    if not array.size:
        return f"np.zeros({array.shape}, {dtype})"
    flat = np.ascontiguousarray(array).reshape(-1)
    period = _period(flat) if array.size > 4 else array.size
    if period == 1 < array.size:
        return f"np.full({array.shape}, {_items(flat[0])}, {dtype})"
    if period < array.size:
        return f"np.resize({_array(flat[:period])}, {array.shape})"
    if array.size <= _MAX_WRITTEN_OUT:
        return f"np.array({_items(array)}, {dtype})"
    if array.nbytes > MAX_ARRAY_BYTES:
        raise TooLarge(f"an array of {array.nbytes >> 20:,} MiB is too large for a script")
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    text = base64.b64encode(zlib.compress(file.getvalue(), 1)).decode()
    lines = (text[start : start + _PLAIN_LINE] for start in range(0, len(text), _PLAIN_LINE))
    return 'unpacked("""\n' + "\n".join(lines) + '\n""")'


def _items(values: Any) -> str:
    """Nested lists, with the fewest digits that give each float back."""
    if values.ndim:
        return f"[{', '.join(map(_items, values))}]"
    number = values[()]
    if number.dtype.kind == "c":
        return f"complex({_items(number.real)}, {_items(number.imag)})"
    is_exact = number.dtype.kind == "f" and number.dtype.type(float(str(number))) == number
    return literal(float(str(number)) if is_exact else number)


def _period(flat: Values) -> int:
    """After how many elements the array repeats itself, bit for bit."""
    width = min(flat.itemsize, 8)
    words, per_element = flat.view(f"u{width}"), flat.itemsize // width
    head = words[: MAX_ARRAY_BYTES // width : per_element]
    starts = np.flatnonzero(head[1:] == head[0]) + 1
    starts = starts[starts <= head.size // 2]
    for offset in range(1, min(head.size // 2, 16)):  # one value often recurs by chance
        starts = starts[head[starts + offset] == head[offset]]
    for period in starts[:_PERIODS_TRIED].tolist():
        if np.array_equal(words[period * per_element :], words[: -period * per_element]):
            return int(period)
    return flat.size


def wrapped(statement: str, indent: str) -> str:
    """A statement that holds no text of a user's, folded inside its brackets."""
    if "\n" in statement:
        return indent + statement
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(
        statement, 100, initial_indent=indent, subsequent_indent=indent + "    ", **options
    )

"""Values as text, in the spelling that PaddleAPITest records."""

import math
from collections.abc import Iterable, Mapping

from oarlock.check.cases.values import (
    DtypeValue,
    ListValue,
    PlaceValue,
    SizeValue,
    TensorSpec,
    TypeValue,
    Value,
)


def format_call(api: str, args: Iterable[Value], kwargs: Mapping[str, Value]) -> str:
    positional = "".join(f"{format_value(value)}, " for value in args)
    named = "".join(f"{key}={format_value(value)}, " for key, value in kwargs.items())
    return f"{api}({positional}{named})"


def format_value(value: object) -> str:
    """Raises ValueError for what no case line can hold."""
    match value:
        case TensorSpec():
            return _format_tensor(value)
        case None | bool() | int():
            return str(value)
        case float() if math.isinf(value):
            return "math.inf" if value > 0 else "-math.inf"
        case float():
            return repr(float(value))
        case complex():
            return f"complex({format_value(value.real)},{format_value(value.imag)})"
        case str() if '"' not in value and value.isprintable():
            return f'"{value}"'
        case SizeValue():
            return f"paddle.Size({list(value)})"
        case ListValue() | list():
            return f"list[{_format_items(value)}]"
        case tuple():
            return f"tuple({_format_items(value)})"
        case slice():
            return f"slice({_format_items((value.start, value.stop, value.step))[:-1]})"
        case DtypeValue():
            return f"{'VarType' if value.legacy else 'Dtype'}({value.name})"
        case TypeValue():
            return f"type({value.name})"
        case PlaceValue():
            return f"Place({value.name})"
    if value is Ellipsis:
        return "Ellipsis"
    raise ValueError(f"a case line cannot hold {value!r}")


def _format_items(items: Iterable[object]) -> str:
    return "".join(f"{format_value(item)}," for item in items)


def _format_tensor(tensor: TensorSpec) -> str:
    text = f'Tensor({list(tensor.shape)},"{tensor.dtype}"'
    if tensor.place is not None:
        text += f",place=Place({tensor.place})"
    if tensor.strides is not None:
        text += f",is_contiguous=False,strides={list(tensor.strides)}"
    if tensor.values is not None:
        values = tensor.values if isinstance(tensor.values, str) else list(tensor.values)
        text += f",values={format_value(values)}"
    return text + ")"

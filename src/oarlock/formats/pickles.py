"""A reader for pickles of plain data and NumPy arrays, which trusts nothing in the file.

`pickle.Unpickler` with an allow-list is not enough: it allocates whatever a length or a memo
index claims, overflows the C stack when it hashes a deep tuple, and hands the file's state to
NumPy's `__setstate__`. Here the standard library only splits the file into opcodes.
"""

import math
import os
import pickletools
import re
from collections import OrderedDict
from collections.abc import Callable, Sized
from typing import Any, BinaryIO

import numpy as np

from oarlock.core.tensor import Array

SCALARS = (type(None), bool, int, float, complex, str, bytes)
"""The Python types, other than containers, that a file can hold."""

STORABLE_DTYPE = re.compile(r"[biufcSU][1-9]\d{0,7}")
"""The dtypes whose elements are plain bytes, spelt as NumPy pickles them."""

_MAX_KEY_PARTS = 256


class FormatError(Exception):
    """Data is damaged or not allowed. The message is a clause that says how."""


class Slot:
    """An array or a dtype, which a pickle first makes and fills later."""

    value: Any = None


class _DTypeSlot(Slot):
    def __init__(self, code: str, *flags: object) -> None:
        if not STORABLE_DTYPE.fullmatch(code):
            raise FormatError(f"it holds an array of dtype {code[:20]!r}")
        self.value = np.dtype(code)


def require_key(key: Any) -> Any:
    """Refuse a dict key or set member whose hashing could overflow the stack or take for ever."""
    parts = [key]
    for part in parts:
        if isinstance(part, tuple | frozenset) and len(parts) + len(part) <= _MAX_KEY_PARTS:
            parts.extend(part)
        elif type(part) not in SCALARS and not isinstance(part, np.generic):
            wanted = f"numbers, text, or tuples of at most {_MAX_KEY_PARTS} of them"
            raise FormatError(f"keys and set members must be {wanted}")
    return key


def read_pickle(file: BinaryIO) -> Any:
    """Read one pickle and stop after it. Each array is the `value` of a Slot."""
    reader = _Reader(file)
    try:
        for opcode, argument, _ in pickletools.genops(reader):  # type: ignore[arg-type]
            reader.run(opcode.name, argument)
        return reader.stack.pop()
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise FormatError(f"it is damaged before byte {file.tell()} ({error})") from None


_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_LITERALS = {
    "BININT", "BININT1", "BININT2", "LONG1", "LONG4", "BINFLOAT", "SHORT_BINBYTES", "BINBYTES",
    "BINBYTES8", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8", "SHORT_BINSTRING", "BINSTRING",
    "INT",
}  # fmt: skip


class _Reader:
    """Pickle's stack machine, and the file that it reads."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        start, self.end = file.tell(), file.seek(0, os.SEEK_END)
        file.seek(start)
        # Through the memo, a small file could have one value copied again and again.
        self.allowance = 3 * (self.end - start)
        self.stack: list[Any] = []
        self.below_marks: list[list[Any]] = []
        self.memo: dict[int, Any] = {}

    def read(self, count: int) -> bytes:
        if count > self.end - self.file.tell():
            raise FormatError(f"it ends at byte {self.end}, before its data does")
        return self.file.read(count)

    def readline(self) -> bytes:
        return self.file.readline(256)  # only names and small numbers come as lines

    def run(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        match opcode:
            case _ if opcode in _LITERALS:
                stack.append(argument)
            case _ if opcode in _CONSTANTS:
                stack.append(_CONSTANTS[opcode])
            case _ if opcode in _EMPTY:
                stack.append(_EMPTY[opcode]())
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT":
                self.memo[len(self.memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(self.memo[argument])
            case "MARK":
                self.below_marks.append(stack)
                self.stack = []
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self.pop(int(opcode[-1]))))
            case "TUPLE" | "FROZENSET":
                items = self.pop_to_mark()
                self.stack.append(tuple(items) if opcode == "TUPLE" else self.frozenset(items))
            case "APPEND" | "APPENDS":
                items = self.pop(1) if opcode == "APPEND" else self.pop_to_mark()
                list.extend(self.stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = self.pop(2) if opcode == "SETITEM" else self.pop_to_mark()
                self.fill(self.stack[-1], zip(items[::2], items[1::2], strict=True))
            case "ADDITEMS":
                items = self.pop_to_mark()
                set.update(self.stack[-1], map(require_key, items))
            case "GLOBAL" | "STACK_GLOBAL":
                stack.append(_stand_in(*(argument.split(" ") if argument else self.pop(2))))
            case "REDUCE":
                function, arguments = self.pop(2)  # the only callables about are stand-ins
                stack.append(function(self, *arguments))
            case "BUILD":
                state = stack.pop()
                self.build(stack[-1], state)
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                raise FormatError(f"it uses the pickle opcode {opcode}")

    def pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def pop_to_mark(self) -> list[Any]:
        items, self.stack = self.stack, self.below_marks.pop()
        return items

    def charged(self, source: Sized) -> Any:
        self.allowance -= len(source)
        if self.allowance < 0:
            raise FormatError("it would expand to several times its size")
        return source

    def fill(self, target: Any, pairs: Any) -> Any:
        if not isinstance(target, dict):
            raise TypeError("items are set on something other than a dict")
        for key, value in pairs:
            target[require_key(key)] = value
        return target

    def frozenset(self, items: Any = ()) -> frozenset[Any]:
        return frozenset(map(require_key, self.charged(items)))

    def elements(self, dtype: Any, data: Any) -> Array:
        if not isinstance(dtype, _DTypeSlot):
            raise TypeError("an array has no dtype")
        raw = data.encode("latin1") if type(data) is str else data  # from Python 2
        if type(raw) is not bytes:
            raise TypeError("an array's data is not bytes")
        stored = np.frombuffer(self.charged(raw), dtype.value)
        if stored.dtype.kind == "b":
            return stored.view(np.uint8).astype(bool)  # kernels rely on 0 and 1
        if (
            stored.dtype.kind == "U"
            and stored.view(stored.dtype.str[0] + "u4").max(initial=0) >> 16 > 16
        ):
            raise ValueError("an array's text is not Unicode")
        return stored.astype(stored.dtype.newbyteorder("="))

    def build(self, target: Any, state: Any) -> None:
        if isinstance(target, _DTypeSlot):
            target.value = target.value.newbyteorder(">" if state[1] == ">" else "<")
        elif isinstance(target, Slot):
            _, shape, dtype, is_fortran, data = state
            values = self.elements(dtype, data)
            if len(shape) > 64 or not all(
                type(size) is int and 0 <= size < 2**63 for size in shape
            ):
                raise ValueError("an array's shape is not a list of sizes")
            if math.prod(shape) != values.size:
                raise ValueError(f"an array of shape {list(shape)} has {values.size} elements")
            shaped = values.reshape(shape, order="F" if is_fortran else "C")
            target.value = np.asarray(shaped, order="C")
        else:
            raise FormatError(f"it sets the state of a {type(target).__name__}")


def _static_tensor(reader: _Reader, source: Any, variables: Any) -> Any:
    """Paddle stores a static graph's tensor as `eval("data", {"data": array})`."""
    if type(source) is not str or source != "data":
        raise FormatError("it asks to evaluate code")
    return variables["data"]


def _latin1(reader: _Reader, text: str, encoding: str) -> bytes:
    """Protocol 2 has no opcode for bytes."""
    if encoding != "latin1":
        raise FormatError("it uses a codec other than latin1")
    return str.encode(reader.charged(text), encoding)


def _not_callable(reader: _Reader, *arguments: Any) -> None:
    raise FormatError("it calls numpy.ndarray, which would allocate any size")


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.core.multiarray._reconstruct": lambda reader, *arguments: Slot(),
    "numpy.core.multiarray.scalar": lambda reader, dtype, data: reader.elements(dtype, data)[0],
    "numpy.dtype": lambda reader, *arguments: _DTypeSlot(*arguments),
    "numpy.ndarray": _not_callable,
    "collections.OrderedDict": lambda reader, pairs=(): reader.fill(
        OrderedDict(), reader.charged(pairs)
    ),
    "builtins.tuple": lambda reader, items=(): tuple(reader.charged(items)),
    "builtins.set": lambda reader, items=(): set(reader.frozenset(items)),
    "builtins.frozenset": _Reader.frozenset,
    "builtins.complex": lambda reader, real, imaginary: complex(real, imaginary),
    "builtins.bytes": lambda reader: b"",
    "builtins.eval": _static_tensor,
    "_codecs.encode": _latin1,
}
_MODULE_SPELLINGS = {"numpy._core.multiarray": "numpy.core.multiarray", "__builtin__": "builtins"}


def _stand_in(module: Any, name: Any) -> Callable[..., Any]:
    if type(module) is not str or type(name) is not str:
        raise TypeError("a global's name is not text")
    path = f"{_MODULE_SPELLINGS.get(module, module)}.{name}"
    if path not in _STAND_INS:
        raise FormatError(f"it asks for {path[:100]!r}, and loading never runs a file's code")
    return _STAND_INS[path]

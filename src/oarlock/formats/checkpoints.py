"""The two layouts of `.pdparams` and `.pdopt` files, which `docs/checkpoints.md` describes."""

import pickle
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from oarlock.backends.api import from_host
from oarlock.core.dtype import BY_NUMPY, FLOAT8S, bfloat16
from oarlock.core.spec import MAX_RANK
from oarlock.core.tensor import Array, Tensor
from oarlock.formats.pickles import (
    SCALARS,
    STORABLE_DTYPE,
    FormatError,
    Slot,
    read_pickle,
    require_key,
)

NAME_TABLE = "StructuredToParameterName@@"
PIECE_TABLE = "UnpackBigParamInfor@@"
MAX_PIECE_BYTES = 2**30 - 1
MAX_DEPTH = 100

Describe: TypeAlias = Callable[[Tensor], tuple[str, Array]]
"""Gives a tensor's name and its values on the host."""

_SEQUENCES = (list, tuple, set, frozenset)


def _rebuilt(root: Any, is_leaf: Callable[[Any], bool], convert: Callable[[Any], Any]) -> Any:
    """A copy of nested containers, in their plain types, with each leaf converted.

    What is shared stays shared, so the work is linear in the number of distinct objects.
    """
    done: dict[int, tuple[Any, Any]] = {}  # holds the original too, so that its id stays its own

    def visit(value: Any, depth: int) -> Any:
        if type(value) in SCALARS:
            return value
        if id(value) in done:
            return done[id(value)][1]
        if depth > MAX_DEPTH:
            raise FormatError(f"it contains itself, or is nested more than {MAX_DEPTH} deep")
        if is_leaf(value) or not isinstance(value, (dict, *_SEQUENCES)):
            result = convert(value)
        elif isinstance(value, dict):
            result = OrderedDict() if isinstance(value, OrderedDict) else {}
            for key, item in value.items():
                result[visit(require_key(key), depth + 1)] = visit(item, depth + 1)
        else:
            kind = next(kind for kind in _SEQUENCES if isinstance(value, kind))
            items = map(require_key, value) if kind in (set, frozenset) else value
            result = kind([visit(item, depth + 1) for item in items])
        done[id(value)] = value, result
        return result

    return visit(root, 0)


def _never(value: Any) -> bool:
    return False


def to_stored(root: Any, describe: Describe, protocol: int) -> Any:
    """The plain data to pickle for `root`. Whatever `read` would refuse is refused here."""
    tensors: set[int] = set()

    def stored(value: Any) -> Any:
        if isinstance(value, Tensor):
            if value.spec.dtype in FLOAT8S:
                raise FormatError(f"the format has no dtype for {value.spec.dtype.label}")
            tensors.add(id(value))
            name, values = describe(value)
            return name, values.view(np.uint16) if value.spec.dtype is bfloat16 else values
        if isinstance(value, np.str_ | np.bytes_):
            return value.item()
        if type(value) is np.ndarray or isinstance(value, np.generic | np.memmap):
            if not STORABLE_DTYPE.fullmatch(value.dtype.str[1:]) or value.dtype.isbuiltin == 2:
                raise FormatError(f"it holds an array of dtype {value.dtype}")
            return np.asarray(value) if isinstance(value, np.memmap) else value
        hint = "; save its state_dict()" if hasattr(value, "state_dict") else ""
        raise FormatError(f"it holds an object of type {type(value).__name__}{hint}")

    plain = _rebuilt(root, _never, stored)
    if not isinstance(root, dict):
        return plain
    if PIECE_TABLE in root:
        raise FormatError(f"the key {PIECE_TABLE} is reserved")
    if NAME_TABLE in plain:
        _require_name_table(plain[NAME_TABLE])
    named = [key for key, value in root.items() if isinstance(value, Tensor)]
    others = [value for value in root.values() if not isinstance(value, Tensor)]
    tensors.clear()
    _rebuilt(others, _never, stored)
    if tensors or not all(isinstance(value, dict) for value in others):
        return plain
    flat = {**plain, **{key: plain[key][1] for key in named}}
    flat[NAME_TABLE] = {key: plain[key][0] for key in named}
    if protocol < 4:
        _split_large(flat, named)
    return flat


def _split_large(flat: dict[Any, Any], keys: list[Any]) -> None:
    """Before protocol 4, a pickle cannot hold 4 GiB in one piece."""
    for key in keys:
        values = flat[key]
        step = MAX_PIECE_BYTES // values.itemsize
        if values.size > step:
            line = flat.pop(key).ravel()
            starts = enumerate(range(0, line.size, step))
            pieces = {f"{key}@@.{serial}": line[at : at + step] for serial, at in starts}
            flat.update(pieces)
            entry = {"OriginShape": values.shape, "slices": list(pieces)}
            flat.setdefault(PIECE_TABLE, {})[key] = entry


class _Pickler(pickle._Pickler):
    """Spells NumPy 2's `numpy._core` as `numpy.core`, which every version of NumPy can load."""

    def save_global(self: Any, obj: Any, name: str | None = None) -> None:
        if getattr(obj, "__module__", None) == "numpy._core.multiarray":
            self.write(pickle.GLOBAL + f"numpy.core.multiarray\n{obj.__name__}\n".encode())
            self.memoize(obj)
        else:
            super().save_global(obj, name)  # type: ignore[misc]


def write(stored: Any, file: BinaryIO, protocol: int) -> None:
    _Pickler(file, protocol).dump(stored)


def read(file: BinaryIO, as_arrays: bool, keep_name_table: bool) -> Any:
    """One checkpoint from `file`, with named tensors or, with `as_arrays`, NumPy arrays."""
    root = _rebuilt(read_pickle(file), _never, _filled)
    tensors: dict[int, Tensor] = {}

    def restored(values: Any, name: str | None = None) -> Any:
        if as_arrays or type(values) is not np.ndarray:
            return values
        typed = values.view(bfloat16.numpy) if values.dtype == np.uint16 else values
        if typed.dtype not in BY_NUMPY or typed.ndim > MAX_RANK:
            return values
        if id(values) not in tensors:
            tensors[id(values)] = from_host(typed)
        if name is not None:
            tensors[id(values)].name = name
        return tensors[id(values)]

    found: list[Any] = []

    def restored_pair(value: Any) -> Any:
        if type(value) is not tuple:
            return value
        found.append(value)
        return restored(value[1], value[0])

    if isinstance(root, dict) and PIECE_TABLE in root:
        _join_pieces(root)
    if isinstance(root, dict) and NAME_TABLE in root:
        names = _require_name_table(root[NAME_TABLE] if keep_name_table else root.pop(NAME_TABLE))
        root.update({key: restored(root[key], name) for key, name in names.items() if key in root})
        return _rebuilt(root, _is_named_array, restored_pair)
    general = _rebuilt(root, _is_named_array, restored_pair)
    return general if found else _rebuilt(root, _never, restored)


def _filled(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value
    if type(value) is not Slot or value.value is None:
        raise FormatError("it holds a class, a dtype or an unfinished array in place of data")
    return value.value


def _is_named_array(value: Any) -> bool:
    return type(value) is tuple and list(map(type, value[:3])) == [str, np.ndarray]


def _require_name_table(names: Any) -> dict[Any, str]:
    if not isinstance(names, dict) or not all(type(name) is str for name in names.values()):
        raise FormatError(f"{NAME_TABLE} is not a dict of names")
    return names


def _join_pieces(flat: dict[Any, Any]) -> None:
    used: set[int] = set()  # each piece counts once, or a small file could fill all memory
    try:
        for key, entry in flat.pop(PIECE_TABLE).items():
            pieces = [flat.pop(name) for name in map(require_key, entry["slices"])]
            for piece in pieces:
                if id(piece) in used or piece.dtype != pieces[0].dtype:
                    raise ValueError
                used.add(id(piece))
            flat[key] = np.concatenate(pieces).reshape(entry["OriginShape"])
            used.add(id(flat[key]))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
        raise FormatError(f"{PIECE_TABLE} does not match the arrays") from None

"""Fill new memory with a chosen byte, so that a result which reads it changes with the byte."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence

import numpy as np

from .adapter import Adapter

_M_PERTURB = -6
# NumPy keeps this many freed blocks of each size below a limit, out of the C library's reach.
_NUMPY_CACHED_BLOCKS, _NUMPY_CACHED_BYTES = 7, 1024

try:
    _mallopt = ctypes.CDLL(None).mallopt
except (OSError, TypeError, AttributeError):
    _mallopt = None  # type: ignore[assignment]


@contextlib.contextmanager
def poisoned(adapter: Adapter, fill: int | None, sizes: Sequence[int]) -> Iterator[None]:
    """glibc fills every allocation. Caches above it are soiled for the expected `sizes`."""
    if fill is None:
        yield
        return
    adapter.soil([size for size in sizes if size >= _NUMPY_CACHED_BYTES], fill)
    for size in sizes:
        if size < _NUMPY_CACHED_BYTES:
            pattern = np.full(size, fill, np.uint8)
            _ = [pattern.copy() for _ in range(_NUMPY_CACHED_BLOCKS)]
            del pattern, _
    _perturb(0x100 | fill ^ 0xFF)  # glibc fills with the complement, and 0 would mean "off"
    try:
        yield
    finally:
        _perturb(0)


def _perturb(setting: int) -> None:
    if _mallopt is not None:
        _mallopt(_M_PERTURB, setting)

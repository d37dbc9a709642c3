"""Compiled code, kept between runs. Any trouble with the disk only means compiling again.

A file is a SHA-256 of its key and its code, then the code. Files appear by renaming, so
processes can share the folder, and anything in it can be deleted at any time.
"""

import contextlib
import hashlib
import os

from oarlock import system

_DIGEST_BYTES = 32
_LARGEST_FILE = 64 << 20


def key_of(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()


def read(key: str, suffix: str = ".o") -> bytes | None:
    with contextlib.suppress(OSError):
        folder = system.cache_folder()
        path = os.path.join(folder, key + suffix)
        if system.is_private(folder) and os.path.isfile(path):
            with open(path, "rb") as file:
                # `read` allocates all that it is asked for.
                size = min(os.fstat(file.fileno()).st_size, _LARGEST_FILE)
                digest, code = file.read(_DIGEST_BYTES), file.read(size)
            if digest == _digest(key, code):
                return code
    return None


def write(key: str, code: bytes, suffix: str = ".o") -> None:
    with contextlib.suppress(OSError):
        folder = system.cache_folder()
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if system.is_private(folder):
            with system.atomic_file(os.path.join(folder, key + suffix)) as file:
                file.write(_digest(key, code) + code)


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()

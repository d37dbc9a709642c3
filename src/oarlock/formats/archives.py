"""Unpacking of tar and zip files, which trusts none of their names."""

import contextlib
import functools
import lzma
import os
import shutil
import stat
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from oarlock.formats.pickles import FormatError
from oarlock.system import atomic_file

DAMAGE = (FormatError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
"""What reading a damaged archive can raise, apart from OSError."""


class _Entry(NamedTuple):
    parts: tuple[str, ...]
    size: int
    open: Callable[[], Any] | None
    """None for a folder."""


def is_archive(path: str) -> bool:
    return tarfile.is_tarfile(path) or zipfile.is_zipfile(path)


def unpack(path: str, folder: str) -> str:
    """Unpack into `folder`, and give the path of the contents.

    Several top entries get a folder that is named after the archive. Nothing is written unless
    every name stays inside `folder` and the disk has room.
    """
    with _entries(path) as entries:
        root = Path(folder).resolve()
        tops = {entry.parts[0] for entry in entries}
        top = tops.pop() if len(tops) == 1 else None
        base = root if top else root / Path(path).stem
        targets = [base.joinpath(*entry.parts).resolve() for entry in entries]
        for target in targets:
            if not target.is_relative_to(root):
                raise FormatError(f"a link in {root} would lead its files out to {target}")
        if (size := sum(entry.size for entry in entries)) > shutil.disk_usage(root).free:
            raise FormatError(f"it unpacks to {size} bytes, more than the disk has free")
        for entry, target in zip(entries, targets, strict=True):
            os.makedirs(target.parent if entry.open else target, exist_ok=True)
            if entry.open:
                with entry.open() as source, atomic_file(target) as file:
                    shutil.copyfileobj(source, file)
    return os.path.join(folder, top or base.name)


@contextlib.contextmanager
def _entries(path: str) -> Iterator[list[_Entry]]:
    is_tar = tarfile.is_tarfile(path)
    with tarfile.open(path) if is_tar else zipfile.ZipFile(path) as archive:
        entries = []
        for name, size, kind, opener in _listing(archive):
            parts = PureWindowsPath(name).parts  # which takes either slash, and knows drives
            if ".." in parts or PureWindowsPath(name).anchor:
                raise FormatError(f"its entry {name!r} would leave the folder")
            if kind == "other":
                warnings.warn(f"{path}: skipped {name!r}, which is no plain file", stacklevel=1)
            elif parts:
                entries.append(_Entry(parts, size, opener if kind == "file" else None))
        yield entries


def _listing(archive: object) -> Iterator[tuple[str, int, str, Callable[[], Any]]]:
    if isinstance(archive, tarfile.TarFile):
        for item in archive:
            kind = "file" if item.isfile() else "folder" if item.isdir() else "other"
            yield item.name, item.size, kind, functools.partial(archive.extractfile, item)
    elif isinstance(archive, zipfile.ZipFile):
        for info in archive.infolist():
            is_link = stat.S_ISLNK(info.external_attr >> 16)
            kind = "other" if is_link else "folder" if info.is_dir() else "file"
            yield info.filename, info.file_size, kind, functools.partial(archive.open, info)

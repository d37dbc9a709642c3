"""Files that a run writes: refused before it starts if they cannot be, and named on failure."""

import contextlib
import os
import tempfile
from collections.abc import Iterator

from oarlock.check.settings import UsageError


@contextlib.contextmanager
def writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def is_same_file(first: str, second: str) -> bool:
    """Also through links, and before either exists."""
    with contextlib.suppress(OSError):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def prepare_folder(folder: str) -> None:
    with writing(folder):
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def prepare_file(path: str) -> None:
    """A report replaces `path` when the run is over, which may be hours from now."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"cannot write {path}: it is not a regular file")
    prepare_folder(os.path.dirname(os.path.abspath(path)))

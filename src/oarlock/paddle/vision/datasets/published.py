"""What the published datasets share: their cache, their checks and their kinds of sample."""

import gzip
import io
import os
import struct
import tarfile
import tempfile
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from oarlock.core.errors import blame
from oarlock.core.tensor import Array
from oarlock.formats import archives
from oarlock.formats.pickles import FormatError
from oarlock.paddle.framework import checks
from oarlock.paddle.io import Dataset
from oarlock.paddle.tensor.dtypes import get_default_dtype
from oarlock.paddle.utils import download as downloads
from oarlock.paddle.vision.image import get_image_backend

PACKAGE = "paddle.vision.datasets"
Path: TypeAlias = str | os.PathLike[str]
Transform: TypeAlias = Callable[[Any], Any] | None

_HOME = os.path.expanduser("~")
DATA_HOME = os.path.join(
    _HOME if os.access(_HOME, os.W_OK) else tempfile.gettempdir(), ".cache", "paddle", "dataset"
)
_MOST_BYTES = 2 << 30


class Published(Dataset[tuple[Any, Any]]):
    """Gives Pillow images, or with the "cv2" backend arrays of the default dtype."""

    def __init__(
        self, mode: str, modes: Collection[str], transform: Transform, backend: str | None
    ) -> None:
        self.mode, self.transform, self.dtype = str(mode).lower(), transform, get_default_dtype()
        if self.mode not in modes:
            wanted = f"be one of {', '.join(modes)}"
            raise AssertionError(blame(f"`mode` must {wanted}, but got {mode!r}"))
        backend = get_image_backend() if backend is None else backend
        self.backend = checks.one_of(backend, "backend", ("pil", "cv2"))

    def _prepared(self, image: Image.Image | Array) -> Any:
        sample: Any = image
        if self.backend == "cv2":
            sample = np.array(image)
        elif isinstance(image, np.ndarray):
            sample = Image.fromarray(image.astype(np.uint8))
        if self.transform is not None:
            sample = self.transform(sample)
        return sample.astype(self.dtype) if self.backend == "cv2" else sample


def located(
    given: Path | None, name: str, folder: str, url: str, md5sum: str, download: bool
) -> str:
    """The file that the argument `name` gives, or else the one in the cache."""
    if given:
        return os.fspath(given)
    folder = os.path.join(DATA_HOME, folder)
    if download:
        return downloads.get_path_from_url(url, folder, md5sum, decompress=False)
    if not downloads.is_intact(path := downloads.cache_path(url, folder), md5sum):
        raise AssertionError(
            blame(f"`{name}` or `download` must be given, since {path} is missing or damaged")
        )
    return path


class reading:
    """Names the file in what its damage raises. A generator would hide the API from `blame`."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, (*archives.DAMAGE, gzip.BadGzipFile, struct.error, ValueError)):
            raise ValueError(blame(f"cannot read {self._path}: {error}")) from None


def require_size(size: int) -> int:
    if size > _MOST_BYTES:
        raise FormatError(f"it claims {size} bytes, and the limit is {_MOST_BYTES}")
    return size


def contents(archive: tarfile.TarFile, member: tarfile.TarInfo) -> io.BytesIO:
    source = archive.extractfile(member) if member.isfile() else None
    if source is None:
        raise FormatError(f"its entry {member.name!r} is no plain file")
    return io.BytesIO(source.read(require_size(member.size)))

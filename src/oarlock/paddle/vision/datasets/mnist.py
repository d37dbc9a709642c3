"""Grey images of 28 by 28, in gzipped IDX files."""

import gzip
import math
import struct
from typing import Any

import numpy as np

from oarlock.core.errors import blame
from oarlock.core.tensor import Array
from oarlock.formats.pickles import FormatError
from oarlock.paddle._public import public
from oarlock.paddle.vision.datasets.published import (
    PACKAGE,
    Path,
    Published,
    Transform,
    located,
    reading,
    require_size,
)

__all__ = ["MNIST", "FashionMNIST"]

_BYTES = 0x800


def _addresses(prefix: str) -> list[str]:
    parts = ("images-idx3", "labels-idx1")
    return [f"{prefix}{split}-{part}-ubyte.gz" for split in ("train", "t10k") for part in parts]


def _read_idx(path: str, rank: int) -> Array:
    with reading(path), gzip.open(path) as file:
        magic, *shape = struct.unpack(f">{rank + 1}I", file.read(4 * rank + 4))
        if magic != _BYTES + rank:
            raise FormatError(f"it is no IDX file of bytes with {rank} axes")
        data = file.read(size := require_size(math.prod(shape)))
        if len(data) < size:
            raise FormatError(f"it ends after {len(data)} of {size} bytes")
        file.read(1)  # gzip checks its checksum on reaching the end
        return np.frombuffer(data, np.uint8).reshape(shape)


@public(PACKAGE)
class MNIST(Published):
    """Handwritten digits: 60,000 to "train" and 10,000 to "test". A label has the shape [1]."""

    NAME = "mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/mnist/"
    TRAIN_IMAGE_URL, TRAIN_LABEL_URL, TEST_IMAGE_URL, TEST_LABEL_URL = _addresses(URL_PREFIX)
    TRAIN_IMAGE_MD5 = "f68b3c2dcbeaaa9fbdd348bbdeb94873"
    TRAIN_LABEL_MD5 = "d53e105ee54ea40749a09fcbcd1e9432"
    TEST_IMAGE_MD5 = "9fb629c4189551a2d022fa330f9573f3"
    TEST_LABEL_MD5 = "ec29112dd5afa0611ce80d1b7f02629c"

    def __init__(
        self,
        image_path: Path | None = None,
        label_path: Path | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)

        def path_of(given: Path | None, part: str) -> str:
            prefix = f"{self.mode}_{part}".upper()
            url, md5sum = getattr(self, f"{prefix}_URL"), getattr(self, f"{prefix}_MD5")
            return located(given, f"{part}_path", self.NAME, url, md5sum, download)

        self.image_path = path_of(image_path, "image")
        self.label_path = path_of(label_path, "label")
        images, labels = _read_idx(self.image_path, 3), _read_idx(self.label_path, 1)
        if len(images) != len(labels):
            counts = f"{len(images)} images, but {self.label_path} {len(labels)} labels"
            raise ValueError(blame(f"{self.image_path} holds {counts}"))
        self._sides = images.shape[1:]
        # Lists of flat rows, as programs that edit or subset these expect.
        self.images = list(images.reshape(len(images), math.prod(self._sides)).astype(np.float32))
        self.labels = list(labels.astype(np.int64)[:, None])

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        return self._prepared(self.images[idx].reshape(self._sides)), self.labels[idx].copy()

    def __len__(self) -> int:
        return len(self.labels)


@public(PACKAGE)
class FashionMNIST(MNIST):
    """Ten kinds of clothing, in the form and the numbers of `MNIST`."""

    NAME = "fashion-mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/fashion_mnist/"
    TRAIN_IMAGE_URL, TRAIN_LABEL_URL, TEST_IMAGE_URL, TEST_LABEL_URL = _addresses(URL_PREFIX)
    TRAIN_IMAGE_MD5 = "8d4fb7e6c68d591d4c3dfef9ec88bf0d"
    TRAIN_LABEL_MD5 = "25c81989df183df01b3e8a0aad5dffbe"
    TEST_IMAGE_MD5 = "bef4ecab320f06d8554ea6380940ec79"
    TEST_LABEL_MD5 = "bb300cfdad3c16e7a12a480ee83cd310"

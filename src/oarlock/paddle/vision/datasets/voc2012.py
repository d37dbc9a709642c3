"""The segmentation task of PASCAL VOC 2012."""

import io
import tarfile
from typing import Any

import numpy as np
from PIL import Image

from oarlock.formats.pickles import FormatError
from oarlock.paddle._public import public
from oarlock.paddle.vision.datasets.published import (
    PACKAGE,
    Path,
    Published,
    Transform,
    contents,
    located,
    reading,
)

__all__ = ["VOC2012"]

VOC_URL = "https://dataset.bj.bcebos.com/voc/VOCtrainval_11-May-2012.tar"
VOC_MD5 = "6cd6e144f989b92b3379bac3b3de84fd"
_ROOT = "VOCdevkit/VOC2012"
_SPLITS = {"train": "trainval", "test": "train", "valid": "val"}


@public(PACKAGE)
class VOC2012(Published):
    """Photos with a map of their classes. As in Paddle, "train" holds both "test" and "valid"."""

    def __init__(
        self,
        data_file: Path | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, _SPLITS, transform, backend)
        self.flag = _SPLITS[self.mode]
        self.data_file = located(data_file, "data_file", "voc2012", VOC_URL, VOC_MD5, download)
        with reading(self.data_file), tarfile.open(self.data_file) as archive:
            self.name2mem = {member.name: member for member in archive}
        [listing] = self._read(f"{_ROOT}/ImageSets/Segmentation/{self.flag}.txt")
        names = listing.read().decode("utf-8-sig", "replace").split()
        self.data = [f"{_ROOT}/JPEGImages/{name}.jpg" for name in names]
        self.labels = [f"{_ROOT}/SegmentationClass/{name}.png" for name in names]

    def _read(self, *names: str) -> list[io.BytesIO]:
        # Opened every time, since forked workers would share an open file's position.
        with reading(self.data_file), tarfile.open(self.data_file) as archive:
            if missing := [name for name in names if name not in self.name2mem]:
                raise FormatError(f"it has no entry named {missing[0]}")
            return [contents(archive, self.name2mem[name]) for name in names]

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        photo, classes = map(Image.open, self._read(self.data[idx], self.labels[idx]))
        label = np.array(classes).astype(self.dtype) if self.backend == "cv2" else classes
        return self._prepared(photo), label

    def __len__(self) -> int:
        return len(self.data)

"""Oxford's photos of 102 kinds of flower."""

import os
import tempfile
from typing import Any

import numpy as np
from PIL import Image

from oarlock.core.tensor import Array
from oarlock.formats import archives
from oarlock.formats.pickles import FormatError
from oarlock.paddle._public import public
from oarlock.paddle.vision.datasets.published import (
    PACKAGE,
    Path,
    Published,
    Transform,
    located,
    reading,
)

__all__ = ["Flowers"]

URL_PREFIX = "http://paddlemodels.bj.bcebos.com/flowers/"
_FILES = {
    "data_file": ("102flowers.tgz", "52808999861908f626f3c1f4e79d11fa"),
    "label_file": ("imagelabels.mat", "e0620be6f572b9609742df49c70aed4d"),
    "setid_file": ("setid.mat", "a5357ecc9cb78c4bef273ce3793fc85c"),
}
# Paddle trains on the authors' test set, which is the larger.
_SPLITS = {"train": "tstid", "test": "trnid", "valid": "valid"}


def _row(path: str, name: str) -> Array:
    from scipy.io import matlab

    with reading(path), open(path, "rb") as file:
        try:
            values: Array = matlab.loadmat(file, variable_names=[name])[name]
        except (matlab.MatReadError, LookupError, OSError, TypeError) as error:
            raise FormatError(f"it is no MATLAB file that holds `{name}` ({error})") from None
        return values.ravel().astype(np.int64)


def _unpacked(path: str) -> str:
    """The folder beside the archive, whose `jpg` appears only when it is complete."""
    folder = os.path.splitext(path)[0] if path.endswith(".tgz") else f"{path}.unpacked"
    photos = os.path.join(folder, "jpg")
    if os.path.isdir(photos):
        return folder
    with reading(path), tempfile.TemporaryDirectory(dir=os.path.dirname(path) or ".") as draft:
        found = archives.unpack(path, draft)
        found = found if os.path.basename(found) == "jpg" else os.path.join(found, "jpg")
        if not os.path.isdir(found):
            raise FormatError("it has no folder `jpg`")
        os.makedirs(folder, exist_ok=True)
        try:
            os.rename(found, photos)
        except OSError:
            if not os.path.isdir(photos):  # or else another process was quicker
                raise
    return folder


@public(PACKAGE)
class Flowers(Published):
    """Photos to "train", "valid" or "test" on. Labels run from 1, and have the shape [1]."""

    def __init__(
        self,
        data_file: Path | None = None,
        label_file: Path | None = None,
        setid_file: Path | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, _SPLITS, transform, backend)
        given = zip((data_file, label_file, setid_file), _FILES.items(), strict=True)
        photos, labels, splits = [
            located(path, name, "flowers", URL_PREFIX + file, md5sum, download)
            for path, (name, (file, md5sum)) in given
        ]
        self.labels, self.indexes = _row(labels, "labels"), _row(splits, _SPLITS[self.mode])
        self.data_path = _unpacked(photos)

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        number = self.indexes[idx]
        image = Image.open(os.path.join(self.data_path, "jpg", f"image_{number:05}.jpg"))
        image.load()  # which closes the file
        return self._prepared(image), np.array([self.labels[number - 1]])

    def __len__(self) -> int:
        return len(self.indexes)

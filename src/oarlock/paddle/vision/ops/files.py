"""Files as tensors of bytes, and JPEG images decoded from those."""

import io
import os

import numpy as np

from oarlock.backends.api import from_host
from oarlock.core.dtype import uint8
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, from_array
from oarlock.ops.rules import require_dtype
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import with_rank
from oarlock.paddle.vision.ops.boxes import PACKAGE

__all__ = ["decode_jpeg", "read_file"]


@public(PACKAGE)
def read_file(filename: str | os.PathLike[str], name: str | None = None) -> Tensor:
    """A file's bytes, as a vector of uint8."""
    return from_array(np.fromfile(os.fspath(filename), np.uint8))


@public(PACKAGE)
def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """The uint8 image [channels, height, width] that the bytes `x` hold: "gray", "rgb" or as it is.

    Pillow's limit on the number of pixels applies.
    """
    from PIL import Image, UnidentifiedImageError

    require_dtype(with_rank(x, 1).spec, uint8, "x")
    checks.one_of(mode, "mode", ("unchanged", "gray", "rgb"))
    try:
        with Image.open(io.BytesIO(args.values_of(x).tobytes()), formats=["JPEG"]) as image:
            is_gray = mode == "gray" or (mode == "unchanged" and image.mode == "L")
            pixels = np.atleast_3d(np.asarray(image.convert("L" if is_gray else "RGB")))
    except (OSError, Image.DecompressionBombError) as error:
        reason = "it starts otherwise" if isinstance(error, UnidentifiedImageError) else error
        raise ValueError(blame(f"`x` must hold a whole JPEG image: {reason}")) from error
    return from_host(pixels.transpose(2, 0, 1).copy())

"""Short-time Fourier transforms."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.tensor.frames import frame as frame
from oarlock.paddle.tensor.frames import istft, stft
from oarlock.paddle.tensor.frames import overlap_add as overlap_add

__all__ = ["istft", "stft"]

__getattr__ = module_getattr(__name__)

"""Fourier transforms, short-time transforms and their windows."""

import math
from typing import Any

import torch
from torch import Tensor

from .entries import Family, Formula, require
from .values import listed

paddle = Family()
fft = Family("fft.")
signal = Family("signal.")
audio = Family("audio.functional.")


def _along_one(transform: Formula) -> Formula:
    return lambda x, n, axis, norm: transform(x, n, axis, norm)


def _along_several(transform: Formula) -> Formula:
    return lambda x, s, axes, norm: transform(x, s, axes, norm)


fft.same(torch.fft, _along_one, "fft ifft rfft irfft hfft ihfft")
fft.same(
    torch.fft,
    _along_several,
    "fft2 ifft2 rfft2 irfft2 hfft2 ihfft2 fftn ifftn rfftn irfftn hfftn ihfftn",
)
fft.same(torch.fft, lambda shift: lambda x, axes: shift(x, axes), "fftshift ifftshift")
fft.same(torch.fft, lambda scale: lambda n, d, dtype: scale(n, d, dtype=dtype), "fftfreq rfftfreq")


def _window_or_flat(window: Tensor | None, length: int, x: Tensor) -> Tensor:
    return torch.ones(length, dtype=x.real.dtype) if window is None else window


@signal
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    center: bool,
    pad_mode: str,
    normalized: bool,
    onesided: bool | None,
) -> Tensor:
    window = _window_or_flat(window, win_length or n_fft, x)
    framing = n_fft, hop_length, win_length, window, center
    return torch.stft(x, *framing, pad_mode, normalized, onesided, return_complex=True)


@signal
def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    center: bool,
    normalized: bool,
    onesided: bool,
    length: int | None,
    return_complex: bool,
) -> Tensor:
    window = _window_or_flat(window, win_length or n_fft, x)
    framing = n_fft, hop_length, win_length, window, center
    return torch.istft(x, *framing, normalized, onesided, length, return_complex)


@signal
def frame(x: Tensor, frame_length: int, hop_length: int, axis: int) -> Tensor:
    frames = x.unfold(axis, frame_length, hop_length)
    return frames.movedim(-1, 1) if axis == 0 else frames.mT


@signal
def overlap_add(x: Tensor, hop_length: int, axis: int) -> Tensor:
    frames = x.movedim((0, 1), (-1, -2)) if axis == 0 else x
    length, count = frames.shape[-2:]
    places = torch.arange(length)[:, None] + hop_length * torch.arange(count)
    blank = x.new_zeros(*frames.shape[:-2], (count - 1) * hop_length + length)
    return blank.index_add(-1, places.flatten(), frames.flatten(-2)).movedim(-1, axis)


def _from_centre(length: int) -> Tensor:
    """Each sample's distance from the middle, which is 1 at both ends."""
    return torch.linspace(-1, 1, length, dtype=torch.float64).abs()


def _bohman(length: int) -> Tensor:
    far = _from_centre(length)
    return (1 - far) * torch.cos(math.pi * far) + torch.sin(math.pi * far) / math.pi


def _tukey(length: int, alpha: float = 0.5) -> Tensor:
    taper = min(max(alpha, 1e-300), 1)
    return (1 + torch.cos(math.pi * ((_from_centre(length) - 1 + taper) / taper).clamp(min=0))) / 2


def _in_torch(name: str, *parameters: str) -> Formula:
    build = getattr(torch.signal.windows, name)
    return lambda length, *values: build(
        length, **dict(zip(parameters, values, strict=False)), dtype=torch.float64
    )


# Symmetric windows, by length and then their own parameters.
_WINDOWS: dict[str, Formula] = {
    "bartlett": _in_torch("bartlett"),
    "blackman": _in_torch("blackman"),
    "bohman": _bohman,
    "cosine": _in_torch("cosine"),
    "exponential": lambda length, center=None, tau=1.0: torch.exp(
        -(torch.arange(length).double() - ((length - 1) / 2 if center is None else center)).abs()
        / tau
    ),
    "gaussian": _in_torch("gaussian", "std"),
    "general_gaussian": lambda length, p, sigma: torch.exp(
        -((_from_centre(length) * (length - 1) / 2 / sigma) ** (2 * p)) / 2
    ),
    "hamming": _in_torch("hamming"),
    "hann": _in_torch("hann"),
    "kaiser": _in_torch("kaiser", "beta"),
    "nuttall": _in_torch("nuttall"),
    "triang": lambda length: 1 - _from_centre(length) * (length - 1) / (length + length % 2),
    "tukey": _tukey,
}


@audio
def get_window(window: Any, win_length: int, fftbins: bool, dtype: Any) -> Tensor:
    """With `fftbins`, the window is the symmetric one of one more sample, less its last."""
    name, *parameters = listed(window)
    require(name in _WINDOWS, f"the {name} window")
    if win_length <= 1:
        return torch.ones(win_length, dtype=dtype)
    return _WINDOWS[name](win_length + fftbins, *parameters)[:win_length].to(dtype)


paddle.same(
    torch,
    lambda window: lambda length, periodic, dtype: window(length, periodic, dtype=dtype),
    "bartlett_window blackman_window hann_window",
)
paddle.define(
    hamming_window=lambda length, periodic, alpha, beta, dtype: torch.hamming_window(
        length, periodic, alpha, beta, dtype=dtype
    ),
    kaiser_window=lambda length, periodic, beta, dtype: torch.kaiser_window(
        length, periodic, beta, dtype=dtype
    ),
)

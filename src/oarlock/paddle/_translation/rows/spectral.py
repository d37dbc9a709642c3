"""Fourier transforms, and frames of signals."""

from oarlock.core.tensor import Tensor
from oarlock.paddle import fft, signal
from oarlock.paddle._translation.table import row, rows

rows(
    fft_c2c=lambda x, *, axes, normalization, forward: (fft.fftn if forward else fft.ifftn)(
        x, None, axes, normalization
    ),
    frame=lambda x, *, frame_length, hop_length, axis: signal.frame(
        x, frame_length, hop_length, axis
    ),
    overlap_add=lambda x, *, hop_length, axis: signal.overlap_add(x, hop_length, axis),
    stft=lambda x, window, *, n_fft, hop_length, normalized, onesided: signal.stft(
        x, n_fft, hop_length, window=window, center=False, normalized=normalized, onesided=onesided
    ),
)


@row("fft_r2c")
def _from_real(
    x: Tensor, *, axes: list[int], normalization: str, forward: bool, onesided: bool
) -> Tensor:
    forwards, backwards = (fft.rfftn, fft.ihfftn) if onesided else (fft.fftn, fft.ifftn)
    return (forwards if forward else backwards)(x, None, axes, normalization)


@row("fft_c2r")
def _to_real(
    x: Tensor, *, axes: list[int], normalization: str, forward: bool, last_dim_size: int = 0
) -> Tensor:
    shape = [*[x.spec.shape[axis] for axis in axes[:-1]], last_dim_size] if last_dim_size else None
    return (fft.hfftn if forward else fft.irfftn)(x, shape, axes, normalization)

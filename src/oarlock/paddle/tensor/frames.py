"""Signals as overlapping frames, and their short-time Fourier transform: see `paddle.signal`."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, known_less, may_equal, minimum, shapes_may_equal
from oarlock.core.dtype import DType
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_rank
from oarlock.paddle import _args as args
from oarlock.paddle._floats import inexact, through_float32
from oarlock.paddle._public import public

__all__: list[str] = []

_SMALLEST_ENVELOPE = 1e-11


def _require(holds: bool, name: str, wanted: str, got: object) -> None:
    if not holds:
        raise AssertionError(blame(f"`{name}` must {wanted}, but got {got}"))


def _require_framing(axis: int, **lengths: Any) -> None:
    if axis not in (0, -1):
        raise ValueError(blame(f"`axis` must be 0 or -1, but got {axis!r}"))
    for name, length in lengths.items():
        if not isinstance(length, int) or length < 1:
            raise ValueError(blame(f"`{name}` must be a positive integer, but got {length!r}"))


@public("paddle.signal")
def frame(
    x: Tensor, frame_length: int, hop_length: int, axis: int = -1, name: str | None = None
) -> Tensor:
    """Overlapping frames of a signal: [..., length, frames], or on axis 0 [frames, length, ...]."""
    _require_framing(axis, frame_length=frame_length, hop_length=hop_length)
    rank = args.tensor(x, "x").spec.rank
    frames = ops.unfold(x, args.axis(axis, rank), frame_length, hop_length)
    order = (0, rank, *range(1, rank)) if axis == 0 else (*range(rank - 1), rank, rank - 1)
    return ops.copy(ops.transpose(frames, order))


@public("paddle.signal")
def overlap_add(x: Tensor, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """The sum of frames that start `hop_length` apart, laid out as `frame` gives them."""
    _require_framing(axis, hop_length=hop_length)
    require_rank(args.tensor(x, "x").spec, 2, "x")
    rank = x.spec.rank
    if axis == -1:
        return _overlapped(ops.swap_last(x), hop_length)
    signal = _overlapped(ops.transpose(x, (*range(2, rank), 0, 1)), hop_length)
    return ops.copy(ops.transpose(signal, (rank - 2, *range(rank - 2))))


def _overlapped(frames: Tensor, hop: int) -> Tensor:
    """Add up frames of shape [..., count, length]."""
    spec = frames.spec
    *batch, count, length = spec.shape
    starts = ops.numbering((count, 1), spec.device) * hop
    places = ops.reshape(starts + ops.numbering((length,), spec.device), (count * length,))
    values = ops.reshape(frames, (*batch, count * length))
    silence = ops.zeros(spec.dense((*batch, (count - 1) * hop + length)))
    return ops.put_along(silence, ops.broadcast_to(places, values.spec.shape), values, len(batch))


def _padded(x: Tensor, before: int, after: int, reflect: bool = False) -> Tensor:
    last, size = x.spec.rank - 1, x.spec.shape[-1]
    if not reflect:
        ends = [ops.zeros(x.spec.dense((*x.spec.shape[:-1], each))) for each in (before, after)]
    else:
        start: Any = size - 2
        ends = [ops.narrow(x, last, before, before, -1), ops.narrow(x, last, start, after, -1)]
    return ops.concat([ends[0], x, ends[1]], last)


def _window(window: Tensor | None, length: int, n_fft: int, dtype: DType, device: str) -> Tensor:
    """The window in the middle of a frame, by default of ones."""
    _require(0 < length <= n_fft, "win_length", f"lie in [1, {n_fft}]", length)
    window = ops.full((length,), 1, dtype, device) if window is None else inexact(window, "window")
    _require(
        shapes_may_equal(window.spec.shape, (length,)),
        "window",
        f"have shape [{length}]",
        window.spec,
    )
    return _padded(window, (n_fft - length) // 2, (n_fft - length + 1) // 2)


def _lengths(n_fft: Any, hop_length: Any, win_length: Any) -> tuple[int, int, int]:
    n_fft = args.integer(n_fft, "n_fft")
    hop = n_fft // 4 if hop_length is None else args.integer(hop_length, "hop_length")
    _require(hop > 0, "hop_length", "be positive", hop)
    return n_fft, hop, n_fft if win_length is None else args.integer(win_length, "win_length")


@public("paddle.signal", method=True)
@through_float32
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The spectra of windowed frames of one signal or a batch, as [..., frequencies, frames].

    `center` pads the signal so that frame t is centred on sample `t * hop_length`.
    """
    spec = x.spec
    _require(spec.rank in (1, 2), "x", "have one or two axes", spec)
    n_fft, hop, width = _lengths(n_fft, hop_length, win_length)
    _require(not known_less(spec.shape[-1], n_fft), "n_fft", f"fit in {spec}", n_fft)
    window = _window(window, width, n_fft, spec.dtype, spec.device)
    if center:
        modes = ("constant", "reflect")
        _require(pad_mode in modes, "pad_mode", f"be one of {modes}", repr(pad_mode))
        x = _padded(x, n_fft // 2, n_fft // 2, pad_mode == "reflect")
    frames = ops.unfold(x, spec.rank - 1, n_fft, hop) * window
    is_real = frames.spec.dtype.is_float
    _require(is_real or not onesided, "onesided", "be False for complex frames", onesided)
    transform = ops.fft_r2c if is_real and (onesided is None or onesided) else ops.fft_c2c
    spectra = transform(frames, (spec.rank,), "ortho" if normalized else "backward", True)
    return ops.swap_last(spectra)


@public("paddle.signal", method=True)
def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: str | None = None,
) -> Tensor:
    """The signal, of at most `length`, whose `stft` comes closest to `x`."""
    spec = args.tensor(x, "x").spec
    _require(
        spec.rank in (2, 3) and spec.size != 0, "x", "have two or three axes, none empty", spec
    )
    n_fft, hop, width = _lengths(n_fft, hop_length, win_length)
    _require(hop <= width, "hop_length", f"be at most {width}", hop)
    half, last = n_fft // 2 + 1, spec.rank - 1
    count = half if onesided else n_fft
    _require(may_equal(spec.shape[-2], count), "x", f"hold {count} frequencies", spec)
    window = _window(window, width, n_fft, spec.dtype.real.widened, spec.device)

    spectra = ops.swap_last(ops.cast(x, spec.dtype.complex))
    norm = "ortho" if normalized else "backward"
    if return_complex:
        _require(not onesided, "onesided", "be False for a complex result", onesided)
        frames = ops.fft_c2c(spectra, (last,), norm, False)
    else:
        _require(window.spec.dtype.is_float, "window", "be real for a real result", window.spec)
        frames = ops.fft_c2r(ops.narrow(spectra, last, 0, half), (last,), norm, False, n_fft)
    signal = _overlapped(frames * ops.conj(window), hop)
    squares = ops.broadcast_to(ops.square(ops.absolute(window)), frames.spec.shape[-2:])
    envelope = _overlapped(squares, hop)

    start = n_fft // 2 if center else 0
    kept: Dim = envelope.spec.size - 2 * start
    if length is not None:
        _require(args.integer(length, "length") >= 0, "length", "be 0 or more", length)
        kept = minimum(args.integer(length, "length"), kept + start)
    envelope = ops.narrow(envelope, 0, start, kept)
    ops.refuse_any(envelope < _SMALLEST_ENVELOPE, "the windows must cover every sample")
    return ops.narrow(signal, last - 1, start, kept) / envelope

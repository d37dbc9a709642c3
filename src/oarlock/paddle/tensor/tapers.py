"""Window functions, which taper the frames of a signal."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.backends.api import from_host
from oarlock.core.dtype import FLOATS, convert
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike
from oarlock.paddle._public import public
from oarlock.paddle.tensor.creation import placed
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window"]


def _sampled(
    curve: Callable[[Array], Array], length: Any, periodic: bool, dtype: Any, layout: Any
) -> Tensor:
    """`curve` at even steps from -1 to 1, but for the end if it is `periodic`."""
    count, chosen = args.real(length, "window_length"), dtype_or_default(dtype)
    if count < 0 or count % 1:
        raise ValueError(blame(f"`window_length` must be a whole number from 0, but got {count}"))
    if chosen not in FLOATS:
        raise RuntimeError(blame(f"`dtype` must be a float dtype, but got {chosen.label}"))
    if layout not in (None, "strided"):
        raise NotImplementedError(blame(f"`layout` must be 'strided', but got {layout!r}"))
    Spec((int(count),), chosen)  # refuses an impossible length
    places = np.linspace(-1, 1, int(count), endpoint=not periodic)
    return from_host(convert(curve(places if count > 1 else 0 * places), chosen))


def _cosines(*weights: float) -> Callable[[Array], Array]:
    return lambda at: np.cos(np.pi * at[:, None] * np.arange(len(weights))) @ np.array(weights)


def _plain(name: str, curve: Callable[[Array], Array], text: str) -> Callable[..., Tensor]:
    """A window that has no parameters of its own."""

    def window(
        window_length: int,
        periodic: bool = True,
        *,
        dtype: DTypeLike = "float32",
        layout: str | None = None,
        device: Any = None,
        pin_memory: bool = False,
        requires_grad: bool = False,
    ) -> Tensor:
        made = _sampled(curve, window_length, periodic, dtype, layout)
        return placed(made, device, requires_grad, pin_memory)

    window.__name__ = window.__qualname__ = name
    window.__code__, window.__doc__ = window.__code__.replace(co_name=name), text
    return public()(window)


bartlett_window = _plain("bartlett_window", lambda at: 1 - abs(at), "A triangle from 0 to 1 to 0.")
blackman_window = _plain("blackman_window", _cosines(0.42, 0.5, 0.08), "Blackman's two cosines.")
hann_window = _plain("hann_window", _cosines(0.5, 0.5), "A cosine from 0 to 1 to 0.")


@public()
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DTypeLike = "float32",
    layout: str | None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """A cosine from `alpha - beta` to `alpha + beta` and back."""
    curve = _cosines(args.real(alpha, "alpha"), args.real(beta, "beta"))
    made = _sampled(curve, window_length, periodic, dtype, layout)
    return placed(made, device, requires_grad, pin_memory)


@public()
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DTypeLike = "float32",
    layout: str | None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """A bell of the Bessel function `i0`, which is narrower for a larger `beta`."""
    from scipy.special import i0e

    peak = abs(args.real(beta, "beta"))

    def curve(at: Array) -> Array:
        height = peak * np.sqrt(1 - at**2)  # `i0` itself would overflow for a large `beta`
        return np.asarray(i0e(height) / i0e(peak) * np.exp(height - peak))

    made = _sampled(curve, window_length, periodic, dtype, layout)
    return placed(made, device, requires_grad, pin_memory)

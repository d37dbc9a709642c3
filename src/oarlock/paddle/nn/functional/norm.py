"""Batch and layer normalisation."""

from collections.abc import Sequence

from oarlock import ops
from oarlock.core.dim import product, shapes_may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["batch_norm", "layer_norm"]

_CHANNELS_FIRST = frozenset(["NC", "NCL", "NCHW", "NCDHW"])
_FORMATS = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")


@public("paddle.nn.functional")
def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel, then scale and shift it.

    Training uses the batch's mean and biased variance, and moves the running statistics towards
    them by 1 - momentum. `use_global_stats` overrides `training`.
    """
    if type(momentum) is not float or type(epsilon) is not float:
        momentum, epsilon = checks.real(momentum, "momentum"), checks.real(epsilon, "epsilon")
    try:
        spec, axis = x.spec, 1
        if spec.rank < 2:
            raise AssertionError(blame(f"`x` must have 2 axes or more, but got {list(spec.shape)}"))
        if data_format not in _CHANNELS_FIRST:
            checks.one_of(data_format, "data_format", _FORMATS)
            axis = spec.rank - 1
        if not training if use_global_stats is None else use_global_stats:
            return ops.batch_norm_inference(
                x, weight, bias, running_mean, running_var, axis, epsilon
            )
        if spec.size == spec.shape[axis] == running_mean.spec.size > 0:
            return ops.copy(x)  # one value has no spread, and Paddle passes it through
        return ops.batch_norm(x, weight, bias, running_mean, running_var, axis, momentum, epsilon)
    except AttributeError:  # checked only now, so that a good call pays nothing
        required = {"x": x, "running_mean": running_mean, "running_var": running_var}
        checks.require_tensors(required, optional={"weight": weight, "bias": bias})
        raise


@public("paddle.nn.functional", aliases={"input": "x", "eps": "epsilon"})
def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """Normalise over the last axes, of `normalized_shape`. `weight` and `bias` are flat."""
    shape, sizes = (
        args.tensor(x, "x").spec.shape,
        args.integers(normalized_shape, "normalized_shape"),
    )
    first = len(shape) - len(sizes)
    if (
        not sizes
        or first < 0
        or (shape[first:] != sizes and not shapes_may_equal(shape[first:], sizes))
    ):
        got = f"{list(sizes)} for shape {list(shape)}"
        raise ValueError(blame(f"`normalized_shape` must end the shape of `x`, but got {got}"))
    axes = tuple(range(first, len(shape)))
    weight, bias = _unflattened(weight, sizes, "weight"), _unflattened(bias, sizes, "bias")
    return ops.normalize(x, weight, bias, axes, axes, checks.real(epsilon, "epsilon"))


def _unflattened(values: Tensor | None, sizes: tuple[int, ...], name: str) -> Tensor | None:
    if values is None or args.tensor(values, name).spec.shape == sizes:
        return values
    return ops.reshape(values, sizes) if values.spec.shape == (product(sizes),) else values

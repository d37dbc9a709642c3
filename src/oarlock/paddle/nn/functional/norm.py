"""Normalisation by the statistics of a batch, a sample, a group or a neighbourhood."""

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import may_equal, product, shapes_may_equal
from oarlock.core.dtype import bool_, float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import replaced, require_rank, require_shape
from oarlock.ops.windows import Window
from oarlock.paddle import _args as args
from oarlock.paddle._execution import in_training
from oarlock.paddle._floats import widened
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import by_keyword, is_channels_last

__all__ = [
    "batch_norm", "group_norm", "instance_norm", "layer_norm", "local_response_norm", "rms_norm",
]  # fmt: skip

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
        if spec.is_symbolic or spec.size == spec.shape[axis] == running_mean.spec.size > 0:
            statistics = running_mean, running_var
            return _small_batch_norm(x, weight, bias, statistics, axis, momentum, epsilon)
        return _by_batch(x, weight, bias, (running_mean, running_var), axis, momentum, epsilon)
    except AttributeError:  # checked only now, so that a good call pays nothing
        required = {"x": x, "running_mean": running_mean, "running_var": running_var}
        checks.require_tensors(required, optional={"weight": weight, "bias": bias})
        raise


def _in_training(result: Tensor, x: Tensor, settings: tuple[Any, ...]) -> Tensor:
    """`result`, in whose place a graph for testing normalises by the running statistics."""
    return in_training(result, x, lambda x: ops.batch_norm_inference(x, *settings))


def _by_batch(
    x: Tensor, weight: Any, bias: Any, statistics: tuple[Tensor, Tensor], axis: int, *rates: float
) -> Tensor:
    if x.spec.dtype is not float64:
        return ops.batch_norm(x, weight, bias, *statistics, axis, *rates)
    for name, values in {"weight": weight, "bias": bias}.items():
        if values is not None:  # before the statistics move
            require_shape(values.spec, (x.spec.shape[axis],), name)
    # `normalize` shrinks a channel whose squares overflow, which its statistics must not see.
    others = tuple([each for each in range(x.spec.rank) if each != axis])
    ops.batch_norm(detached(x), None, None, *statistics, axis, *rates)
    result = ops.normalize(x, weight, bias, others, (axis,), rates[1])
    return _in_training(result, x, (weight, bias, *statistics, axis, rates[1]))


def _small_batch_norm(
    x: Tensor, weight: Any, bias: Any, statistics: tuple[Tensor, Tensor], axis: int, *rates: float
) -> Tensor:
    """Training where a channel may have one value. That has no spread: Paddle passes it through."""
    if not may_equal(product(replaced(x.spec.shape, axis, 1)), 1):
        return _by_batch(x, weight, bias, statistics, axis, *rates)
    is_open = x.spec.is_symbolic
    result = _open_batch_norm(x, weight, bias, statistics, axis, *rates) if is_open else ops.copy(x)
    return _in_training(result, x, (weight, bias, *statistics, axis, rates[1]))


def _open_batch_norm(
    x: Tensor, weight: Any, bias: Any, statistics: tuple[Tensor, Tensor], axis: int, *rates: float
) -> Tensor:
    """Training on symbolic sizes, where only a run can tell whether a channel has one value."""
    count = product(replaced(x.spec.shape, axis, 1))
    is_spread = ops.stored(ops.size_of(count - 1), bool_)
    mean, variance = (ops.copy(detached(each)) for each in statistics)
    result = _by_batch(x, weight, bias, (mean, variance), axis, *rates)
    for running, moved in zip(map(detached, statistics), (mean, variance), strict=True):
        ops.write(running, ops.where(is_spread, moved, running))
    return ops.where(is_spread, result, ops.cast(x, result.spec.dtype))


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
    sizes, axes = _last_axes(args.tensor(x, "x"), normalized_shape)
    weight, bias = _unflattened(weight, sizes, "weight"), _unflattened(bias, sizes, "bias")
    return ops.normalize(x, weight, bias, axes, axes, checks.real(epsilon, "epsilon"))


@public("paddle.nn.functional")
def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """input / sqrt(mean(input ** 2) + eps) * weight, over the last axes, of `normalized_shape`."""
    sizes, axes = _last_axes(args.tensor(input, "input"), normalized_shape)
    weight = _unflattened(weight, sizes, "weight")
    return ops.rms_normalize(input, weight, axes, checks.real(eps, "eps"))


def _last_axes(x: Tensor, normalized_shape: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The sizes that `normalized_shape` spells, and the axes of `x` that have them."""
    shape, sizes = x.spec.shape, args.integers(normalized_shape, "normalized_shape")
    first = len(shape) - len(sizes)
    if (
        not sizes
        or first < 0
        or (shape[first:] != sizes and not shapes_may_equal(shape[first:], sizes))
    ):
        got = f"{list(sizes)} for shape {list(shape)}"
        raise ValueError(blame(f"`normalized_shape` must end the shape of `x`, but got {got}"))
    return sizes, tuple(range(first, len(shape)))


def _unflattened(values: Tensor | None, sizes: tuple[int, ...], name: str) -> Tensor | None:
    if values is None or args.tensor(values, name).spec.shape == sizes:
        return values
    return (
        ops.reshape(values, sizes)
        if shapes_may_equal(values.spec.shape, (product(sizes),))
        else values
    )


def _grouped(
    x: Tensor,
    groups: Any,
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
    data_format: str,
) -> Tensor:
    """Normalise each sample's `groups` of channels, or each of its channels if that is None."""
    require_rank(args.tensor(x, "x").spec, 2, "x")
    is_last, (batch, *rest) = is_channels_last(data_format, _FORMATS), x.spec.shape
    channels = rest.pop(-1 if is_last else 0)
    split = (channels, 1) if groups is None else (groups, channels // groups)
    if not may_equal(product(split), channels):
        raise ValueError(
            blame(f"`num_groups` must divide the {channels} channels, but got {groups}")
        )

    def per_group(values: Tensor | None, name: str) -> Tensor | None:
        if values is None:
            return None
        require_shape(args.tensor(values, name).spec, (channels,), name)
        return ops.reshape(values, split)

    shape = (batch, product(rest), *split) if is_last else (batch, *split, product(rest))
    axes, parameter_axes = ((1, 3), (2, 3)) if is_last else ((2, 3), (1, 2))
    weight, bias = per_group(weight, "weight"), per_group(bias, "bias")
    result = ops.normalize(ops.reshape(x, shape), weight, bias, axes, parameter_axes, epsilon)
    return ops.reshape(result, x.spec.shape)


def _weight_third(values: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """As in torch, the weight may come where Paddle has `epsilon`."""
    if len(values) < 3 or isinstance(values[2], float):
        return values
    return by_keyword(values, 2, ("weight", "bias", "epsilon"), keywords)


@public("paddle.nn.functional", aliases={"input": "x", "eps": "epsilon"}, respell=_weight_third)
def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each group of a sample's channels, then scale and shift each channel."""
    groups = checks.at_least(num_groups, "num_groups", 1)
    return _grouped(x, groups, weight, bias, checks.real(epsilon, "epsilon"), data_format)


@public("paddle.nn.functional")
def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each channel of each sample by its own statistics, then scale and shift it.

    Paddle has retired the running statistics, `use_input_stats` and `momentum`: they do nothing.
    """
    return _grouped(x, None, weight, bias, checks.real(eps, "eps"), data_format)


@public("paddle.nn.functional")
def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 0.0001,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """x / (k + alpha * mean(x ** 2)) ** beta, where the mean runs over `size` nearby channels."""
    require_rank(checks.floats(x).spec, 3, "x")
    shape, size = x.spec.shape, checks.at_least(size, "size", 1)
    axis = len(shape) - 1 if is_channels_last(data_format) else 1
    wide = widened(x)
    rows = product(shape[:axis]), 1, shape[axis], product(shape[axis + 1 :])
    windows = Window(size, 1, size // 2, (size - 1) // 2), Window(1)
    energy = ops.reshape(ops.sum_pool(ops.reshape(ops.square(wide), rows), windows), shape)
    base = energy * (checks.real(alpha, "alpha") / size) + checks.real(k, "k")
    return ops.cast(wide / ops.power(base, checks.real(beta, "beta")), x.spec.dtype)

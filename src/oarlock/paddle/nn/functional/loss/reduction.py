"""What the losses share: checking labels, and reducing a loss for each element to one number."""

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_indices, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex

REDUCTIONS = ("mean", "sum", "none")


def total(values: Tensor) -> Tensor:
    return ops.reduce_sum(values, tuple(range(values.spec.rank)))


def reduced(losses: Tensor, reduction: str, error: type[Exception] = ValueError) -> Tensor:
    if reduction == "mean":
        return ops.reduce_mean(losses, tuple(range(losses.spec.rank)))
    if reduction not in REDUCTIONS:
        raise error(blame(f"`reduction` must be mean, sum or none, but got {reduction!r}"))
    return total(losses) if reduction == "sum" else losses


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    """The sum of weighted `losses` over that of their `weights`, or 0 if nothing counts."""
    dtype = losses.spec.dtype  # a float16 sum or count would soon overflow
    summed, count = (total(ops.cast(each, dtype.widened)) for each in (losses, weights))
    return ops.cast(summed / ops.where(ops.equal(count, 0), 1, count), dtype)


def weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
    return losses if weight is None else losses * args.tensor(weight, "weight")


def alike(value: Tensor, model: Tensor, name: str = "label") -> Tensor:
    """`value`, which must have the shape of `model`, in its dtype."""
    require_shape(args.tensor(value, name).spec, model.spec.shape, name)
    if not model.spec.dtype.is_complex:
        not_complex(value, name)
    return ops.cast(value, model.spec.dtype)


def below(values: Tensor, limit: Dim, name: str, least: int = 0) -> Tensor:
    """Integers, which must lie in [least, limit)."""
    require_indices(args.tensor(values, name).spec, name)
    outside = ops.logical_or(values < least, values >= ops.size_of(limit))
    ops.refuse_any(outside, f"the values of `{name}` must lie in [{least}, {limit})")
    return values


def class_weights(weight: Tensor, label: Tensor, classes: Dim) -> Tensor:
    """The weight of each label's class."""
    require_shape(args.tensor(weight, "weight").spec, (classes,), "weight")
    return ops.gather_nd(weight, label[..., None], wraps=False)

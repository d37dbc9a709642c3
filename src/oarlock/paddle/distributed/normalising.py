"""Batch normalisation by the statistics of all ranks' samples."""

from oarlock import ops
from oarlock.autograd.node import Node, carries_grad, edge_of, new_node
from oarlock.core.dim import may_equal, product
from oarlock.core.dtype import float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Array, Tensor, detached
from oarlock.paddle.distributed.communication.transfers import fill, transfer
from oarlock.ranks.communicator import Communicator
from oarlock.ranks.tasks import Steps


def _total(group: Communicator, x: Tensor, call: str) -> Tensor:
    """The sum over the ranks. Each rank's loss depends on it, so its gradient is such a sum too."""

    def exchange(sources: list[Array], rooms: list[Array]) -> Steps[None]:
        fill(rooms[0], (yield from group.all_reduce(sources[0].copy(), "sum", call)))

    def rule(node: Node, grad: Tensor) -> tuple[Tensor]:
        return (_total(group, grad, f"the gradient of {call}"),)

    result = ops.zeros_like(x)
    transfer(group, exchange, [x], [result])
    if mode().records and carries_grad(x.spec):
        result.spec, result.node = result.spec.with_grad(True), new_node(rule, (edge_of(x),))
    return result


def batch_norm(
    group: Communicator,
    x: Tensor,
    state: tuple[Tensor, Tensor, Tensor, Tensor],
    axis: int,
    momentum: float,
    epsilon: float,
) -> Tensor:
    """`state` is the weight, bias, running mean and variance. Batches may differ, or be empty."""
    weight, bias, *running = state
    shape, wide = x.spec.shape, x.spec.dtype.widened
    if not x.spec.dtype.is_float or not may_equal(shape[axis], weight.spec.size):
        wanted = f"floats in {weight.spec.size} channels"
        raise ValueError(blame(f"`x` must hold {wanted}, but got {x.spec}"))
    others = tuple([at for at in range(len(shape)) if at != axis])

    def sums(values: Tensor) -> Tensor:
        return ops.cast(ops.reshape(ops.reduce_sum(values, others), (shape[axis],)), float64)

    def spread(values: Tensor) -> Tensor:
        sizes = tuple([size if at == axis else 1 for at, size in enumerate(shape)])
        return ops.reshape(ops.cast(values, wide), sizes)

    with using(mode().casting(None)):
        values = ops.cast(x, wide)
        samples = ops.size_of(product([shape[at] for at in others]))
        own = ops.add(ops.full((1,), 0, float64, x.spec.device), samples)
        totals = _total(group, ops.concat([sums(values), own], 0), "the mean of SyncBatchNorm")
        count = detached(ops.narrow(totals, 0, shape[axis], 1))
        divisor = ops.where(count > 0, count, 1.0)
        mean = ops.narrow(totals, 0, 0, shape[axis]) / divisor
        centred = values - spread(mean)
        variance = _total(group, sums(centred * centred), "the variance of SyncBatchNorm") / divisor
        scale = ops.cast(weight, float64) * ops.rsqrt(variance + epsilon)
        result = ops.cast(centred * spread(scale) + spread(bias), x.spec.dtype)
    with using(mode().plain):
        for kept, found in zip(running, (mean, variance), strict=True):
            before = ops.cast(kept, float64)
            ops.write(
                kept, ops.where(count > 0, before * momentum + found * (1 - momentum), before)
            )
    return result

"""Averaging gradients by hand, after a pass under `no_sync`."""

from collections.abc import Iterable

from oarlock.autograd.leaves import grad_of
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.distributed.averaging import average
from oarlock.paddle.distributed.collective import communicator_of
from oarlock.paddle.distributed.fleet.topology import HybridCommunicateGroup


@public("paddle.distributed.fleet.utils.hybrid_parallel_util")
def fused_allreduce_gradients(
    parameter_list: Iterable[Tensor], hcg: HybridCommunicateGroup | None
) -> None:
    """Give each rank the mean of the gradients. The same parameters must have one on all."""
    grads = [grad_of(each) for each in parameter_list if each.spec.needs_grad]
    if ranks := communicator_of(hcg and hcg.get_data_parallel_group()):
        average(ranks, [grad for grad in grads if grad is not None])

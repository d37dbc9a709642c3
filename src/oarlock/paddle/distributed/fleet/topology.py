"""How the ranks divide the work: all of them along the data."""

from oarlock.paddle._public import public
from oarlock.paddle.distributed.collective import Group, chosen_group, get_rank, get_world_size
from oarlock.paddle.distributed.fleet.roles import PACKAGE
from oarlock.ranks.membership import alone

__all__ = ["HybridCommunicateGroup"]


@public("paddle.distributed")
class ParallelMode:
    """The ways to divide training. Only the first is built."""

    DATA_PARALLEL, TENSOR_PARALLEL, PIPELINE_PARALLEL, SHARDING_PARALLEL, SEGMENT_PARALLEL = range(
        5
    )


@public(PACKAGE)
class HybridCommunicateGroup:
    """This rank's group along each way of dividing. Along all but the data, it is alone."""

    def get_parallel_mode(self) -> int:
        """`ParallelMode.DATA_PARALLEL`."""
        return ParallelMode.DATA_PARALLEL

    def get_global_rank(self) -> int:
        """This rank."""
        return get_rank()

    def get_data_parallel_world_size(self) -> int:
        """How many ranks there are."""
        return get_world_size()

    def get_data_parallel_group(self) -> Group:
        """That of all ranks."""
        return chosen_group(None)

    def get_model_parallel_rank(self) -> int:
        """The first."""
        return 0

    def get_model_parallel_world_size(self) -> int:
        """One."""
        return 1

    def get_model_parallel_group(self) -> Group:
        """That of this rank only."""
        return Group(-1, [get_rank()], alone(get_rank()))

    get_data_parallel_rank = get_model_parallel_group_src_rank = get_global_rank
    get_data_parallel_group_src_rank = get_stage_id = get_model_parallel_rank
    get_sharding_parallel_rank = get_sep_parallel_rank = get_model_parallel_rank
    get_pipe_parallel_world_size = get_sep_parallel_world_size = get_model_parallel_world_size
    get_sharding_parallel_world_size = get_model_parallel_world_size
    get_pipe_parallel_group = get_sharding_parallel_group = get_model_parallel_group

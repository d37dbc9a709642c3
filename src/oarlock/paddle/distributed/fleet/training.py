"""`Fleet`: joining the job, and making a model or a program data-parallel."""

from typing import Any, Self

from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor
from oarlock.paddle._execution import building
from oarlock.paddle._public import public
from oarlock.paddle.distributed import averaging, collective
from oarlock.paddle.distributed.environment import ParallelEnv
from oarlock.paddle.distributed.fleet.roles import PACKAGE, PaddleCloudRoleMaker, UtilBase
from oarlock.paddle.distributed.fleet.strategy import DistributedStrategy, require_data_parallel
from oarlock.paddle.distributed.fleet.topology import HybridCommunicateGroup
from oarlock.paddle.distributed.parallel import DataParallel
from oarlock.paddle.framework import checks
from oarlock.paddle.nn import Layer, SyncBatchNorm
from oarlock.ranks.communicator import Communicator
from oarlock.ranks.environment import own_seat


@public(PACKAGE)
class Fleet:
    """The functions of the module `fleet` are the methods of one of these."""

    def __init__(self) -> None:
        self.util = UtilBase()
        self._strategy: DistributedStrategy | None = None

    def init(
        self,
        role_maker: PaddleCloudRoleMaker | None = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: int | str = "INFO",
    ) -> Self:
        """Connect to the other ranks. It logs nothing, at any `log_level`."""
        if role_maker is None and collective.get_world_size() > 1 and building() is not None:
            role_maker = PaddleCloudRoleMaker(is_collective)  # dynamic mode is always collective
        if not isinstance(role_maker, PaddleCloudRoleMaker | None):
            wanted = "a PaddleCloudRoleMaker"
            raise ValueError(blame(f"`role_maker` must be {wanted}, but got {role_maker!r}"))
        self._follow(strategy or DistributedStrategy())
        collective.join()
        return self

    def _follow(self, strategy: object) -> DistributedStrategy:
        if strategy is None:
            raise RuntimeError(blame("call fleet.init first"))
        self._strategy = require_data_parallel(strategy, collective.get_world_size())
        return self._strategy

    def distributed_model(self, model: Layer) -> Layer:
        """`model` in a `DataParallel`, as the strategy asks."""
        strategy = self._follow(self._strategy)
        if strategy.sync_batch_norm:
            model = SyncBatchNorm.convert_sync_batchnorm(model)
        sizes = strategy.fuse_grad_size_in_MB, strategy.last_comm_group_size_MB
        return DataParallel(model, None, *sizes, strategy.find_unused_parameters)

    def distributed_optimizer(
        self, optimizer: Any, strategy: DistributedStrategy | None = None
    ) -> Any:
        """`optimizer` itself; in static mode, one whose `minimize` averages the gradients."""
        chosen, ranks = self._follow(strategy or self._strategy), collective.whole_job()
        if building() is None or ranks is None:
            return optimizer
        if chosen.sync_batch_norm:
            raise checks.unsupported("`sync_batch_norm` in static mode")
        return _StaticOptimizer(optimizer, ranks)

    def distributed_scaler(self, scaler: Any) -> Any:
        """`scaler` itself: averaged gradients overflow on all ranks alike."""
        return scaler

    def get_hybrid_communicate_group(self) -> HybridCommunicateGroup:
        """How the ranks divide the work."""
        self._follow(self._strategy)
        return HybridCommunicateGroup()

    def worker_index(self) -> int:
        """This rank."""
        return collective.get_rank()

    def worker_num(self) -> int:
        """How many ranks there are."""
        return collective.get_world_size()

    def local_rank(self) -> int:
        """This rank's number on its machine."""
        return own_seat().local_rank

    def is_first_worker(self) -> bool:
        """Whether this is rank 0."""
        return collective.get_rank() == 0

    def is_worker(self) -> bool:
        """True: there are no parameter servers."""
        return True

    def is_server(self) -> bool:
        """False: there are no parameter servers."""
        return False

    def worker_endpoints(self, to_string: bool = False) -> list[str] | str:
        """The addresses that the environment lists. MPI needs none."""
        endpoints = [each for each in ParallelEnv().trainer_endpoints if each]
        return ",".join(endpoints) if to_string else endpoints

    def barrier_worker(self) -> None:
        """Wait until every rank is here."""
        self.util.barrier()

    def all_reduce(self, input: Any, mode: str = "sum") -> Array:
        """`util.all_reduce`."""
        return self.util.all_reduce(input, mode)


class _StaticOptimizer:
    def __init__(self, optimizer: Any, ranks: Communicator) -> None:
        self._optimizer, self._ranks = optimizer, ranks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._optimizer, name)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
    ) -> Any:
        """As the optimizer's. The startup program then ends with the values of rank 0."""
        from oarlock.paddle import static
        from oarlock.paddle.static.defaults import guard_of

        with guard_of(loss, "loss", startup_program):
            pairs = self._optimizer.backward(loss, startup_program, parameter_list, no_grad_set)
            averaging.average(self._ranks, [grad for _, grad in pairs if grad is not None])
            updates = self._optimizer.apply_gradients(pairs)
            startup = static.default_startup_program()
        with static.program_guard(startup):
            averaging.broadcast_state(self._ranks, list(startup.trace.variables.values()))
        return updates, pairs

"""`DataParallel`."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.paddle import _args as args
from oarlock.paddle._execution import building
from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import public
from oarlock.paddle.distributed.averaging import Averager, broadcast_state
from oarlock.paddle.distributed.collective import (
    Group,
    chosen_group,
    get_world_size,
    is_initialized,
)
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.layer.layers import Layer

__all__ = ["DataParallel"]

_MEGABYTE = 1 << 20


@public()
class DataParallel(Layer):
    """A layer that all ranks train together: `backward` gives each the mean of their gradients.

    All start from the parameters and buffers of the first rank. Gradients travel in buckets of
    `comm_buffer_size` megabytes, but for the last. A rank may leave parameters unused; with
    `find_unused_parameters`, the buckets do not wait for those until the pass has ended.
    """

    def __init__(
        self,
        layers: Layer,
        strategy: Any = None,
        comm_buffer_size: float = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        if not isinstance(layers, Layer):
            raise TypeError(blame(f"`layers` must be a Layer, but got {type(layers).__name__}"))
        if building() is not None:
            raise AssertionError(blame("it needs dynamic mode; in static mode, use fleet"))
        if strategy is not None and not isinstance(strategy, Group):  # old programs pass the group
            raise checks.unsupported("`strategy`")
        super().__init__(f"{layers.full_name()}_data_parallel")
        self._layers, self.group, self.grad_need_sync = layers, group, True
        self.find_unused_parameters = find_unused_parameters
        self.comm_buffer_size = _in_bytes(comm_buffer_size, "comm_buffer_size")
        self.last_comm_buffer_size = _in_bytes(last_comm_buffer_size, "last_comm_buffer_size")
        self._averager: Averager | None = None
        if get_world_size() == 1:
            args.warn("this is the only process; `oarlock run --nproc N` starts several")
            return
        if not is_initialized():
            raise AssertionError(blame("call paddle.distributed.init_parallel_env first"))
        self.group = chosen_group(group)
        if (ranks := self.group._communicator) is None:
            raise AssertionError(blame(f"this rank must be in `group`, of {self.group.ranks}"))
        state = {id(x): x for x in layers._collect_state(use_hook=False).values()}
        broadcast_state(ranks, _shared(state.values()))
        if ranks.size > 1:
            limits = self.last_comm_buffer_size, self.comm_buffer_size
            parameters = _shared(layers.parameters())
            self._averager = Averager(ranks, parameters, limits, bool(find_unused_parameters))

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of calls in this block stay on their rank, until a later call's pass."""
        before, self.grad_need_sync = self.grad_need_sync, False
        try:
            yield
        finally:
            self.grad_need_sync = before

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        is_saved = (trace := tracer()) is not None and trace.may_be_saved
        if self._averager is None or not self.grad_need_sync or not mode().records or is_saved:
            return self._layers(*inputs, **kwargs)
        with self._averager.syncing():
            return self._layers(*inputs, **kwargs)

    def scale_loss(self, loss: Tensor) -> Tensor:
        """`loss` itself, since the gradients are averaged."""
        return loss

    def apply_collective_grads(self) -> None:
        """Nothing, since `backward` has done that."""

    def state_dict(self, *given: Any, **named: Any) -> dict[str, Tensor]:
        """That of the wrapped layer, so that checkpoints do not depend on the wrapping."""
        return self._layers.state_dict(*given, **named)

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """That of the wrapped layer."""
        return self._layers.set_state_dict(state_dict, use_structured_name)

    set_dict = load_dict = set_state_dict

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as a running average of the model, trains on its own."""
        return {**vars(self), "_averager": None, "group": None}


def unwrapped(layer: Any) -> Any:
    return layer._layers if isinstance(layer, DataParallel) else layer


def _in_bytes(megabytes: object, name: str) -> int:
    if (size := checks.real(megabytes, name)) < 0:
        raise ValueError(blame(f"`{name}` must be 0 or more megabytes, but got {megabytes}"))
    return int(size * _MEGABYTE)


def _shared(tensors: Any) -> list[Tensor]:
    return [each for each in tensors if not vars(each).get("no_sync")]


__getattr__ = module_getattr(__name__)

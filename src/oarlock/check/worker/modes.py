"""Frameworks with Paddle's API, in the modes that build a graph first."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .adapter import HELD_AS_FLOAT32, Tensor, Unsupported, dtype_name
from .on_paddle import PaddleAdapter
from .wire import Array, Message


class CompiledAdapter(PaddleAdapter):
    """Runs each call as a function under `paddle.jit.to_static`."""

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, self.paddle.Tensor | self._find("paddle.pir.Value"))

    @contextlib.contextmanager
    def conditions(self, call: Message) -> Iterator[None]:
        # Paddle keeps an executor, with its threads, for every function that it has run.
        with contextlib.suppress(Unsupported):
            self._find("paddle.base.core.clear_executor_cache")()
        with super().conditions(call):
            yield

    def forward(self, call: Message, tensors: Sequence[Tensor]) -> list[Any]:
        to_static = self._find("paddle.jit.to_static")
        marker = self.paddle.zeros([1])  # a trace is given a placeholder for it

        @self._find("paddle.jit.not_to_static")  # type: ignore[untyped-decorator]
        def untouched(values: list[Tensor]) -> Any:
            if values[-1] is marker:
                raise Unsupported("to_static ran the call eagerly")
            return self.invoke(call, values[:-1])

        def traced(values: list[Tensor]) -> Any:
            return untouched(values)

        with self._autocast():
            return self.flatten(to_static(traced, full_graph=True)([*tensors, marker]))

    def written(self, call: Message, tensors: Sequence[Tensor]) -> Tensor:
        """In a graph, a write gives a new value."""
        if call["api"].endswith(".__setitem__"):
            return self._find("paddle.static.setitem")(*self.decode(call["args"], tensors))
        result = self.prepare(call, tensors)()
        return tensors[call["written"]] if result is None else result


class StaticAdapter(CompiledAdapter):
    """Builds a Program for each call. Its tensors are placeholders, computed when read."""

    def __init__(self, options: Message) -> None:
        super().__init__(options)
        self._feed: dict[str, Any] = {}

    @contextlib.contextmanager
    def conditions(self, call: Message) -> Iterator[None]:
        static = self._find("paddle.static")
        self._find("paddle.enable_static")()
        self._feed = {}
        try:
            with static.program_guard(static.Program(), static.Program()), super().conditions(call):
                yield
        finally:
            self.paddle.disable_static()

    def inputs(self, call: Message, differentiate: bool) -> list[Tensor]:
        if any(each["strides"] is not None for each in call["tensors"]):
            raise Unsupported("the inputs of a Program have no strides")
        return super().inputs(call, differentiate)

    def tensor(self, array: Array, place: str | None = None) -> Tensor:
        name = f"input_{len(self._feed)}"
        self._feed[name] = np.array(array.values)
        value = self.paddle.static.data(name, array.values.shape, array.values.dtype.name)
        return value.astype(array.dtype) if array.dtype in HELD_AS_FLOAT32 else value

    def array(self, tensor: Tensor) -> Array:
        return self.export_all([tensor])[0]

    def export_all(self, values: Sequence[Any]) -> list[Array]:
        static = self.paddle.static
        fetched = [
            value.astype("float32") if dtype_name(value) in HELD_AS_FLOAT32 else value
            for value in filter(self.is_tensor, values)
        ]
        executor = static.Executor()
        executor.run(static.default_startup_program())
        results = iter(executor.run(feed=self._feed, fetch_list=fetched) if fetched else ())
        return [
            Array(np.array(next(results)), dtype_name(value))
            if self.is_tensor(value)
            else self.export(value)
            for value in values
        ]

    def forward(self, call: Message, tensors: Sequence[Tensor]) -> list[Any]:
        return PaddleAdapter.forward(self, call, tensors)

    def gradients(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> Sequence[Tensor | None]:
        found: Sequence[Tensor | None] = self.paddle.static.gradients(outputs, inputs, cotangents)
        return found

    def soil(self, sizes: Sequence[int], fill: int) -> None:
        """An executor plans its own memory."""


ADAPTERS: dict[str, type[PaddleAdapter]] = {
    "eager": PaddleAdapter,
    "static": StaticAdapter,
    "compiled": CompiledAdapter,
}

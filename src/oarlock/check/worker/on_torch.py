"""torch, through the table that says what each of Paddle's calls means in it."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from . import torch_table
from .adapter import HELD_AS_FLOAT32, Adapter, Inexpressible, RandomResult, Tensor, dtype_name
from .wire import Array, Message

# In-place functions that may give their first tensor the shape of another.
_MAY_GROW = ("set_", "copy_")


def _refuse_growth(written: Tensor, result: Tensor, tensors: Sequence[Tensor]) -> None:
    """The table states an in-place twin by its function, which may broadcast every operand."""
    if result.shape == written.shape:
        return
    try:
        grown = torch.broadcast_shapes(*(each.shape for each in tensors))
    except RuntimeError:
        return
    if result.shape == grown:
        raise ValueError(f"a tensor of shape {list(written.shape)} cannot grow in place")


class TorchAdapter(Adapter):
    module = torch

    def __init__(self, options: Message) -> None:
        super().__init__(options)
        # A first backward pass takes half a second to import this, which forks can share.
        importlib.import_module("torch.fx.experimental.symbolic_shapes")
        if options["threads"]:
            torch.set_num_threads(options["threads"])
        self._device = options["device"].replace("gpu", "cuda")

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def tensor(self, array: Array, place: str | None = None) -> Tensor:
        tensor = torch.from_numpy(np.array(array.values))
        return tensor.to(self._device, getattr(torch, array.dtype))

    def array(self, tensor: Tensor) -> Array:
        dtype = dtype_name(tensor)
        tensor = tensor.detach().to_dense()
        held = tensor.float() if dtype in HELD_AS_FLOAT32 else tensor
        return Array(held.numpy(force=True), dtype)

    def require_gradient(self, tensor: Tensor) -> None:
        tensor.requires_grad_()

    def needs_gradient(self, tensor: Tensor) -> bool:
        return bool(tensor.requires_grad)

    def special(self, kind: str, content: Any) -> Any:
        if kind in ("dtype", "legacy_dtype"):
            return getattr(torch, content)
        return content

    def prepare(self, call: Message, tensors: Sequence[Tensor]) -> Callable[[], Any]:
        arguments = {name: self.decode(value, tensors) for name, value in call["named"].items()}
        return functools.partial(torch_table.lookup(call["api"]), arguments)

    def forward(self, call: Message, tensors: Sequence[Tensor]) -> list[Any]:
        try:
            outputs = super().forward(call, tensors)
        except torch_table.Random as random:
            raise RandomResult(random.like) from None
        except torch_table.NotExpressible as reason:
            raise Inexpressible(str(reason)) from None
        if call["written"] is not None and not call["api"].endswith(_MAY_GROW):
            _refuse_growth(tensors[call["written"]], outputs[0], tensors)
        return outputs

    def gradients(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> Sequence[Tensor | None]:
        return list(torch.autograd.grad(outputs, inputs, cotangents, allow_unused=True))

    @contextlib.contextmanager
    def conditions(self, call: Message) -> Iterator[None]:
        torch.default_generator.manual_seed(call["seed"])
        with torch_table.widened() if call["wide"] else contextlib.nullcontext():
            yield

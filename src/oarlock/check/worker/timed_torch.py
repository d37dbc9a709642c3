"""A call of Paddle's API in the form in which torch is timed on it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import torch_table
from .adapter import Inexpressible, Tensor
from .torch_replay import replay
from .wire import Message


def repeatable(adapter: Any, request: Message, tensors: Sequence[Tensor]) -> tuple[Any, int]:
    """The call, and how many calls it is for a program."""
    try:
        return replay(adapter.prepare(request, tensors))
    except torch_table.NotExpressible as reason:
        raise Inexpressible(str(reason)) from None


def differentiator(
    adapter: Any, leaves: Sequence[Tensor], cotangents: list[Tensor]
) -> Callable[[list[Tensor]], Any]:
    return functools.partial(
        torch.autograd.grad, inputs=leaves, grad_outputs=cotangents, allow_unused=True
    )


def gradients(returned: Sequence[Tensor | None], leaves: object) -> Sequence[Tensor | None]:
    return returned

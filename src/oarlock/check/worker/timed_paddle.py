"""A call of Paddle's API in the form in which it is timed."""

from collections.abc import Callable, Sequence
from typing import Any

from .adapter import Tensor
from .wire import Message


def repeatable(adapter: Any, request: Message, tensors: Sequence[Tensor]) -> tuple[Any, int]:
    """The call, and how many calls it is for a program."""
    call = adapter.prepare(request, tensors)
    if not request["writes"] or not tensors:
        return call, 1
    # Written over and over, a tensor would drift to infinity or to slow denormal values.
    receiver, function = tensors[0], call.func
    keywords = {name: value for name, value in call.keywords.items() if value is not receiver}
    rest = call.args[1:]

    def on_a_copy() -> Tensor:
        copy = receiver.clone()
        function(copy, *rest, **keywords)
        return copy

    return on_a_copy, 2


def differentiator(
    adapter: Any, leaves: Sequence[Tensor], cotangents: list[Tensor]
) -> Callable[[list[Tensor]], Any]:
    backward = adapter.module.autograd.backward

    def differentiate(outputs: list[Tensor]) -> None:
        for leaf in leaves:
            leaf.clear_gradient(False)  # or the time would include adding to the last one
        backward(outputs, cotangents)

    return differentiate


def gradients(returned: None, leaves: Sequence[Tensor]) -> Sequence[Tensor | None]:
    return [leaf.grad for leaf in leaves]

"""Running a network once to watch its layers, and printing what was seen."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from oarlock.paddle.autograd.modes import no_grad
from oarlock.paddle.nn.layer.layers import Layer


def watch(
    net: Layer, inputs: Sequence[Any], layers: Iterable[Layer], see: Callable[..., None]
) -> None:
    """Run `net` for evaluation, with `see(layer, inputs, output)` after each call of `layers`."""
    with contextlib.ExitStack() as undo, no_grad():
        for layer in net.modules():
            undo.callback(setattr, layer, "training", layer.training)
        for layer in layers:
            undo.callback(layer.register_forward_post_hook(see).remove)
        net.eval()
        net(*inputs)


def shapes_of(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [shapes_of(each) for each in value]
    return list(getattr(value, "shape", ()))


def table(heading: Sequence[str], rows: Iterable[Sequence[Any]], notes: Sequence[str]) -> str:
    cells = [list(heading), *[list(map(str, row)) for row in rows]]
    widths = [max(map(len, column)) + 4 for column in zip(*cells, strict=True)]
    first, *lines = ["".join(map(str.center, row, widths)).rstrip() for row in cells]
    thin, thick = "-" * sum(widths), "=" * sum(widths)
    return "\n".join([thin, first, thick, *lines, thick, *notes, thin])

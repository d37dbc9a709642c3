"""A table of a network's layers, shapes and parameters."""

import numbers
from collections.abc import Iterable
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle import _nests
from oarlock.paddle._beside import beside_its_tensors
from oarlock.paddle._public import public
from oarlock.paddle.hapi.trial_runs import shapes_of, table, watch
from oarlock.paddle.nn import Layer, LayerList, Sequential
from oarlock.paddle.tensor.random import rand

__all__ = ["summary"]


@beside_its_tensors
@public()
def summary(
    net: Layer, input_size: Any = None, dtypes: Any = None, input: Any = None
) -> dict[str, int]:
    """Run `net` once, print its layers, and give the numbers of all and of trainable parameters.

    `input_size` is a shape or an InputSpec, or a list with one for each argument; None or -1
    stands for a batch of 1. Alternatively `input` is the network's one argument.
    """
    if input is None and input_size is None:
        raise ValueError(blame("one of `input_size` and `input` must be given"))
    if input is not None:
        inputs = [input]
    else:
        inputs = _made(input_size if isinstance(input_size, list) else [input_size], dtypes)
    rows: dict[int, list[Any]] = {}
    used: dict[int, Tensor] = {}
    output_bytes = 0

    def see(layer: Layer, given: Any, output: Any) -> None:
        nonlocal output_bytes
        own = layer.parameters(include_sublayers=False)
        used.update({id(each): each for each in own})
        output_bytes += _bytes_of(output)
        serial = layer.full_name().rpartition("_")[2]
        name = f"{type(layer).__name__}-{int(serial) + 1 if serial.isdigit() else len(rows)}"
        rows[id(layer)] = [name, shapes_of(given), shapes_of(output), f"{_count(own):,}"]

    watch(net, inputs, [layer for layer in net.modules() if _has_row(layer, net)], see)
    total = _count(used.values())
    trainable = _count([each for each in used.values() if each.spec.needs_grad])
    sizes = {
        "Input size": _bytes_of(inputs),
        "Forward/backward pass size": 2 * output_bytes,
        "Params size": _bytes_of(list(used.values())),
    }
    sizes["Estimated Total Size"] = sum(sizes.values())
    notes = [
        f"Total params: {total:,}",
        f"Trainable params: {trainable:,}",
        f"Non-trainable params: {total - trainable:,}",
        *(f"{name} (MB): {size / 2**20:.2f}" for name, size in sizes.items()),
    ]
    print(table(["Layer (type)", "Input Shape", "Output Shape", "Param #"], rows.values(), notes))
    return {"total_params": total, "trainable_params": trainable}


def _has_row(layer: Layer, net: Layer) -> bool:
    only_holds = isinstance(layer, Sequential | LayerList) or (layer is net and net.sublayers())
    return not only_holds or bool(layer.parameters(include_sublayers=False))


def _count(tensors: Iterable[Tensor]) -> int:
    return sum(int(each.size) for each in tensors)


def _bytes_of(nest: Any) -> int:
    tensors = [each for each in _nests.leaves(nest) if isinstance(each, Tensor)]
    return sum(int(each.size) * each.spec.dtype.itemsize for each in tensors)


def _made(size: Any, dtypes: Any) -> Any:
    """A random tensor for each shape in `size`. `dtypes` is one dtype, or a list like `size`."""
    if hasattr(size, "shape"):
        size, dtypes = tuple(size.shape), dtypes or size.dtype
    size = (size,) if isinstance(size, numbers.Integral) else size
    if not isinstance(size, list | tuple):
        raise AssertionError(blame(f"`input_size` must hold shapes, but got {size!r}"))
    each_dtype = list(dtypes) if isinstance(dtypes, list | tuple) else [dtypes] * (len(size) or 1)
    if isinstance(size, list) or any(isinstance(each, list | tuple) for each in size):
        if len(each_dtype) != len(size):
            raise ValueError(blame(f"`dtypes` must list {len(size)} dtypes, but got {dtypes}"))
        return [_made(*pair) for pair in zip(size, each_dtype, strict=True)]
    known = [each for each in size if each not in (None, -1)]
    if len(known) < len(size) - 1 or min(known, default=1) < 1:
        wanted = "have positive sizes, and at most one None or -1"
        raise ValueError(blame(f"`input_size` must {wanted}, but got {size}"))
    shape = [1 if each in (None, -1) else each for each in size]
    return rand(shape).astype(args.dtype(each_dtype[0] or "float32", "dtypes"))

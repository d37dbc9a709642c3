"""Operations that call Python on each run."""

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.node import Bundle, Node, attach, carries_grad, edge_of, new_node
from oarlock.core.dim import shapes_may_equal
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.ir.tracer import current_trace
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.static.scopes import as_tensor

__all__ = ["Print", "py_func"]


@public("paddle.static")
def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Tensor:
    """A copy of `input`, which prints it, its gradient or both, in the `first_n` runs or in all.

    `summarize` is how many elements to show, or -1 for all.
    """
    phase = checks.one_of(str(print_phase).lower(), "print_phase", ("forward", "backward", "both"))
    name = args.tensor(input, "input", TypeError).name

    def printing(x: Tensor, label: str) -> None:
        runs = itertools.count()

        def show(values: Tensor) -> None:
            if 0 < first_n <= next(runs):
                return
            elements = values.numpy().ravel()[: None if summarize < 0 else summarize]
            lines = {
                f"Variable: {label}": print_tensor_name,
                f"  - message: {message}": message,
                "  - lod: {}": print_tensor_lod,
                "  - place: Place(cpu)": True,
                f"  - shape: {list(values.spec.shape)}": print_tensor_shape,
                "  - layout: NCHW": print_tensor_layout,
                f"  - dtype: {values.spec.dtype.label}": print_tensor_type,
                f"  - data: [{' '.join(map(str, elements))}]": True,
            }
            sys.stdout.write("".join(f"{line}\n" for line, is_shown in lines.items() if is_shown))

        show(x) if (trace := tracer()) is None else trace.call("print", show, (x,), [])

    if phase != "backward":
        printing(input, name)
    result = ops.copy(input)
    if phase != "forward" and carries_grad(result.spec):
        result.register_hook(lambda grad: printing(grad, f"{name}@GRAD"))
    return result


def _listed(given: Any, name: str) -> list[Tensor]:
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [args.tensor(each, name, TypeError) for each in listed]


def _call(function: Callable[..., Any], operands: Sequence[Tensor], specs: list[Spec]) -> Any:
    def on_arrays(*tensors: Tensor) -> list[Tensor]:
        given = function(*[x.numpy() for x in tensors])
        given = given if isinstance(given, list | tuple) else [given][: len(specs)]
        if len(given) != len(specs):
            raise ValueError(blame(f"{name} must give {len(specs)} arrays, but gave {len(given)}"))
        return [*map(_fitted, given, specs)]

    def _fitted(value: Any, spec: Spec) -> Tensor:
        x = as_tensor(np.zeros(spec.shape) if value is None else value, name)
        if not shapes_may_equal(x.spec.shape, spec.shape):
            raise ValueError(blame(f"{name} must give a {spec}, but gave a {x.spec}"))
        return ops.copy(x, spec.dtype)

    name = getattr(function, "__name__", "the function")
    return current_trace().call("py_func", on_arrays, tuple(operands), specs)


@public("paddle.static")
def py_func(
    func: Callable[..., Any],
    x: Tensor | Sequence[Tensor] | None,
    out: Tensor | Sequence[Tensor] | None,
    backward_func: Callable[..., Any] | None = None,
    skip_vars_in_backward_input: Tensor | Sequence[Tensor] | None = None,
) -> Any:
    """On each run, make `out` what `func` gives for the arrays of `x`.

    `backward_func` takes `x` and `out`, but for those to skip, and then the gradients of `out`.
    It gives the gradients of `x`.
    """
    operands, outputs = _listed(x, "x"), _listed(out, "out")
    skipped = {id(each) for each in _listed(skip_vars_in_backward_input, "the values to skip")}
    if not skipped <= set(map(id, operands + outputs)):
        raise ValueError(blame("`skip_vars_in_backward_input` must be among `x` and `out`"))
    trace, specs = current_trace(), [each.spec.dense() for each in outputs]
    results = _call(func, operands, specs)
    pairs = zip(operands + outputs, operands + results, strict=True)
    kept = [trace.frozen(value) for each, value in pairs if id(each) not in skipped]
    edges = tuple([edge_of(each) if carries_grad(each.spec) else None for each in operands])
    wanted = [each.spec.dense() for each in operands]

    def py_func_grad(node: Node, bundle: Bundle) -> Any:
        assert backward_func is not None
        grads = [bundle[at] if at in bundle else ops.zeros(spec) for at, spec in enumerate(specs)]
        return _call(backward_func, kept + grads, wanted)

    if backward_func is not None and mode().records and any(e is not None for e in edges):
        attach(new_node(py_func_grad, edges), results, [True] * len(results))
    for each, result in zip(outputs, results, strict=True):
        each.buffer, each.spec, each.node = result.buffer, result.spec, result.node
        if "name" in vars(each):
            result.name = each.name
    return out

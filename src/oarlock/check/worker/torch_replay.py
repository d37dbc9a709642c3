"""The torch calls that a table entry makes, replayed as a person would have written them.

The entry's own work (matching arguments, checking shapes, choosing a formula) is not torch's, so
it stays out of the time.
"""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from .adapter import Inexpressible

_QUERIES = frozenset({
    "__get__", "__len__", "dim", "element_size", "is_complex", "is_contiguous", "is_floating_point",
    "ndimension", "nelement", "numel", "promote_types", "result_type", "size", "storage_offset",
    "stride",
})  # fmt: skip
_WRITING = re.compile(r".*[^_]_|__setitem__|__i(add|sub|mul|div|truediv|pow|and|or|xor)__")
_CONSTANTS = ("tensor", "as_tensor", "scalar_tensor")


class _Step(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    result: Any  # held, so that no two tensors of a recording share an id

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "")

    @property
    def writes(self) -> bool:
        return _WRITING.fullmatch(self.name) is not None

    @property
    def operands(self) -> list[torch.Tensor]:
        return _tensors([self.args, list(self.kwargs.values())])


class _Recorder(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        self.steps: list[_Step] = []

    def __torch_function__(
        self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        self.steps.append(_Step(function, args, kwargs or {}, result))
        return result


def replay(entry: Callable[[], Any]) -> tuple[Callable[[], Any], int]:
    """A function that computes what `entry` does, and the number of torch calls in it."""
    with _Recorder() as recorder:
        result = entry()
    if not recorder.steps:  # it involves no tensor, as `broadcast_shapes` does not
        return entry, 1
    if any(step.name in ("numpy", "__array__") for step in recorder.steps):
        raise Inexpressible("the torch table computes this outside torch")
    steps = _work(recorder.steps, result)
    if len(steps) == 1 and steps[0].result is result:  # as cheap a call as Paddle's
        return functools.partial(steps[0].function, *steps[0].args, **steps[0].kwargs), 1
    return _Program().compile(steps, result), len(steps)


def _work(steps: Sequence[_Step], result: Any) -> list[_Step]:
    """The steps that do not merely ask about, rearrange or wrap the arguments."""
    returned = {id(tensor) for tensor in _tensors(result)}
    written = {id(each) for step in steps if step.writes for each in step.operands[:1]}
    computed: set[int] = set()
    kept: list[Any] = []
    for step in steps:
        operands, made = step.operands, _tensors(step.result)
        ids = {id(tensor) for tensor in made}
        if not made:
            is_idle = step.name in _QUERIES
        elif step.writes:
            is_idle = False
        elif any(step.result is operand for operand in operands):  # such as a cast to its own dtype
            is_idle = step is not steps[-1] or bool(kept)
        elif ids & (returned | written) or any(id(each) in computed for each in operands):
            is_idle = False
        else:
            is_idle = step.name in _CONSTANTS or _only_views(made, returned=_tensors(result))
        if not is_idle:
            kept.append(step)
            computed |= ids
    return kept


def _only_views(made: Sequence[torch.Tensor], returned: Sequence[torch.Tensor]) -> bool:
    """Whether all are views that stand in for arguments, such as a transposed weight.

    Where the result is a view of the same memory, making views is the work itself.
    """
    shown = {id(tensor._base) for tensor in returned}
    return all(tensor._base is not None and id(tensor._base) not in shown for tensor in made)


def _tensors(value: Any) -> list[torch.Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, torch.Tensor) else []


class _Program:
    """Straight-line Python. Its text holds only names: every value is bound as a global."""

    def __init__(self) -> None:
        self._globals: dict[str, Any] = {}
        self._expressions: dict[int, str] = {}

    def compile(self, steps: Sequence[_Step], result: Any) -> Callable[[], Any]:
        lines = ["def replayed():"]
        for at, step in enumerate(steps):
            arguments = [self._spell(each) for each in step.args]
            arguments += [f"{key}={self._spell(each)}" for key, each in step.kwargs.items()]
            lines.append(f"    t{at} = {self._spell(step.function)}({', '.join(arguments)})")
            self._name(step.result, f"t{at}")
        lines.append(f"    return {self._spell(result)}")
        exec("\n".join(lines), self._globals)
        replayed: Callable[[], Any] = self._globals["replayed"]
        return replayed

    def _name(self, value: Any, expression: str) -> None:
        if isinstance(value, torch.Tensor):
            self._expressions[id(value)] = expression
        elif isinstance(value, list | tuple):
            for at, item in enumerate(value):
                self._name(item, f"{expression}[{at}]")

    def _spell(self, value: Any) -> str:
        if id(value) in self._expressions:
            return self._expressions[id(value)]
        if any(id(tensor) in self._expressions for tensor in _tensors(value)):
            items = "".join(f"{self._spell(item)}, " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        name = f"g{len(self._globals)}"
        self._globals[name] = value
        return name

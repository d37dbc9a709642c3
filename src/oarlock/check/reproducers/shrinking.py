"""Smaller cases that might show the same fault: fewer arguments, fewer axes, shorter axes."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from oarlock.check.cases import Case, TensorSpec, leaves, map_leaves

MAX_ATTEMPTS = 60
_MAX_CANDIDATES = 200  # that are weighed in one round, however many tensors a call has
_MAX_SINGLED_OUT = 8


def weight(case: Case) -> tuple[int, int]:
    """Less is smaller. An axis of size 0 counts as 1, so that empty tensors shrink as well."""
    elements = 0
    for spec in case.tensors():
        elements += replace(spec, shape=tuple(max(size, 1) for size in spec.shape)).size
    return elements, len(case.line)


def shrink(
    case: Case,
    shows_fault: Callable[[Case], bool],
    has_time: Callable[[], bool],
    cautious: bool = False,
) -> Case:
    """Take the smallest candidate that still shows the fault, until none does or time is up.

    If `cautious`, only changes that are likely to keep a valid call valid are tried.
    """
    candidates = _cautious_candidates if cautious else _candidates
    tried: set[Case] = set()
    while True:
        found = itertools.islice(candidates(case), _MAX_CANDIDATES)
        weights = {each: weight(each) for each in found if each not in tried}
        limit = weight(case)
        for candidate in sorted(weights, key=weights.__getitem__):
            if weights[candidate] >= limit or len(tried) >= MAX_ATTEMPTS or not has_time():
                return case
            tried.add(candidate)
            if shows_fault(candidate):
                case = candidate
                break
        else:
            return case


def _candidates(case: Case) -> Iterator[Case]:
    yield from _fewer_arguments(case)
    specs = case.tensors()
    yield from _shorter(case, _sizes(case))
    rank = max((len(spec.shape) for spec in specs), default=0)
    for axis in range(rank):
        yield from _along(case, lambda _, spec: len(spec.shape) == rank, axis)
    for position, spec in enumerate(specs[:_MAX_SINGLED_OUT]):
        for axis in range(len(spec.shape)):
            yield from _along(case, _is_at(position), axis)
    for field in ("strides", "place", "values"):
        yield _without(case, field)


def _cautious_candidates(case: Case) -> Iterator[Case]:
    """A size at or next to an integer argument may follow from it, as rows do from classes."""
    given = [leaf for leaf in leaves((*case.args, *case.kwargs.values())) if type(leaf) is int]
    return _shorter(case, _sizes(case) - {each + step for each in given for step in (-1, 0, 1)})


def _sizes(case: Case) -> set[int]:
    return {size for spec in case.tensors() for size in spec.shape if size > 1}


def _shorter(case: Case, sizes: set[int]) -> Iterator[Case]:
    for most in (1, 2, 3):
        yield from _resized(case, {size: most for size in sizes if size > most})
    for size in sorted(sizes, reverse=True):
        for smaller in {1, 2, size // 8, size // 2, size - 1} - {0, size}:
            yield from _resized(case, {size: smaller})


def _fewer_arguments(case: Case) -> Iterator[Case]:
    yield Case(case.api, case.args)
    for name in case.kwargs:
        yield Case(case.api, case.args, {k: v for k, v in case.kwargs.items() if k != name})
    for count in range(max(len(case.args) - _MAX_SINGLED_OUT, 1), len(case.args)):
        yield Case(case.api, case.args[:count], case.kwargs)
    arguments: list[tuple[int | str, Any]] = [*enumerate(case.args), *case.kwargs.items()]
    for key, value in arguments:
        if isinstance(value, tuple) and any(isinstance(leaf, TensorSpec) for leaf in leaves(value)):
            half = len(value) // 2
            for items in filter(None, (value[:half], value[half:], value[1:], value[:-1])):
                yield _with(case, key, type(value)(items))


def _with(case: Case, key: int | str, value: Any) -> Case:
    if isinstance(key, str):
        return Case(case.api, case.args, {**case.kwargs, key: value})
    return Case(case.api, (*case.args[:key], value, *case.args[key + 1 :]), case.kwargs)


def _resized(case: Case, sizes: dict[int, int]) -> Iterator[Case]:
    """Equal sizes are often one dimension of the call, and so may be an integer argument."""
    tensors = case.map_tensors(
        lambda _, spec: _reshaped(spec, tuple(sizes.get(size, size) for size in spec.shape))
    )
    yield tensors

    def resize(leaf: Any) -> Any:
        return sizes.get(leaf, leaf) if type(leaf) is int else leaf

    kwargs = {name: map_leaves(value, resize) for name, value in tensors.kwargs.items()}
    yield Case(case.api, map_leaves(tensors.args, resize), kwargs)


def _along(case: Case, is_chosen: Callable[[int, TensorSpec], bool], axis: int) -> Iterator[Case]:
    """The chosen tensors without one axis, then with less of it."""

    def changed(sizes: Callable[[int], tuple[int, ...]]) -> Case:
        def change(position: int, spec: TensorSpec) -> TensorSpec:
            if not is_chosen(position, spec) or not spec.shape[axis]:
                return spec
            shape = (*spec.shape[:axis], *sizes(spec.shape[axis]), *spec.shape[axis + 1 :])
            return _reshaped(spec, shape or spec.shape)  # 0-D tensors have faults of their own

        return case.map_tensors(change)

    yield changed(lambda _: ())
    yield changed(lambda _: (1,))
    yield changed(lambda size: ((size + 1) // 2,))


def _is_at(wanted: int) -> Callable[[int, TensorSpec], bool]:
    return lambda position, _: position == wanted


def _without(case: Case, field: str) -> Case:
    nothing: dict[str, Any] = {field: None}
    return case.map_tensors(lambda _, spec: replace(spec, **nothing))


def _reshaped(spec: TensorSpec, shape: tuple[int, ...]) -> TensorSpec:
    """Strides still fit a shape of the same rank that has only become shorter."""
    strides = spec.strides if len(shape) == len(spec.shape) else None
    return replace(spec, shape=shape, strides=strides)

"""Finds the types of a call's results by making it eagerly, with stand-in sizes and values."""

import functools
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dim import Dim, Symbolic, substitute, symbol, symbols_of
from oarlock.core.dtype import DType, bool_, convert
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, set_needs_grad

Sizes: TypeAlias = Mapping[Symbolic, int]

_USUAL_SIZES = 4, 3, 2, 6, 8, 12, 5, 16, 32, 1
_STRETCH = 37
_MOST_ELEMENTS = 2**14  # in a stand-in, unless its constant sizes call for more
_PARTITIONS = 24  # trials in which a vector of counts adds up to one of the sizes
_FEWEST_WITNESSES = 3  # sets of values that must agree on a size before a graph relies on it

# Each gets a generator and a shape. Counts, axes, bounds and boxes are each valid in some of them.
_INTEGERS: list[Callable[[Any, Any], Any]] = [
    lambda draws, shape: np.ones(shape),
    lambda draws, shape: np.arange(math.prod(shape)).reshape(shape),
    lambda draws, shape: np.full(shape, 2),
    lambda draws, shape: np.zeros(shape),
    lambda draws, shape: draws.integers(1, 4, shape),
    lambda draws, shape: np.full(shape, -1),
    lambda draws, shape: np.full(shape, 3),
    lambda draws, shape: draws.integers(0, 6, shape),
    lambda draws, shape: np.full(shape, 4),
    lambda draws, shape: np.arange(1, math.prod(shape) + 1).reshape(shape),
    lambda draws, shape: draws.integers(5, 12, shape),
    lambda draws, shape: -np.arange(1, math.prod(shape) + 1).reshape(shape),
    *[lambda draws, shape: draws.integers(-2, 4, shape)] * 6,  # unlike in each tensor
]
_FLOATS: list[Callable[[Any, Any], Any]] = [
    lambda draws, shape: draws.uniform(0.1, 0.9, shape),
    lambda draws, shape: np.ones(shape),
    lambda draws, shape: np.broadcast_to(np.arange(shape[-1]) * 9.0 if shape else 9.0, shape),
    lambda draws, shape: draws.uniform(1, 40, shape),
    lambda draws, shape: np.zeros(shape),
    lambda draws, shape: draws.uniform(-2, 2, shape),
]


class Operand(NamedTuple):
    """A tensor argument, with its values, as Dims, if the trace knows them."""

    spec: Spec
    contents: Array | None


class Trial(NamedTuple):
    """A call that worked. `traits` is all of its outcome that may not vary."""

    sizes: Sizes
    specs: list[Spec]
    traits: Any


Runner: TypeAlias = Callable[[list[Any]], tuple[list[Spec], Any]]


class Prober:
    """`run` makes the call on tensors and integers in the places of `operands`."""

    def __init__(
        self, run: Runner, operands: Sequence[Operand | Symbolic], integers: Sequence[int]
    ) -> None:
        self._run, self._operands = run, operands
        dims = [size for each in operands for size in _dims_of(each)]
        self._open = [*dict.fromkeys(size for size in dims if isinstance(size, Symbolic))]
        self._totals = [*dict.fromkeys(dims)]
        self._symbols = sorted(symbols_of(dims), key=repr)
        self._numbers = {*integers, *[size for size in dims if isinstance(size, int)]}

    def results(self, hints: Sizes, reads_values: bool) -> tuple[list[Spec], Any] | None:
        """The results' types and the call's traits, or None if trials fail or disagree."""
        trials = self._trials(hints, reads_values)
        forms = [(each.traits, [(s.rank, s.dtype) for s in each.specs]) for each in trials]
        if not trials or any(form != forms[0] for form in forms):
            return None
        specs = []
        for at, spec in enumerate(trials[0].specs):
            seen = zip(*[each.specs[at].shape for each in trials], strict=True)
            shape = tuple([self._size(trials, sizes, reads_values) for sizes in seen])
            specs.append(spec.dense(shape).with_grad(any(t.specs[at].needs_grad for t in trials)))
        return specs, trials[0].traits

    def _trials(self, hints: Sizes, reads_values: bool) -> list[Trial]:
        """The first call that works, and those near it."""
        fills = range(len(_INTEGERS) if reads_values else len(_FLOATS))
        unknown = [x.spec for x in self._operands if isinstance(x, Operand) and x.contents is None]
        if any(spec.rank == 1 and not spec.dtype.is_inexact for spec in unknown):
            fills = range(len(_INTEGERS) + _PARTITIONS)
        for sizes, fill in itertools.product(self._starts(hints), fills):
            if (first := self._trial(sizes, fill)) is not None:
                others = [self._trial(each, fill) for each in _variations(sizes)]
                later = fills[fill + 1 :][: len(_INTEGERS) if reads_values else 3]
                others += [self._trial(sizes, each) for each in later]
                return [first, *filter(None, others)]
        return []

    def _starts(self, hints: Sizes) -> list[Sizes]:
        if not self._symbols:
            return [{}]
        named = sorted(number for number in self._numbers if number > 1)[-6:]
        # A size that equals no other cannot be taken for one.
        unusual = (size for size in itertools.count(3) if size not in self._numbers)
        distinct = dict(zip(self._symbols, unusual, strict=False))
        usual = sorted(_USUAL_SIZES, key=self._numbers.__contains__)
        equal = [dict.fromkeys(self._symbols, size) for size in dict.fromkeys([*usual, *named])]
        hinted = {each: hints.get(each) or size for each, size in distinct.items()}
        return [distinct, *([hinted] if hints else []), *equal]

    def _trial(self, sizes: Sizes, fill: int) -> Trial | None:
        draws = np.random.default_rng(fill)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                values = functools.partial(self._values, sizes, fill, draws)
                given = [_stand_in(each, sizes, values) for each in self._operands]
                return Trial(sizes, *self._run(given))
        except Exception:  # these stand-ins do not suit the call
            return None

    def _values(self, sizes: Sizes, fill: int, draws: Any, dtype: DType, shape: Any) -> Any:
        if dtype is bool_:
            return draws.random(shape) < (0.5, 1, 0)[fill % 3]
        if dtype.is_inexact:
            return _FLOATS[fill % len(_FLOATS)](draws, shape)
        if fill < len(_INTEGERS) or len(shape) != 1:
            return _INTEGERS[fill % len(_INTEGERS)](draws, shape)
        total = substitute(self._totals[fill // 3 % len(self._totals)], sizes)
        return draws.multinomial(total, np.full(shape, 1 / shape[0]))

    def _size(self, trials: list[Trial], seen: Sequence[Dim], reads_values: bool) -> Dim:
        """A constant or an argument's size if every trial had it, and otherwise a new symbol."""
        start = trials[0].sizes
        moved = [[each for each in start if trial.sizes[each] != start[each]] for trial in trials]
        if reads_values and moved.count([]) < _FEWEST_WITNESSES:
            return symbol()
        is_explored = all([each] in moved for each in start)  # none is tied to another
        if len(set(seen)) == 1:
            is_named = seen[0] in self._numbers and seen[0] > 1
            is_likely = is_explored and (seen[0] == 1 or (seen[0] > 1 and not reads_values))
            return seen[0] if is_named or is_likely else symbol()
        same = [
            size
            for size in self._open
            if all(substitute(size, t.sizes) == n for t, n in zip(trials, seen, strict=True))
        ]
        return same[0] if len(same) == 1 and is_explored else symbol()


def _dims_of(operand: Operand | Symbolic) -> list[Dim]:
    if isinstance(operand, Symbolic):
        return [operand]
    return [*operand.spec.shape, *([] if operand.contents is None else operand.contents.flat)]


def _variations(sizes: Sizes) -> Iterator[Sizes]:
    for each, size in sizes.items():
        yield from (
            {**sizes, each: other} for other in (size * _STRETCH, size * 2, 1) if other != size
        )
    if sizes:
        for scale, shift in (2, 0), (1, 1), (0, 1):
            yield {each: size * scale + shift for each, size in sizes.items()}


def _stand_in(operand: Operand | Symbolic, sizes: Sizes, fill: Callable[..., Any]) -> Tensor | Dim:
    if isinstance(operand, Symbolic):
        return substitute(operand, sizes)
    spec = operand.spec
    shape = cast(list[int], [substitute(size, sizes) for size in spec.shape])
    fixed = math.prod(size for size in spec.shape if isinstance(size, int))
    if math.prod(shape) > max(_MOST_ELEMENTS, fixed * 256):
        raise MemoryError
    if operand.contents is not None:
        values = np.reshape([substitute(size, sizes) for size in operand.contents.flat], shape)
    else:
        values = fill(spec.dtype, shape)
    made = from_host(convert(np.array(values, order="C"), spec.dtype), spec.device)
    set_needs_grad(made, spec.needs_grad)
    return ops.copy(made) if spec.needs_grad else made  # a leaf could not be written to

"""What rows are written in: calls of Paddle's ops, and the operands that those take."""

import re
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from typing import Any, NoReturn, Protocol, TypeAlias, TypeVar, cast

from oarlock import ops
from oarlock.core.dim import Dim, Shape
from oarlock.core.dtype import DType, float32, float64, int64
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Number, Tensor, number
from oarlock.core.tracing import Placeholder, tracer
from oarlock.formats.spelling.signatures import ANY_PLACE, CPU_PLACE, signature_of

Row: TypeAlias = Callable[..., Any]
Operand: TypeAlias = Tensor | list[Tensor] | None
Step: TypeAlias = Callable[..., Sequence[Tensor]]
_Row = TypeVar("_Row", bound=Row)

ROWS: dict[Any, Row] = {}
"""By the class of an op, by the name of a public function or a draw, or by a rule for sizes."""

_EXACT_INTEGERS = 2**53  # `full` holds its value as a float64
_KEEPING_DTYPE = ("condition", "shape", "index", "indices")


class NoSpellingError(Exception):
    """A call has no form in Paddle's ops."""


class Held(Placeholder):
    """The buffer of a tensor in a row."""

    fill: Number | None = None
    """The value of all its elements, if one is known."""

    unspread: Tensor | None = None
    """What it was broadcast from, if it was."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Speller(Protocol):
    is_for_file: bool
    """Whether Paddle will run the lines. Otherwise they are only shown."""

    predicts: bool
    """Whether the call that is being spelled must act as after `eval()`."""

    is_deferred: bool
    """Whether the graph has that call as one to make on the host, rather than as its ops."""

    known_sizes: MutableMapping[Dim, Tensor]
    """The 0-D tensors that hold open sizes."""

    wanted: Sequence[Spec]
    """The results of the call that is being spelled."""

    def is_used(self, result: int) -> bool:
        """Whether anything reads that result. A row may give None for one that is not read."""

    def line(
        self, name: str, operands: Sequence[Operand], results: Any, attributes: Mapping[str, Any]
    ) -> list[Any]:
        """Add one op. It gives a tensor for each Spec in `results`, and a list for each list."""

    def hold_sizes(self, tensors: Iterable[Tensor]) -> None:
        """Let their shapes be where open sizes are read from."""

    def loop(self, flag: Tensor, step: Step, carried: Sequence[Tensor]) -> list[Tensor]:
        """While `flag` holds, `flag, *carried = step(*carried)`."""


def speller() -> Speller:
    return cast(Speller, tracer())


def spells(*kinds: Any) -> Callable[[_Row], _Row]:
    """Enter a row for op classes or functions. A subclass does not inherit it."""

    def enter(row: _Row) -> _Row:
        ROWS.update(dict.fromkeys(kinds, row))
        return row

    return enter


def snake_name(op: type[Op]) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", op.__name__.lstrip("_")).lower()


def wanted(result: int = 0) -> Spec:
    return speller().wanted[result]


def refuse(reason: str) -> NoReturn:
    raise NoSpellingError(reason)


def pir(name: str, *operands: Operand, like: Spec | None = None, **attributes: Any) -> Tensor:
    """The one result of an op of Paddle's. By default it is like that of the row."""
    result: Tensor = pir_results(name, operands, [like or wanted()], **attributes)[0]
    return result


def pir_results(
    name: str, operands: Sequence[Operand], results: Sequence[Any], **attributes: Any
) -> list[Any]:
    """All results of an op. Where Paddle's CPU lacks a dtype, it works in a wider one."""
    signature = signature_of(name)
    attributes = signature.completed(attributes)
    assert (len(operands), len(results)) == (len(signature.operands), len(signature.results)), name
    pairs = list(zip(signature.operands, operands, strict=True))
    data = [x for key, x in pairs if key not in _KEEPING_DTYPE and x is not None] or operands
    lead = data[name == "embedding"] if data else None
    lead = lead[0] if isinstance(lead, list) else lead
    is_made = lead is None or "place" in attributes or name == "full_with_tensor"
    own = results[0].dtype if is_made else cast(Tensor, lead).spec.dtype
    wide = signature.runnable(own) if speller().is_for_file else own
    if wide is None:
        refuse(f"Paddle has no CPU kernel of `{name}` for {own.label}")
    if wide is own:
        return speller().line(name, operands, results, attributes)

    def widened(each: Any) -> Any:
        if isinstance(each, list):
            return [*map(widened, each)]
        if isinstance(each, Spec):
            return each.dense(dtype=wide) if each.dtype is own else each
        return ops.cast(each, wide) if each is not None and each.spec.dtype is own else each

    def narrowed(got: Any, spec: Any) -> Any:
        return [*map(narrowed, got, spec)] if isinstance(got, list) else ops.cast(got, spec.dtype)

    given = [x if key in _KEEPING_DTYPE else widened(x) for key, x in pairs]
    attributes = {key: wide if each is own else each for key, each in attributes.items()}
    return [*narrowed(speller().line(name, given, widened([*results]), attributes), results)]


def constant(x: Tensor) -> Any:
    """The Python number that an operand is, or None."""
    return None if isinstance(x.buffer, Held) else x.buffer.item()


def fill_of(x: Tensor) -> Any:
    return x.buffer.fill if isinstance(x.buffer, Held) else constant(x)


def optional(x: Tensor) -> Tensor | None:
    """A number stands in for a missing operand."""
    return None if x.spec.is_number else x


def filled(value: Number, dtype: DType, shape: Shape = (), place: str = ANY_PLACE) -> Tensor:
    if isinstance(value, complex) and dtype.is_complex:
        parts = [filled(part, dtype.real, shape) for part in (value.real, value.imag)]
        return pir("complex", *parts, like=Spec(shape, dtype))
    value, like = value.real, Spec(shape, dtype)
    if not dtype.is_inexact and _EXACT_INTEGERS < abs(value) < 2**64 and isinstance(value, int):
        one = pir("assign_value", like=Spec((), dtype), shape=[], dtype=dtype, values=[value])
        made = ops.broadcast_to(one, shape)
    elif like.is_symbolic:
        exact = float32 if dtype.itemsize <= 4 and dtype.is_inexact else float64
        made = pir("full_with_tensor", scalar(value, exact), sizes(shape), like=like, dtype=dtype)
    else:
        made = pir("full", like=like, shape=shape, value=value, dtype=dtype, place=place)
    made.buffer.fill = value
    return made


def scalar(value: Number, dtype: DType = float32) -> Tensor:
    """A number in the form that Paddle takes a factor, a bound or an axis in."""
    return filled(value, dtype, (1,), CPU_PLACE)


def typed(x: Tensor | Number, dtype: DType) -> Tensor:
    """Paddle has no numbers and promotes nothing: an operand is a tensor of the op's dtype."""
    x = x if isinstance(x, Tensor) else number(x)
    if (value := constant(x)) is not None:
        return filled(value, dtype)
    return x if x.spec.dtype is dtype else ops.copy(x, dtype)


def sizes(values: Sequence[Dim | Tensor]) -> Tensor:
    """Integers as one operand."""
    like = Spec((len(values),), int64)
    if all(isinstance(each, int) for each in values):
        return pir("full_int_array", like=like, value=[*values], dtype=int64, place=CPU_PLACE)
    parts = [ops.reshape(x, ()) if isinstance(x, Tensor) else ops.size_of(x) for x in values]
    return pir("stack", [typed(each, int64) for each in parts], like=like)


def counting(count: Dim, axis: int = 0, rank: int = 1) -> Tensor:
    """0, 1, 2... along one of `rank` axes."""
    return ops.numbering(tuple([count if at == axis else 1 for at in range(rank)]))


def repeat(count: Dim, step: Step, carried: Sequence[Tensor]) -> list[Tensor]:
    """`carried = step(turn, *carried)`, `count` times."""

    def counted(turn: Tensor, *values: Tensor) -> list[Tensor]:
        return [turn + 1 < ops.size_of(count), turn + 1, *step(turn, *values)]

    first = filled(0, int64)
    return speller().loop(first < ops.size_of(count), counted, [first, *carried])[1:]

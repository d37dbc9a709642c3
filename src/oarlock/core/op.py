"""What an op is: a class whose fields are its attributes and whose methods are its rules."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias, dataclass_transform

from oarlock.core.dim import Dim
from oarlock.core.dtype import ALL, DType
from oarlock.core.errors import blame
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor

Grads: TypeAlias = Sequence[Tensor | None]


class Call(NamedTuple):
    """What a gradient rule knows about the forward call without saving any value."""

    specs: tuple[Spec, ...]
    needs: tuple[bool, ...]


@dataclass_transform(frozen_default=True)
class Op:
    """The base of all ops. Instances are immutable and compare by value.

    The rules take one argument for each operand; `docs/adding-an-op.md` describes them.
    """

    fields: ClassVar[tuple[str, ...]] = ()

    dtypes: ClassVar[tuple[DType, ...]] = ALL
    """The dtypes that the first operand may have."""

    outputs: ClassVar[tuple[str, ...]] = ("out",)
    """The results' names, by which `vjp` asks for them."""

    differentiable: ClassVar[int] = 1
    """How many of the leading results carry a gradient."""

    constants: ClassVar[tuple[int, ...]] = ()
    """The positions of operands that get no gradient, although they are floats."""

    updates: ClassVar[Mapping[int, int]] = {}
    """Results that are stored into an operand, as positions: {result: operand}."""

    finite_only: ClassVar[bool] = False
    """Whether NaN or infinity in the first operand is a ValueError."""

    has_effect: ClassVar[bool] = False
    """Whether a graph must run it, in its turn, even if nothing uses its results."""

    def __init_subclass__(cls) -> None:
        annotations = cls.__annotations__
        cls.fields += tuple(name for name in annotations if not hasattr(cls, name))

    def __init__(self, *values: Any, **named: Any) -> None:
        values += tuple(named[name] for name in self.fields[len(values) :])
        vars(self).update(zip(self.fields, values, strict=True), attributes=values)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), vars(self)["attributes"]))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.fields)
        return f"{type(self).__name__}({listed})"

    def signature(self, *specs: Spec) -> tuple[Any, ...]:
        """The key of this op's plan for operands of `specs`."""
        return type(self), *specs, *vars(self)["attributes"]

    @classmethod
    def has(cls, rule: str) -> bool:
        return getattr(cls, rule) is not getattr(Op, rule)

    def results(self, *specs: Spec) -> tuple[Spec, ...]:
        """Check a call and infer its results."""
        if specs and specs[0].dtype not in self.dtypes and not specs[0].is_number:
            self.refuse(specs[0].dtype)
        inferred = self.infer(*specs)
        return inferred if isinstance(inferred, tuple) else (inferred,)

    def evaluate(self, specs: Sequence[Spec], arrays: Sequence[Array]) -> Any:
        """Call `reference`. A family that promotes its operands does so here."""
        return self.reference(*arrays)

    def refuse(self, dtype: DType) -> None:
        wanted = ", ".join(each.label for each in self.dtypes)
        raise RuntimeError(blame(f"the dtype must be one of {wanted}, but got {dtype.label}"))

    def infer(self, *args: Any, **kwargs: Any) -> Spec | tuple[Spec, ...]:
        """Check the operands' Specs and give those of the results. Sizes may be symbolic."""
        raise NotImplementedError

    def reference(self, *args: Any, **kwargs: Any) -> Any:
        """Compute in NumPy. Narrow floats arrive as float32, and results are cast to fit."""
        raise NotImplementedError

    def loop(self, *args: Any, **kwargs: Any) -> Any:
        """Give the first result's element at the axes `at`, in the loop IR."""
        raise NotImplementedError

    def span(self) -> tuple[int, ...] | None:
        """The axes that `loop` folds, if it reads operands only at `at`. Such ops can be fused."""
        return None

    def vjp(self, *args: Any, **kwargs: Any) -> Grads:
        """Give the operands' gradients, from `grad`, a `Call` and the values it names."""
        raise NotImplementedError

    def expand(self, *args: Any, **kwargs: Any) -> Any:
        """Compute in other ops, which stands in for a missing `reference`, `loop` or `vjp`."""
        raise NotImplementedError

    def admissible(self, *operands: Tensor) -> Sequence[Tensor]:
        """The nearest operands among which `vjp` holds, such as symmetric ones: for the suite."""
        return operands

    def invariants(self, *results: Tensor) -> Sequence[Tensor]:
        """What is unique in results that have a free sign or phase: for the suite."""
        return results

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        """Calls for the generic test suite, aimed at this op's weak spots."""
        raise NotImplementedError


class View(Op):
    """An op whose result shares its operand's memory. Its `reference` must do so too."""

    def can_view(self, x: Spec) -> bool:
        """Whether the operand's strides allow the view. Row-major ones always do."""
        return True

    def offset(self, x: Spec) -> Dim:
        """How many elements after the operand's first element the result starts."""
        return 0

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        """What `x` would be, as a new tensor, once `value` is written through the view."""
        raise NotImplementedError

"""Tensors that stand for the values of a program."""

from typing import TYPE_CHECKING, Any

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.core.tracing import Placeholder
from oarlock.ir import program as ir
from oarlock.ir.printing import type_of
from oarlock.ir.tracer import untraced
from oarlock.paddle._execution import building
from oarlock.paddle._public import public
from oarlock.paddle.framework import names
from oarlock.paddle.framework.parameter import Parameter
from oarlock.paddle.static import scopes

if TYPE_CHECKING:
    from oarlock.paddle.static.operations import Block, Operation, OpOperand
    from oarlock.paddle.static.program import Program

__all__ = ["Variable"]


class _InAnyGraph(type):
    def __instancecheck__(cls, x: object) -> bool:
        if cls is not Value:
            return super().__instancecheck__(x)
        # In static mode, even `to_tensor` gives one of Paddle's values.
        return isinstance(x, Tensor) and (isinstance(x.buffer, Placeholder) or bool(building()))


@public("paddle.pir")
class Value(Tensor, metaclass=_InAnyGraph):
    """A tensor of a program. It has a shape and a dtype, and values only in a run."""

    __slots__ = ()

    _program: "Program"

    @property
    def _value(self) -> ir.Value:
        if type(self.buffer) is Placeholder and self.persistable:
            return self._program.trace.capture_of(self).value
        return self._program.trace.fetched(self)

    @property
    def block(self) -> "Block":
        """The global block of its program."""
        return self._program.global_block()

    @property
    def id(self) -> int:
        """A number that only this value has."""
        return id(self._cell_value())

    def _cell_value(self) -> ir.Value:
        value: ir.Value = getattr(self.buffer, "value", None) or self._value
        return value

    @property
    def size(self) -> Tensor:
        """The number of elements, as a 0-D value."""
        return ops.stored(ops.size_of(self.spec.size), int64)

    @property
    def is_parameter(self) -> bool:
        """Whether it is a parameter."""
        return isinstance(self, Parameter)

    @property
    def has_name(self) -> bool:
        """Whether it has been given a name, or asked for one."""
        return "name" in vars(self)

    def is_same(self, other: "Value") -> bool:
        """Whether both stand for one value."""
        return self.id == other.id

    def type(self, *dtype: Any, **options: Any) -> Any:
        """Its type as programs print it."""
        return type_of(self._cell_value())

    def get_defining_op(self) -> "Operation | None":
        """The operation that gives it, or None for the argument of a block."""
        return self._program.listing().producers.get(self._cell_value())

    def all_used_ops(self) -> list["Operation"]:
        """The operations that read it, once for each operand that it is."""
        return [use.owner() for use in self._uses()]

    def _uses(self) -> list["OpOperand"]:
        return self._program.listing().uses.get(self._cell_value(), [])

    def first_use(self) -> "OpOperand | None":
        """As in Paddle, the use that was added last."""
        return next(reversed(self._uses()), None)

    def use_empty(self) -> bool:
        """Whether nothing reads it."""
        return not self._uses()

    def has_one_use(self) -> bool:
        """Whether it is read exactly once."""
        return len(self._uses()) == 1

    def get_value(self, scope: scopes.Scope | None = None) -> Tensor:
        """A copy of what a scope holds for this variable."""
        with untraced():
            return ops.copy(detached(scopes.memory_of(self, scopes.scope_or_global(scope))))

    def set_value(self, value: Any, scope: scopes.Scope | None = None) -> None:
        """Replace what a scope holds for this variable. Of another value, assign it."""
        if not self.persistable:
            return Tensor.set_value(self, value)
        chosen = scopes.scope_or_global(scope)
        scopes.memory_of(self, chosen)  # or the startup program would undo it
        return scopes.assign(self, scopes.require_fit(self, value), chosen)

    def __repr__(self) -> str:
        made, value = self.get_defining_op(), self._cell_value()
        source = "block_arg"
        if made is not None:
            source = f"define_op_name={made.name()}, index={made.listed.results.index(value)}"
        return f"Value({source}, dtype={type_of(value)}, stop_gradient={self.stop_gradient})"

    __str__ = __repr__

    def __format__(self, format_spec: str) -> str:
        if format_spec:
            raise TypeError(blame(f"a program's value takes no format, but got {format_spec!r}"))
        return repr(self)


Variable = Value


class DeclaredParameter(Value, Parameter):
    """A parameter that was made in static mode. A scope holds its values."""

    __slots__ = ()

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        name = self.name + names.generate("_deepcopy")
        twin = (building() or self._program).declare(name, lambda: ops.copy(self), self)
        assert isinstance(twin, Parameter)
        return twin

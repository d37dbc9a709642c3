"""Groups elementwise ops and reductions into single kernels, from the last op to the first."""

import dataclasses
from collections.abc import Mapping

from oarlock.backends.api import backend
from oarlock.compiler.fused import Fused, Step
from oarlock.core.dim import Shape
from oarlock.core.op import Op
from oarlock.ir.program import Block, Operation, Value, free_values
from oarlock.ops.convolution import Conv
from oarlock.ops.copies import Cast, Full
from oarlock.ops.pointwise import Pointwise
from oarlock.ops.reductions import Reduction
from oarlock.ops.views import BroadcastTo

_MOST_OPS = 24
_MOST_OPERANDS = 48
_FREE = (BroadcastTo, Cast, Full)  # cheap enough to repeat for every element that they reach


@dataclasses.dataclass(eq=False)
class _Group:
    """Ops that run together, where the last of them stood."""

    position: int
    domain: Shape
    folded: tuple[int, ...]
    """The axes of the domain that its reductions run over, or that some values lack."""
    members: list[Operation]
    results: list[Value]

    def admit(self, operation: Operation, is_result: bool) -> bool:
        """Take in an earlier op, unless that would repeat work or scatter the reads."""
        shape, own = operation.results[0].spec.shape, _domain(operation)
        reads = sum(len(each.operands) for each in (*self.members, operation))
        if len(self.members) == _MOST_OPS or reads > _MOST_OPERANDS:
            return False
        domain, folded = self.domain, _folded(operation)
        if not folded and shape != domain:
            if isinstance(operation.op, _FREE) and not is_result:
                return self._take(operation, is_result, domain, self.folded)
            folded = _missing_axes(shape, domain)
            fits = folded == self.folded != () or (not self.folded and _is_row(folded, domain))
        elif not folded:
            folded = self.folded
            fits = not (is_result and folded) or _is_row(folded, domain)
        elif own == domain:
            fits = _is_row(folded, domain) and self.folded in ((), folded)
        else:  # the group so far only finishes this reduction's result
            fits, domain = shape == domain and not self.folded, own
        return fits and self._take(operation, is_result, domain, folded)

    def _take(
        self, operation: Operation, is_result: bool, domain: Shape, folded: tuple[int, ...]
    ) -> bool:
        self.domain, self.folded = domain, folded
        self.members.insert(0, operation)
        self.results += operation.results if is_result else ()
        return True

    def operation(self) -> Operation:
        if len(self.members) == 1:
            return self.members[0]
        operands = free_values(self.members)
        values = [*operands, *[member.results[0] for member in self.members]]
        steps = [Step(each.op, tuple(map(values.index, each.operands))) for each in self.members]
        op = Fused(tuple(steps), tuple(map(values.index, self.results)))
        return self.members[-1].but(op=op, operands=tuple(operands), results=tuple(self.results))


def fuse(block: Block) -> Block:
    uses = block.uses()
    epilogues = _after_convolutions(block, uses)
    groups: dict[Operation, _Group] = {}
    open_groups: set[_Group] = set()
    for position, operation in reversed(list(enumerate(block.operations))):
        is_fusable = _is_fusable(operation)
        users = uses[operation.results[0]] if is_fusable else []
        # Joining its first user keeps it ahead of all the others.
        first = min((groups[u] for u in users if u), key=lambda g: g.position, default=None)
        is_result = any(user is None or groups[user] is not first for user in users)
        is_view = isinstance(operation.op, BroadcastTo)
        if (
            first in open_groups
            and not (is_view and is_result)
            and not (operation in epilogues and first.folded)
            and first.admit(operation, is_result)
        ):
            groups[operation] = first
            continue
        group = groups[operation] = _Group(position, (), (), [operation], [*operation.results])
        if is_fusable and not is_view:
            group.domain, group.folded = _domain(operation), _folded(operation)
            open_groups.add(group)
    ordered = sorted(set(groups.values()), key=lambda group: group.position)
    return block.running(group.operation() for group in ordered)


def _after_convolutions(
    block: Block, uses: Mapping[Value, list[Operation | None]]
) -> set[Operation]:
    """Elementwise ops that can run inside a convolution, unless a group that reduces takes them."""
    values: set[Value] = set()
    found: set[Operation] = set()
    for operation in block.operations:
        op = operation.op
        if isinstance(op, Pointwise) and not values.isdisjoint(operation.operands):
            found.add(operation)
        if operation in found or isinstance(op, Conv):
            users = uses[operation.results[0]]
            if all(user and isinstance(user.op, Pointwise) for user in users):
                values.update(operation.results)
    return found


def _is_fusable(operation: Operation) -> bool:
    op, specs = operation.op, [value.spec for value in (*operation.operands, *operation.results)]
    if len(operation.results) != 1 or not backend(specs[-1].device).supports(specs):
        return False
    if isinstance(op, Reduction):
        # One over axes of size 1 would be taken for an elementwise op.
        return op.keepdim and type(op).loop is Reduction.loop and bool(_folded(operation))
    if op.span():
        return op.has("loop") and bool(_folded(operation))
    return isinstance(op, BroadcastTo) or op.span() is not None


def _domain(operation: Operation) -> Shape:
    is_reduction = isinstance(operation.op, Reduction)
    return (operation.operands if is_reduction else operation.results)[0].spec.shape


def _folded(operation: Operation) -> tuple[int, ...]:
    domain = _domain(operation)
    return tuple([axis for axis in sorted(_span(operation.op)) if domain[axis] != 1])


def _span(op: Op) -> tuple[int, ...]:
    return op.axes if isinstance(op, Reduction) else op.span() or ()


def _missing_axes(shape: Shape, domain: Shape) -> tuple[int, ...]:
    padded = (1,) * (len(domain) - len(shape)) + shape
    pairs = list(zip(padded, domain, strict=True))
    if any(size != 1 and size != whole for size, whole in pairs):
        return ()
    return tuple([axis for axis, (size, whole) in enumerate(pairs) if size != whole])


def _is_row(axes: tuple[int, ...], domain: Shape) -> bool:
    """Whether `axes` are the last ones but not all, so that a row stays in the cache."""
    present = [axis for axis, size in enumerate(domain) if size != 1]
    return 0 < len(axes) < len(present) and list(axes) == present[-len(axes) :]

"""Checks that a block is well formed, as every pass must leave it."""

from collections.abc import Sequence

from oarlock.core.dim import shapes_may_equal
from oarlock.ir.program import Block, Operation, Value
from oarlock.ir.structural import Backward, If, Structural, While


class MalformedGraphError(ValueError):
    pass


def verify(block: Block) -> None:
    defined: set[Value] = set()

    def define(values: Sequence[Value], where: object) -> None:
        if not defined.isdisjoint(values) or len(set(values)) < len(values):
            raise MalformedGraphError(f"{where} defines a value twice")
        defined.update(values)

    define(block.inputs, "the block")
    for operation in block.operations:
        if not defined.issuperset(operation.operands):
            raise MalformedGraphError(f"{operation.op} uses a value before it is defined")
        _verify_types(operation)
        for region in operation.regions:
            verify(region)
        define(operation.results, operation.op)
    if not defined.issuperset(block.outputs):
        raise MalformedGraphError("the block gives a value that it does not define")


def _verify_types(operation: Operation) -> None:
    op, operands, results = operation.op, operation.operands, operation.results
    match op:
        case If():
            for branch in op.branches:
                _require_alike(op, branch.inputs, operands[1:])
                _require_alike(op, branch.results, results[:-1])
        case While():
            _require_alike(op, op.body.inputs, operands[1:])
            _require_alike(op, op.body.results[1:], results[:-1])
        case Backward():
            for gradient, reads in zip(op.gradients, op.reads, strict=True):
                _require_alike(op, gradient.inputs, [*operands[1:], *reads])
                _require_alike(op, gradient.results, results)
        case Structural():
            pass
        case _:
            inferred = op.results(*[operand.spec for operand in operands])
            _require_alike(op, [Value(spec) for spec in inferred], results)


def _require_alike(op: object, found: Sequence[Value], wanted: Sequence[Value]) -> None:
    if len(found) != len(wanted) or not all(
        a.spec.dtype is b.spec.dtype and shapes_may_equal(a.spec.shape, b.spec.shape)
        for a, b in zip(found, wanted, strict=True)
    ):
        got, expected = ([value.spec for value in each] for each in (found, wanted))
        raise MalformedGraphError(f"{type(op).__name__} has {got} where it needs {expected}")

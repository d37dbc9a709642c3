"""Matrix products."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import may_equal, product
from oarlock.core.dtype import NUMBERS
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Axis, Expr, Operand
from oarlock.ops.reductions import precise
from oarlock.ops.rules import broadcast_shapes, require_broadcast_to, require_dtype, require_rank

__all__ = ["linear", "matmul"]

_Item = TypeVar("_Item")


def oriented(values: tuple[_Item, ...], transposed: bool) -> tuple[_Item, ...]:
    """A shape, strides or a position, with its last two entries swapped if `transposed`."""
    return (*values[:-2], values[-1], values[-2]) if transposed else values


class Matmul(Op):
    """Products of matrices, over leading axes that broadcast, plus an optional bias row."""

    transpose_x: bool
    transpose_y: bool

    dtypes = NUMBERS

    def infer(self, x: Spec, y: Spec, bias: Spec | None = None) -> Spec:
        require_rank(x, 2, "x")
        require_rank(y, 2, "y")
        require_dtype(y, x.dtype, "y")
        *x_batch, rows, depth = oriented(x.shape, self.transpose_x)
        *y_batch, y_depth, columns = oriented(y.shape, self.transpose_y)
        if not may_equal(depth, y_depth):
            got = f"{depth} and {y_depth}, of shapes {list(x.shape)} and {list(y.shape)}"
            raise ValueError(blame(f"the contracted sizes must be equal, but got {got}"))
        if bias is not None:
            require_broadcast_to(bias, (columns,), "bias")
            require_dtype(bias, x.dtype, "bias")
        return x.dense((*broadcast_shapes(tuple(x_batch), tuple(y_batch)), rows, columns))

    def reference(self, x: Array, y: Array, bias: Array | int = 0) -> Array:
        left, right = precise(x), precise(y)
        product = (left.mT if self.transpose_x else left) @ (
            right.mT if self.transpose_y else right
        )
        return np.asarray(product + bias)

    def loop(self, at: Axes, x: Operand, y: Operand, bias: Operand | None = None) -> Expr:
        *batch, row, column = at
        depth = Axis(oriented(x.shape, self.transpose_x)[-1])
        left = x[oriented((*batch, row, depth), self.transpose_x)].widened()
        right = y[oriented((*batch, depth, column), self.transpose_y)].widened()
        total = loops.reduce_sum(left * right, depth)
        return total if bias is None else total + bias[at].widened()

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        flip_x, flip_y = self.transpose_x, self.transpose_y
        for_x = for_y = None
        if call.needs[0]:
            for_x = matmul(y, grad, flip_y, True) if flip_x else matmul(grad, y, False, not flip_y)
        if call.needs[1]:
            upstream = grad
            if y.spec.rank == 2 < x.spec.rank and not flip_x:
                # One tall product instead of a product for each batch and their sum.
                x, upstream = _as_matrix(x), _as_matrix(grad)
            for_y = matmul(upstream, x, True, flip_x) if flip_y else matmul(x, upstream, not flip_x)
        return for_x, for_y, grad

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 7, 5), draw(5, 19), draw(19), transpose_x=False, transpose_y=False)
        yield Sample(draw(2, 1, 4, 7), draw(3, 4, 5), transpose_x=True, transpose_y=False)
        yield Sample(draw(2, 3, 17), draw(4, 17), transpose_x=False, transpose_y=True)
        yield Sample(draw(3, 2), draw(2, 4, 3), transpose_x=True, transpose_y=True)


def _as_matrix(x: Tensor) -> Tensor:
    return ops.reshape(x, (product(x.spec.shape[:-1]), x.spec.shape[-1]))


def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Tensor:
    """As in NumPy, a vector is one row on the left and one column on the right."""
    if x.spec.rank == 1 and y.spec.rank:
        row = matmul(ops.reshape(x, (1, *x.spec.shape)), y, False, transpose_y)
        shape = row.spec.shape
        return ops.reshape(row, shape[:-2] + shape[-1:] if y.spec.rank > 1 else ())
    if y.spec.rank == 1:
        column = matmul(x, ops.reshape(y, (*y.spec.shape, 1)), transpose_x)
        return ops.reshape(column, column.spec.shape[:-1])
    return mode()[Matmul, x.spec, y.spec, transpose_x, transpose_y](x, y)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, transposed: bool = False) -> Tensor:
    if bias is None:
        return matmul(x, weight, False, transposed)
    if (
        x.spec.rank < 2
        or weight.spec.rank < 2
        or bias.spec.rank > 1
        or weight.spec.shape[-2 if transposed else -1] == 1 != bias.spec.size  # the bias widens it
    ):
        return matmul(x, weight, False, transposed) + bias
    return mode()[Matmul, x.spec, weight.spec, bias.spec, False, transposed](x, weight, bias)

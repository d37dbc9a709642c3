"""Turning integer ids into vectors."""

import math

from oarlock import ops
from oarlock.core.dtype import float32, int32, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["embedding", "one_hot"]


def _as_rows(x: Tensor, error: type[Exception]) -> Tensor:
    """Ids with a last axis of size 1, which makes each an index of one row."""
    spec = args.tensor(x, "x").spec
    if spec.dtype is not int64 and spec.dtype is not int32:
        raise error(blame(f"`x` must be int32 or int64, but got {spec.dtype.label}"))
    return ops.reshape(x, (*spec.shape, 1))


@public("paddle.nn.functional", aliases={"input": "x"})
def one_hot(x: Tensor, num_classes: int | Tensor = -1, name: str | None = None) -> Tensor:
    """A new last axis, 1 at each id and 0 elsewhere. By default the largest id ends it."""
    ids, count = _as_rows(x, RuntimeError), args.integer(num_classes, "num_classes")
    if count == -1:
        count = args.integer(ops.reduce_max(ids, tuple(range(ids.spec.rank))), "x") + 1
    checks.at_least(count, "num_classes", 0 if 0 in x.spec.shape else 1)
    zeros = ops.full((*x.spec.shape, count), 0, float32)
    return ops.put_along(zeros, ids, ops.full(ids.spec.shape, 1, float32), x.spec.rank)


def padding_row(padding_idx: int, rows: int) -> int:
    row = args.integer(padding_idx, "padding_idx")
    if not -rows <= row < rows:
        raise ValueError(blame(f"`padding_idx` must lie in [{-rows}, {rows}), but got {row}"))
    return row % rows


@public("paddle.nn.functional", aliases={"input": "x"})
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """The rows of `weight` that `x` names, with zeros for `padding_idx`.

    `max_norm` first shrinks the longer of those rows in place. `sparse` is a hint that changes
    nothing: the gradient is always dense.
    """
    ids = _as_rows(x, NotImplementedError)
    table = args.tensor(weight, "weight").spec
    if table.rank != 2:
        raise ValueError(blame(f"`weight` must have 2 axes, but got shape {list(table.shape)}"))
    if table.shape[1] == 0:  # an empty result reads no id
        outside = ops.logical_or(ids < 0, ids >= ops.size_of(table.shape[0]))
        ops.refuse_any(outside, f"the values of `x` must lie in [0, {table.shape[0]})")
    if max_norm and table.size:
        _limit_norms(
            weight, ids, checks.real(max_norm, "max_norm"), checks.real(norm_type, "norm_type")
        )
    rows = ops.gather_nd(weight, ids, wraps=False)
    if scale_grad_by_freq and rows.spec.needs_grad:
        zeros, one = (ops.full(*each, int64) for each in [((table.shape[0], 1), 0), ((), 1)])
        uses = ops.gather_nd(ops.scatter_nd(zeros, ids, one, adds=True), ids)
        # The difference is 0, so only the gradient is divided.
        nothing = ops.where(ops.isfinite(rows), rows - detached(rows), 0)
        rows = detached(rows) + nothing / ops.cast(uses, table.dtype)
    if padding_idx is None:
        return rows
    return ops.where(ops.equal(ids, padding_row(padding_idx, weight.shape[0])), False, rows)


def _limit_norms(weight: Tensor, ids: Tensor, limit: float, order: float) -> None:
    with using(mode().recording(False)):
        rows = ops.gather_nd(weight, ids, wraps=False)
        last = (rows.spec.rank - 1,)
        if order == math.inf:
            norms = ops.reduce_max(ops.absolute(rows), last, True)
        else:
            powers = ops.reduce_sum(ops.power(ops.absolute(rows), order), last, True)
            norms = ops.power(powers, 1 / order)
        shrunk = ops.where(norms > limit, rows * (limit / (norms + 1e-7)), rows)
        ops.write(weight, ops.scatter_nd(weight, ids, shrunk, adds=False))

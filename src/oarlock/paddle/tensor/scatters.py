"""Copies with new values at positions held in a tensor. Every position is checked."""

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import known_less, minimum, product
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.tensor import Number, Tensor
from oarlock.ops.gathers import GatherNd
from oarlock.ops.rules import (
    broadcast_shapes,
    replaced,
    require_indices,
    require_rank,
    require_shape,
)
from oarlock.paddle import _args as args
from oarlock.paddle._args import REQUIRED, IntsLike
from oarlock.paddle._public import INPUT, INPUT_DIM, Respell, public, stored
from oarlock.paddle.tensor.gathers import as_vector
from oarlock.paddle.tensor.indexing import positions_of, scattered
from oarlock.paddle.tensor.puts import put_along_axis

__all__ = [
    "index_add", "index_add_", "index_fill", "index_fill_", "index_put", "index_put_",
    "masked_scatter", "masked_scatter_", "scatter", "scatter_", "scatter_nd", "scatter_nd_add",
]  # fmt: skip


def _torch_order(*names: str) -> Respell:
    """Paddle also takes torch's order, in which the axis comes second and `names` follow `x`."""

    def respell(given: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        if not 2 <= len(given) <= len(names) + 1 or not isinstance(given[1], int):
            return given
        keywords.update(zip(names, given[1:], strict=False))
        return given[:1]

    return respell


@public(
    method=True, twin=True, aliases=INPUT, respell=_torch_order("dim", "index", "src", "reduce")
)
def scatter(
    x: Tensor,
    index: Tensor,
    updates: Tensor = REQUIRED,
    overwrite: bool = True,
    name: str | None = None,
    out: Tensor | None = None,
    *,
    dim: int | None = None,
    src: Tensor | Number | None = None,
    reduce: str | None = None,
    value: Number | None = None,
) -> Tensor:
    """`x` with the rows at `index` replaced by the last, or else the sum, of their `updates`.

    With `dim`, single elements are replaced by `src` or `value`, as in torch.
    """
    if dim is None and src is None and reduce is None and value is None:
        return stored(out, _with_rows(x, as_vector(index), updates, overwrite))
    if dim is None or updates is not REQUIRED or (src is None) == (value is None):
        raise TypeError(blame("give `updates`, or else `dim` and one of `src` and `value`"))
    source: Any = value if src is None else src
    return stored(out, put_along_axis(x, index, source, dim, reduce or "assign", broadcast=False))


def _with_rows(x: Tensor, index: Tensor, updates: Tensor, overwrite: bool) -> Tensor:
    require_rank(args.tensor(x, "x").spec, 1, "x")
    given, count = args.tensor(updates, "updates").spec, index.spec.size
    if args.is_empty(count) or (args.is_empty(x.spec.size) and args.is_empty(given.size)):
        return ops.copy(x)
    if index.spec.rank and given.rank and given.shape[0] != count:  # Paddle passes over spare rows
        updates = ops.narrow(updates, 0, 0, minimum(count, given.shape[0]))
    if index.spec.rank or given.rank != x.spec.rank:
        require_shape(updates.spec, (*index.spec.shape, *x.spec.shape[1:]), "updates")
    rows = ops.reshape(index, (count, 1))
    if not overwrite:
        x = ops.scatter_nd(x, rows, ops.zeros(x.spec.dense(())), adds=False)
    return ops.scatter_nd(x, rows, updates, adds=not overwrite)


@public(method=True)
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`x` with `updates` added to the slices that the rows of `index` address."""
    spec, given = args.tensor(x, "x").spec, args.tensor(updates, "updates").spec
    if given.dtype is not spec.dtype:
        raise TypeError(blame(f"`updates` must be {spec.dtype.label}, but got {given}"))
    require_shape(
        given, GatherNd(True).picked_shape(spec, args.tensor(index, "index").spec), "updates"
    )
    return ops.scatter_nd(x, index, updates, adds=True)


@public(method=True)
def scatter_nd(index: Tensor, updates: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """Zeros of `shape`, with `updates` added to the slices that the rows of `index` address."""
    spec = args.tensor(updates, "updates").spec.dense(args.integers(shape, "shape"))
    return scatter_nd_add(ops.zeros(spec), index, updates)


@public(
    method=True,
    twin=True,
    out=True,
    aliases=INPUT_DIM | {"source": "value"},
    respell=_torch_order("axis", "index", "value"),
)
def index_add(
    x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float = 1, name: str | None = None
) -> Tensor:
    """`x` with `alpha` times the slices of `value` added at `index` along `axis`."""
    along, places = args.axis_of(x, axis, error=IndexError), args.tensor(index, "index").spec
    require_shape(places, (places.size,), "index")
    require_indices(places, "index")
    require_shape(
        args.tensor(value, "value").spec, replaced(x.spec.shape, along, places.size), "value"
    )
    factor = args.number(alpha, "alpha")
    return scattered(x, {along: index}, value if factor == 1 else value * factor, adds=True)


@public(method=True, twin=True)
def index_fill(
    x: Tensor, index: Tensor, axis: int, value: Number | Tensor, name: str | None = None
) -> Tensor:
    """`x` with `value` all over its slices at `index` along `axis`."""
    along = args.axis_of(x, axis)
    require_indices(args.tensor(index, "index").spec, "index")
    if not isinstance(value, Tensor):
        value = ops.full((), args.number(value, "value"), x.spec.dtype, x.spec.device)
    require_shape(value.spec, (), "value")
    return scattered(x, {along: index}, value, adds=False)


@public(method=True, twin=True, aliases={"input": "x", "values": "value"})
def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Tensor,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    """`x` with `value` put at, or added to, the elements that `x[indices]` would give."""
    sizes = args.sizes_of(args.tensor(x, "x"))
    positions: list[Tensor] = []
    for entry in args.tensors(indices, "indices"):
        positions += positions_of(entry, sizes[len(positions) :])
    if len(positions) > len(sizes):
        got = f"one for {len(positions)}"
        raise ValueError(blame(f"`indices` may address {len(sizes)} axes, but got {got}"))
    picks = dict(enumerate(positions))
    return scattered(x, picks, args.tensor(value, "value"), adds=bool(accumulate))


@public(method=True, twin=True)
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """`x` with the elements of `value`, one after another, where `mask` holds."""
    own, given = args.tensor(x, "x").spec, args.tensor(value, "value").spec
    if args.tensor(mask, "mask").spec.dtype is not bool_ or given.dtype is not own.dtype:
        got = f"{mask.spec} and {given}"
        raise AssertionError(blame(f"`mask` must be bool and `value` {own.dtype}, but got {got}"))
    shape = broadcast_shapes(own.shape, mask.spec.shape)
    rows = ops.nonzero(ops.reshape(ops.broadcast_to(mask, shape), (product(shape),)))
    count = rows.spec.shape[0]
    if known_less(given.size, count):
        raise AssertionError(blame(f"`value` must have {count} elements or more, but got {given}"))
    used = ops.narrow(ops.reshape(value, (given.size,)), 0, 0, count)
    return ops.scatter_flat(ops.broadcast_to(x, shape), ops.reshape(rows, (count,)), used, False)

"""Rotary position embedding."""

from oarlock import ops
from oarlock.core.dim import Dim, may_equal
from oarlock.core.dtype import float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import require_broadcast_to, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.incubate.nn.functional.epilogues import PACKAGE

__all__ = ["fused_rotary_position_embedding"]


def _angles(length: Dim, width: int, base: float) -> Tensor:
    """[1, length, width], where neighbouring features share an angle."""
    pair = ops.cast(ops.floor_divide(ops.numbering((width,)), 2), float64)
    rates = ops.power(checks.positive(base, "rotary_emb_base"), pair * (-2 / max(width, 1)))
    return ops.cast(ops.numbering((1, length, 1)), float64) * rates


def _rows_of(table: Tensor, name: str, length: Dim, width: int, ids: Tensor | None) -> Tensor:
    """[batch or 1, length, width], from [positions, width] or [1, positions, 1, width]."""
    shape = not_complex(checks.ranked(table, name, 2, 4), name).spec.shape
    batch, count = (1, shape[0]) if len(shape) == 2 else shape[:2]
    require_shape(table.spec, (count, width) if len(shape) == 2 else (batch, count, 1, width), name)
    if ids is None:
        return ops.narrow(ops.reshape(detached(table), (batch, count, width)), 1, 0, length)
    if not (may_equal(batch, 1) or may_equal(ids.spec.size, 0)):
        raise ValueError(blame(f"`position_ids` need a `{name}` of batch 1, but got {batch}"))
    rows = ops.reshape(detached(table), (batch * count, width))
    return ops.gather_nd(rows, ids[..., None], wraps=False)


def _quarter_turned(x: Tensor, pairs_neighbours: bool) -> Tensor:
    """Each pair of features (a, b) as (-b, a)."""
    *leading, width = x.spec.shape
    split, axis = ((width // 2, 2), 4) if pairs_neighbours else ((2, width // 2), 3)
    pairs = ops.reshape(x, (*leading, *split))
    turned = ops.concat([-ops.narrow(pairs, axis, 1, 1), ops.narrow(pairs, axis, 0, 1)], axis)
    return ops.reshape(turned, x.spec.shape)


@public(PACKAGE)
def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor | None, ...]:
    """`q`, `k` and `v`, as [batch, length, heads, features], each rotated by its position.

    The "neox" style pairs neighbouring features, and the other pairs the two halves. Without
    `sin` and `cos`, which get no gradient, the angles follow from `rotary_emb_base`.
    """
    *leading, _, _ = checks.ranked(q, "q", 4).spec.shape
    (batch, length), width = leading[::-1] if time_major else leading, args.sizes_of(q)[3]
    if width % 2:
        raise ValueError(blame(f"`q` must have an even number of features, but got {width}"))
    if position_ids is not None:
        require_shape(
            args.tensor(position_ids, "position_ids").spec, (batch, length), "position_ids"
        )
    if sin is None or cos is None:
        if position_ids is not None or not use_neox_rotary_style:
            raise AssertionError(blame("`position_ids` and the other style need `sin` and `cos`"))
        angles = _angles(length, width, rotary_emb_base)
        tables = [ops.sin(angles), ops.cos(angles)]
    else:
        named = {"sin": sin, "cos": cos}
        tables = [_rows_of(x, name, length, width, position_ids) for name, x in named.items()]
        for name, table in zip(named, tables, strict=True):
            require_broadcast_to(table.spec, (batch, length, width), name)
    order = (1, 0, 2, 3) if time_major else (0, 1, 2, 3)
    sines, cosines = (
        ops.transpose(ops.cast(table, q.spec.dtype.widened)[:, :, None], order) for table in tables
    )

    def rotated(x: Tensor, name: str) -> Tensor:
        heads = checks.floats(checks.ranked(x, name, 4), name).spec.shape[2]
        require_shape(x.spec, (*leading, heads, width), name)
        wide = ops.widened(x)
        turned = wide * cosines + _quarter_turned(wide, use_neox_rotary_style) * sines
        return ops.cast(turned, x.spec.dtype)

    return tuple(
        [None if x is None else rotated(x, name) for name, x in {"q": q, "k": k, "v": v}.items()]
    )

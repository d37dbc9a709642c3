"""Distances between tensors and between sets of points."""

from oarlock import ops
from oarlock.core.dim import known_less, may_equal
from oarlock.core.dtype import float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import promote
from oarlock.paddle import _args as args
from oarlock.paddle._floats import through_float32
from oarlock.paddle._public import public

__all__ = ["cdist", "dist"]

_BY_SIZE = "use_mm_for_euclid_dist_if_necessary"
_BY_PRODUCT = "use_mm_for_euclid_dist"
_COMPUTE_MODES = (_BY_SIZE, _BY_PRODUCT, "donot_use_mm_for_euclid_dist")
_FEW_POINTS = 25


@public(method=True)
@through_float32
def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """The norm of order `p` of all of `x - y`."""
    args.require_like(args.tensor(y, "y").spec, x.spec.dtype, "y")
    difference = x - y
    return ops.p_norm(difference, args.real(p, "p"), args.axes(None, difference.spec.rank))


@public(method=True)
@through_float32
def cdist(
    x: Tensor, y: Tensor, p: float = 2.0, compute_mode: str = _BY_SIZE, name: str | None = None
) -> Tensor:
    """The distance of order `p` from each row of `x` to each row of `y`."""
    if compute_mode not in _COMPUTE_MODES:
        wanted = f"be one of {_COMPUTE_MODES}"
        raise ValueError(blame(f"`compute_mode` must {wanted}, but got {compute_mode!r}"))
    left, right, p = x.spec.shape, args.tensor(y, "y").spec.shape, args.real(p, "p")
    if len(left) < 2 or len(right) < 2 or not may_equal(left[-1], right[-1]):
        wanted = "hold matrices with as many columns"
        raise AssertionError(blame(f"`x` and `y` must {wanted}, but got {x.spec} and {y.spec}"))
    if not p >= 0:
        raise AssertionError(blame(f"`p` must be 0 or more, but got {p}"))
    dtype = promote([x.spec, y.spec])
    are_few = all(known_less(shape[-2], _FEW_POINTS + 1) for shape in (left, right))
    by_product = compute_mode == _BY_PRODUCT or (compute_mode == _BY_SIZE and not are_few)
    if p == 2 and by_product and dtype.is_float:
        return ops.cast(_euclidean(ops.cast(x, float64), ops.cast(y, float64)), dtype)
    x = ops.reshape(x, (*left[:-1], 1, left[-1]))
    differences = x - ops.reshape(y, (*right[:-2], 1, *right[-2:]))
    return ops.p_norm(differences, p, (differences.spec.rank - 1,))


def _euclidean(x: Tensor, y: Tensor) -> Tensor:
    """|x|² + |y|² - 2 x·y as one product. It cancels, so it wants float64."""
    x_last, y_last = x.spec.rank - 1, y.spec.rank - 1
    x_squares = ops.reduce_sum(ops.square(x), (x_last,), True)
    y_squares = ops.reduce_sum(ops.square(y), (y_last,), True)
    left = ops.concat([x * -2, x_squares, ops.zeros_like(x_squares) + 1], x_last)
    right = ops.concat([y, ops.zeros_like(y_squares) + 1, y_squares], y_last)
    squares = ops.matmul(left, right, False, True)
    return ops.sqrt(ops.where(squares <= 0, 0, squares))  # `where` stops the root's infinite slope

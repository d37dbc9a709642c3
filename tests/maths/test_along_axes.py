"""Reductions, scans, statistics and tables, compared with real Paddle forward and backward."""

from against_paddle import agrees, refuses

WITH_NANS = "x = leaf(3, 4, 5) + (floats(3, 4, 5) + 1.2).log()"

test_reductions = agrees(
    """
    x = leaf(2, 3, 4); paddle.$f(x), x.$f(1), x.$f(axis=[0, -1], keepdim=True)
    paddle.$f(leaf(0, 3), 1)
    """,
    f="amax amin nansum nanmean nanmedian all any",
)

test_reductions_pass_over_nan = agrees(
    f"{WITH_NANS}; x.$call",
    call=[
        "nansum(1)", "nanmean([0, 2])", "nanmedian()", "nanmedian([0, 2], True)",
        "nanmedian(-1, mode='min')", "nanquantile([0.2, 0.5], -1)",
    ],
)  # fmt: skip

test_order_statistics_are_nan_where_a_row_has_one = agrees(
    f"{WITH_NANS}; x.median(1), x.median(0, mode='min'), x.quantile(0.3, 2)", backward=False
)

test_medians = agrees("""
    x = leaf(3, 4); x.median(), x.median(0), x.median(-1, True), x.median(keepdim=True, mode="min")
    paddle.median(leaf(3, 4), 1, mode="min"), paddle.median(leaf(), 0, mode="min")
    paddle.median(leaf(3, 4), dim=1), paddle.median(input=leaf(4))
    leaf(4).median(dim=0, mode="avg")
    paddle.median(ints(4, 3), 0), paddle.median(ints(4), mode="min"), paddle.nanmedian(ints(4))
    x = leaf(5); paddle.median(x - x.detach() + T([1.0, 3, 3, 5, 3]))
    paddle.median(leaf(0, 3), 0), paddle.median(leaf(0, 3), 0, mode="min")
""")

test_quantiles = agrees(
    """
    paddle.quantile(leaf(3, 11), [0, 0.35, 0.7, 1], 1, interpolation="$how")
    paddle.quantile(leaf(2, 3, 4, dtype="float64"), T([0.5]), [0, 2], True, "$how")
    """,
    how="linear lower higher nearest midpoint",
)

test_scans = agrees(
    """
    paddle.$f(floats(3, 4)), floats(3, 4).$f(0), floats(2, 0).$f(-1), floats().$f(), floats().$f(0)
    paddle.$f(leaf(2, 7), 1)[0]
    """,
    f="cummax cummin logcumsumexp cumsum",
)

test_other_calls = agrees("""
    x = floats(2, 3).round(); x.count_nonzero(), x.count_nonzero([0, 1], True)
    paddle.cummax(T([1, 3, 3, np.nan, 2, np.nan, 5])), paddle.cummin(ints(2, 9), 1, "int32")
    paddle.logcumsumexp(leaf(9, dtype="float64") * 900)
    paddle.logcumsumexp(floats(3), dtype="float64")
    x = ints(2, 3, dtype="int32"); x.cumsum_(); x
    x = leaf(2, 3) * 1; x.cumprod_(1, "float64")
    paddle.var(leaf(2, 3), 1, correction=0.5), paddle.std(leaf(2, 3), 0, False)
    leaf(4).var(unbiased=False)
    paddle.prod(leaf(2, 3), ints(0)), paddle.sum(ints(2, 3), 1, "float32")
    ints(3).mean(dtype="float32")
    paddle.reduce_as(leaf(2, 3, 4), floats(3, 1)), paddle.reduce_as(leaf(2), floats(2))
    ints(2, 2, dtype="int32").reduce_as(ints(2))
    paddle.trace(leaf(3, 4), 1), leaf(2, 3, 4).trace(-1, 2, 0), ints(2, 2, dtype="int32").trace()
    leaf(2, 2).trace(5)
    paddle.diff(leaf(2, 5)), leaf(2, 5).diff(2, 1, leaf(2, 1), leaf(2, 2)), bools(5).diff()
    leaf(2).diff(5)
    paddle.trapezoid(leaf(2, 4)), leaf(3, 2).trapezoid(leaf(3), axis=0)
    leaf(2, 3).trapezoid(leaf(2, 3))
    leaf(2, 4).cumulative_trapezoid(dx=0.5), leaf(4).cumulative_trapezoid(dx=T(2))
    leaf(3, 0).trapezoid()
    x = leaf(2, 3); x.take(T([[-1, 4]])), x.take(T([-8, 13]), "wrap")
    x = leaf(2, 3); x.take(T([-8, 2, 13]), "clip")
    paddle.multiplex([leaf(3, 2), leaf(3, 2)], ints(3, 1, high=2, dtype="int32"))
    x = leaf(4); x.combinations(), x.combinations(3, True), x.combinations(5), x.combinations(0)
    paddle.cartesian_prod([leaf(2), leaf(3), leaf(1)]), paddle.cartesian_prod([leaf(2)])
    paddle.cartesian_prod([ints(0), ints(2)])
    paddle.vander(leaf(3)), leaf(3).vander(4, True), ints(2).vander(0), ints(2).vander(3)
    paddle.broadcast_shape([-1, 1, 3, 0], [2, -1, -1, 1]), paddle.broadcast_shapes([2, 1], (3,), [])
    paddle.broadcast_shapes()
""")

test_bad_calls_raise_paddles_classes = refuses("""
    paddle.amax(floats(2, 3), 2)
    paddle.var(floats(3), unbiased=True, correction=2)
    paddle.reduce_as(floats(2, 2), floats(3))
    paddle.trace(floats(3))
    paddle.trace(floats(2, 2), 0, 0, 0)
    paddle.trace(floats(3, 3), 0, -70000, -9)
    paddle.cummax(floats(2), 1)
    paddle.cummax(floats(2), 0, "float32")
    paddle.logcumsumexp(floats(2), 1)
    leaf(2).cumsum_()
    paddle.median([1.0])
    paddle.median(floats(2), 1)
    paddle.median(floats(2, 2), [0, 1])
    paddle.median(floats(2), mode="max")
    paddle.nanmedian(floats(2), [])
    paddle.nanmedian(floats(2, 2), [0, 0])
    paddle.quantile(floats(2), 1.5)
    paddle.quantile(floats(2), [])
    paddle.quantile(floats(2), "half")
    paddle.quantile(floats(2), T([[0.5]]))
    paddle.quantile(floats(2), 0.5, interpolation="cubic")
    paddle.diff(floats(2), 0)
    paddle.diff(floats(2), axis=1)
    paddle.diff(floats())
    paddle.trapezoid(floats(2), floats(2), 1.0)
    paddle.trapezoid(floats(2), dx=floats(1, 1))
    paddle.take(floats(2), T([2]))
    paddle.take(floats(0), T([0]), "clip")
    paddle.take(floats(2), floats(1))
    paddle.take(floats(2), T([0]), "fold")
    paddle.multiplex([floats(2, 2)] * 2, T([[2], [0]], "int32"))
    paddle.multiplex([floats(2, 2), floats(2, 3)], T([[1], [0]], "int32"))
    paddle.combinations(floats(2, 2))
    paddle.combinations(floats(2), -1)
    paddle.cartesian_prod([floats(2, 2)])
    paddle.vander(floats(2), -1)
    paddle.broadcast_shape([2], [3])
""")

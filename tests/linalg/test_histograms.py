"""Counts in bins, compared with real Paddle."""

from against_paddle import agrees, refuses

test_bincount = agrees("""
    paddle.bincount(ints(9)), paddle.bincount(ints(4, dtype="int32"), minlength=T(12))
    paddle.bincount(ints(9), floats(9)), paddle.bincount(ints(9), ints(9))
""")

test_histogram = agrees("""
    paddle.histogram(floats(4, 9), 5), paddle.histogram(ints(20), 4, 2, 7)
    paddle.histogram(floats(30), 4, -1, 1, floats(30, low=0), density=True)
    paddle.histogram(paddle.ones([3]), 3)
    paddle.histogram_bin_edges(floats(9), 4), paddle.histogram_bin_edges(floats(9), 3, 1, 1)
""")

test_histogramdd = agrees("""
    paddle.histogramdd(floats(4, 5, 2), 3)
    paddle.histogramdd(floats(20, 2), [2, 3], [-1.0, 1.0, -2.0, 2.0], True, floats(20, low=0))
    paddle.histogramdd(floats(20, 2), (T([-2.0, 0, 0.5]), T([-1.0, 2])))
""")

test_bad_bins_are_refused = refuses("""
    paddle.bincount(floats(3))
    paddle.bincount(T([1, -1]))
    paddle.bincount(ints(2, 2))
    paddle.histogram(floats(3), 0)
    paddle.histogram(floats(3), 2, 1, -1)
    paddle.histogram_bin_edges(floats(3), 2, 1, -1)
    paddle.histogramdd(floats(3))
    paddle.histogramdd(floats(3, 2), [2])
    paddle.histogramdd(floats(3, 2), [2, 2.5])
    paddle.histogramdd(floats(3, 2), 2.5)
    paddle.histogramdd(floats(3, 2), weights=floats(2))
""")

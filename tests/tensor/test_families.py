"""A call or two of each basic function, on ordinary, 0-D and 0-size inputs."""

from against_paddle import agrees, refuses

SHAPES = ["2, 3", "*()", "0, 3"]

test_functions_of_one_tensor = agrees(
    "paddle.$f(leaf($shape, low=0.25))",
    f="""abs ceil floor sign sin cos tanh exp expm1 log log1p sqrt rsqrt sigmoid erf square
        reciprocal neg round isnan isinf isfinite clone sum mean cumsum flatten""",
    shape=SHAPES,
)

test_functions_of_two_tensors = agrees(
    "paddle.$f(leaf($shape, low=0.25), leaf(low=0.25))",
    f="add subtract multiply divide pow maximum minimum",
    shape=SHAPES[:2],
)

test_comparisons_and_logic = agrees(
    """
    paddle.$f(ints(2, 3, high=3), ints(3, high=3))
    paddle.logical_not(ints(4, high=2)), paddle.bitwise_not(ints(4)), ~bools(3)
    x = floats(3); paddle.isclose(x, x + 1e-6), paddle.allclose(x, x + 1), paddle.equal_all(x, x)
    """,
    f="""equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or
        logical_xor bitwise_and bitwise_or bitwise_xor""",
)

test_reductions = agrees(
    "x = leaf(2, 3, 4); paddle.$f(x), x.$f(1), x.$f(axis=[0, -1], keepdim=True)",
    f="sum mean prod max min var std logsumexp",
)

test_other_families = agrees("""
    paddle.clip(leaf(2, 3), -1, 0.5), paddle.scale(leaf(3), 2, 1, False)
    paddle.floor_divide(ints(4, low=-9), T(2)), paddle.remainder(ints(4, low=-9), T(-3))
    x = floats(2, 3); x.argmax(), x.argmin(1, True), (x > 0).all(0), (x > 0).any()
    paddle.cumprod(leaf(2, 3), 1), paddle.cumsum(ints(3, 2), 0)
    leaf(2, 3) @ leaf(3, 4), paddle.bmm(leaf(2, 1, 3), leaf(2, 3, 2)), leaf(3).dot(leaf(3))
    paddle.concat([leaf(2, 1), leaf(2, 2)], 1), paddle.stack([leaf(2), leaf(2)], -1)
    paddle.split(leaf(2, 4), [1, -1], 1), paddle.chunk(leaf(4), 2), paddle.unbind(leaf(2, 3))
    leaf(2, 1).expand([3, -1, 2]), leaf(2).tile([2, 2]), leaf(2, 3).flip(1)
    x = leaf(2, 1, 3); x.reshape([0, -1]), x.squeeze(), x.unsqueeze([0, -1]), x.transpose([2, 0, 1])
    paddle.gather(leaf(3, 2), T([2, 0, 2])), paddle.index_select(leaf(2, 3), T([1, 1]), 1)
    paddle.take_along_axis(leaf(2, 3), ints(2, 2, high=3), 1), leaf(3, 2).gather_nd(T([[1], [2]]))
    paddle.sort(leaf(2, 5)), paddle.argsort(floats(5), descending=True), leaf(2, 5).topk(2)[0]
    paddle.where(bools(2, 3), leaf(3), leaf(2, 1)), paddle.nonzero(bools(2, 3))
    leaf(2, 3).masked_fill(bools(3), 2.0), paddle.tril(leaf(3, 4), 1), paddle.triu(leaf(3, 3))
    paddle.zeros([2, 0]), paddle.ones(2, 3), paddle.full([], 3, "int32"), paddle.eye(2, 3)
    paddle.arange(5), paddle.arange(1, 2, 0.25), paddle.linspace(0, 1, 5)
    paddle.zeros_like(ints(2)), paddle.ones_like(floats(2), "bool"), paddle.full_like(floats(), 2)
""")

test_indexing = agrees(
    """
    leaf(3, 4, 5)[$index]
    x = leaf(3, 4, 5) * 1; x[$index] = 7.0; x
    """,
    index=[
        "1", "-1, 2, 3", "1:, ::2", "..., None, 0", "::-1", "[0, 2]", "T([0, 2]), T([1, 3])",
        ":, T([True, False, True, False])", "[0, 1], :, [2, 3]",
    ],
)  # fmt: skip

test_bad_calls_raise_paddles_classes = refuses("""
    floats(2, 3) + floats(4)
    floats(2, 3).reshape([4])
    floats(2, 3).sum(2)
    floats(2, 3).cumsum(2)
    floats(2, 3)[2]
    floats(2, 3) @ floats(2, 3)
    paddle.concat([floats(2, 3), floats(3, 2)])
    paddle.add(floats(2), [1, 2])
""")

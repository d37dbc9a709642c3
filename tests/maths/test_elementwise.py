"""Functions of each element, compared with real Paddle forward and backward."""

from against_paddle import agrees, refuses

test_functions_of_one_tensor = agrees(
    "paddle.$f(leaf(2, 3, low=0.1, high=0.9))",
    f="""tan asin acos atan sinh cosh asinh atanh sinc log2 log10 stanh deg2rad rad2deg erfinv logit
        lgamma gammaln digamma i0 i0e i1 i1e frac sgn angle negative positive conj trunc""",
)

test_functions_of_complex_tensors = agrees(
    "paddle.$f(leaf(4, dtype='complex128'))",
    f="""sin cos tan asin acos atan sinh cosh tanh asinh atanh log log2 log10 log1p sqrt abs
        angle sgn round isreal isfinite isinf isnan conj""",
)

test_integers_give_floats = agrees(
    "paddle.$f(ints(3, low=1, high=4, dtype='int32'))",
    f="tan acosh log2 lgamma digamma i0 stanh deg2rad logsumexp logcumsumexp nanmean",
)

test_functions_of_two_tensors = agrees(
    "paddle.$f(leaf(2, 3), leaf(3))",
    f="atan2 hypot logaddexp fmax fmin copysign heaviside nextafter true_divide remainder",
)

test_functions_of_two_integer_tensors = agrees(
    "paddle.$f(ints(2, 9, low=-40, high=40), ints(9, low=-9, high=70))",
    f="gcd lcm copysign fmax heaviside bitwise_left_shift bitwise_right_shift",
)

test_functions_with_options = agrees("""
    paddle.acosh(leaf(3, low=1.1, high=5)), paddle.logit(leaf(9), 0.2), paddle.logit(leaf(3), 0.7)
    paddle.polygamma(leaf(5, low=-3, dtype="float64"), 2)
    paddle.multigammaln(leaf(3, low=2, high=5), 3)
    x = floats(4, low=0.5); paddle.gammainc(x, leaf(4, low=0.1)), x.gammaincc(leaf(4, low=0.1))
    paddle.lerp(leaf(2, 3), leaf(3), 0.75), paddle.lerp(leaf(3), leaf(3), floats(2, 1))
    paddle.ldexp(leaf(3), leaf(2, 1)), paddle.ldexp(ints(3), floats(3, dtype="float64"))
    paddle.frexp(floats(5) * 100), paddle.frexp(T([0.0, 8.0]))
    paddle.round(leaf(5) * 100, 1), paddle.round(floats(5) * 100, -1), paddle.round(ints(3), 2)
    paddle.copysign(leaf(3), -0.0), paddle.copysign(ints(3, low=-5), 2.5)
    x = leaf(4) * T([1, np.nan, np.inf, -np.inf]); x.detach().nan_to_num()
    x = leaf(4) * T([1, np.nan, np.inf, -np.inf]); x.nan_to_num(1.0, 2.0, 3.0) > 0
    x = T([np.inf, -np.inf, np.nan, -0.0, 1]); x.isposinf(), x.isneginf(), x.signbit(), x.isreal()
    paddle.clip(leaf(9), T([-1.0]), T(0.5)), leaf(9).clamp(max=0), ints(9).clip(2, T(5))
    ints(3).clip(2.5)
    paddle.scale(leaf(3), T([2.0]), 1), paddle.scale(ints(3), 3, 1, False)
    leaf(2, 3).scale(2, act="softmax")
    paddle.scale(leaf(3), 2, act="gelu"), paddle.stanh(leaf(3), 0.5, 2)
    paddle.add(leaf(3), leaf(3), alpha=2), paddle.sub(input=leaf(3), other=leaf(3), alpha=0.5)
    x, y = ints(9, low=-9), ints(9, low=1); paddle.div(x, y, rounding_mode="trunc")
    x, y = ints(9, low=-9), ints(9, low=1); x.div(y, rounding_mode="floor")
    paddle.divide(floats(9), floats(9), rounding_mode="trunc"), paddle.pow(ints(3), 2.0)
    paddle.add_n([leaf(2, 3), leaf(2, 3), leaf(2, 3)]), paddle.add_n(leaf(2))
    paddle.add_n([ints(2)] * 2)
    x = ints(1); paddle.increment(x, 2.5), x, paddle.increment(leaf(1) * 2)
    x = ints(1); paddle.increment(floats(0))
    paddle.renorm(leaf(3, 2, 2), 2, 0, 2.0), paddle.renorm(leaf(2, 4), 3, -1, 1.0)
    leaf(5).renorm(1, 0, 1.0)
    paddle.bitwise_right_shift(ints(9, low=-99, dtype="int8"), ints(9, low=-1, dtype="int8"), False)
    paddle.isin(ints(2, 9), ints(2, 2))
    paddle.isin(elements=T([np.nan, 1]), test_elements=T([np.nan, 1]), invert=True)
    paddle.is_empty(floats(2, 0)), floats().is_empty(), paddle.equal_all(floats(2), floats(3))
    x = T([np.nan, np.inf, 1]); paddle.isclose(x, x, equal_nan=True), paddle.allclose(x, x)
""")

test_twins_change_their_first_argument = agrees(
    "x = leaf(3, low=0.1, high=0.9) * 1; y = x.$call; x, y is x",
    call=[
        "asin_()", "log2_()", "logit_(0.2)", "lgamma_()", "polygamma_(1)", "frac_()",
        "copysign_(-1.0)", "lerp_(floats(3), 0.3)", "renorm_(2, 0, 0.5)", "cumprod_(0)",
    ],
    backward=False,
)  # fmt: skip

test_out_takes_the_result = agrees(
    "out = paddle.empty([3]); paddle.$call; out",
    call=[
        "acos(input=floats(3, low=0, high=1), out=out)", "var(floats(2, 3), 0, out=out)",
        "amax(floats(3, 2), dim=1, out=out)", "true_divide(floats(3), floats(3), out=out)",
        "quantile(floats(2, 3), 0.3, dim=0, out=out)", "diff(floats(4), out=out)",
    ],
)  # fmt: skip

test_bad_calls_raise_paddles_classes = refuses("""
    paddle.tan(1.0)
    paddle.hypot(floats(2), 1.0)
    paddle.hypot(floats(2), floats(3))
    paddle.ldexp(floats(2), 1)
    paddle.negative(bools(2))
    paddle.positive(bools(2))
    paddle.polygamma(floats(2), -1)
    paddle.polygamma(floats(2), 1.0)
    paddle.multigammaln(floats(2), 0)
    paddle.gammainc(T([1.0]), T([-1.0]))
    paddle.heaviside(floats(2), floats(2, dtype="float64"))
    paddle.atan2(ints(2), floats(2))
    paddle.clip(floats(2), 3, 1)
    paddle.clip(floats(2), floats(2))
    paddle.renorm(floats(2, 2), 2, 2, 1.0)
    paddle.increment(floats(2))
    paddle.add_n([floats(2), floats(1)])
    paddle.add_n([floats(2), floats(2, dtype="float64")])
    paddle.add_n([])
    paddle.divide(floats(2), floats(2), rounding_mode="up")
    paddle.bitwise_left_shift(ints(2), ints(2, dtype="int32"))
    paddle.bitwise_left_shift(floats(2), floats(2))
    paddle.isclose(floats(2), floats(1))
    paddle.isin(floats(2), [1.0])
    floats(1).hypot_(floats(2))
""")

test_rare_operators = agrees("""
    x = ints(4, low=-9, dtype="int8"); y = ints(4, high=3, dtype="int8"); x.__lshift__(y, False)
    x = ints(4, low=-9, dtype="int8"); x.__rshift__(x * 0 + 1, False), (x * 0 + 1).__rrshift__(x)
    x = leaf(2); x.__div__(2), x.__rdiv__(2), T([0]).__nonzero__(), [5] * T(2)
    paddle.normal(1 + 1j, floats(0, dtype="float64"))
    paddle.full([ints(0), 2], 3), paddle.polar(floats(2), floats(2, dtype="float64"))
    x = T([5.3 + 2.6j, -3.5 + 7.7j, 2.5 - 1.5j]); x % T([2 + 1j, 1.2 - 0.7j, 1]), x % 1
""")

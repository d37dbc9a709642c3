"""Random draws: their distributions, their shapes and dtypes, and repeating them."""

import pickle

import numpy as np
import pytest
from against_paddle import agrees, refuses
from scipy import stats

from oarlock import paddle

COUNT = 20_000
LEAST_P = 1e-3  # the seed is fixed, so a pass is repeatable


@pytest.fixture(autouse=True)
def seeded():
    paddle.seed(7)


def blank(dtype="float32"):
    return paddle.zeros([COUNT], dtype)


def filled(value):
    return paddle.full([COUNT], value, "float32")


CONTINUOUS = {
    "rand": (lambda: paddle.rand(COUNT), stats.uniform()),
    "rand_like": (lambda: paddle.rand_like(blank()), stats.uniform()),
    "uniform": (lambda: paddle.uniform([COUNT], "float64", -1, 3), stats.uniform(-1, 4)),
    "uniform_": (lambda: blank().uniform_(2, 5), stats.uniform(2, 3)),
    "randn": (lambda: paddle.randn([COUNT]), stats.norm()),
    "randn_like": (lambda: paddle.randn_like(blank("float64")), stats.norm()),
    "standard_normal": (lambda: paddle.standard_normal([COUNT]), stats.norm()),
    "complex randn": (lambda: paddle.randn([COUNT], "complex64").imag(), stats.norm(0, 0.5**0.5)),
    "complex mean": (lambda: paddle.normal(1 + 3j, 2.0, [COUNT]).imag(), stats.norm(3, 2**0.5)),
    "normal": (lambda: paddle.normal(2, 3, [COUNT]), stats.norm(2, 3)),
    "normal of tensors": (lambda: paddle.normal(filled(2), filled(3)), stats.norm(2, 3)),
    "normal_": (lambda: blank().normal_(-1, 0.5), stats.norm(-1, 0.5)),
    "log_normal": (lambda: paddle.log_normal(shape=[COUNT]), stats.lognorm(2, scale=np.e)),
    "log_normal_": (lambda: blank().log_normal_(0, 0.5), stats.lognorm(0.5)),
    "exponential_": (lambda: blank().exponential_(lambd=4), stats.expon(scale=0.25)),
    "cauchy_": (lambda: blank().cauchy_(paddle.to_tensor(1.0), 2), stats.cauchy(1, 2)),
    "standard_gamma": (lambda: paddle.standard_gamma(filled(0.5)), stats.gamma(0.5)),
}
WEIGHTS = [1.0, 0.0, 3.0, 4.0]
BY_WEIGHT = stats.rv_discrete(values=(range(4), np.divide(WEIGHTS, 8)))
DISCRETE = {
    "randint": (lambda: paddle.randint(-2, 5, [COUNT]), stats.randint(-2, 5)),
    "randint_like": (lambda: paddle.randint_like(blank(), 6), stats.randint(0, 6)),
    "random_": (lambda: blank().random_(3, 9), stats.randint(3, 9)),
    "random_ below": (lambda: blank("int32").random_(4), stats.randint(0, 4)),
    "random_ of a dtype": (lambda: blank("bfloat16").random_().float(), stats.randint(0, 256)),
    "random_ of bytes": (lambda: blank("int8").random_(), stats.randint(0, 127)),
    "bernoulli": (lambda: paddle.bernoulli(filled(0.2)), stats.bernoulli(0.2)),
    "bernoulli_": (lambda: blank().bernoulli_(0.7), stats.bernoulli(0.7)),
    "binomial": (lambda: paddle.binomial(paddle.to_tensor(9), filled(0.3)), stats.binom(9, 0.3)),
    "poisson": (lambda: paddle.poisson(filled(3.5)), stats.poisson(3.5)),
    "geometric_": (lambda: blank().geometric_(0.3).ceil(), stats.geom(0.3)),
    "multinomial": (lambda: paddle.to_tensor(WEIGHTS).multinomial(COUNT, True), BY_WEIGHT),
}


def assert_follows(values, law):
    """A chi-squared test, in which the far tail counts as one value."""
    first, last = int(law.support()[0]), int(law.ppf(0.999))
    chances = np.append(law.pmf(np.arange(first, last)), law.sf(last - 1))
    counts = np.bincount(np.minimum(values, last).astype(int) - first, minlength=len(chances))
    assert np.array_equal(values, np.round(values)) and values.max() <= law.support()[1]
    assert not counts[chances == 0].any()
    expected = chances[chances > 0] * len(values)
    assert stats.chisquare(counts[chances > 0], expected).pvalue > LEAST_P


@pytest.mark.parametrize("name", CONTINUOUS)
def test_draws_follow_their_density(name):
    draw, law = CONTINUOUS[name]

    assert stats.kstest(draw().numpy(), law.cdf).pvalue > LEAST_P


@pytest.mark.parametrize("name", DISCRETE)
def test_counts_follow_their_probabilities(name):
    draw, law = DISCRETE[name]

    assert_follows(draw().numpy(), law)


@pytest.mark.parametrize("name", [*CONTINUOUS, *DISCRETE])
def test_a_seed_repeats_the_draws_and_the_next_call_differs(name):
    draw, _ = (CONTINUOUS | DISCRETE)[name]
    first, second = draw().numpy(), draw().numpy()

    paddle.manual_seed(7)

    assert np.array_equal(draw().numpy(), first)
    assert not np.array_equal(second, first)


def test_multinomial_without_replacement_draws_in_turn():
    drawn = paddle.multinomial(paddle.to_tensor([WEIGHTS] * COUNT), 3).numpy()

    assert (np.sort(drawn) == [0, 2, 3]).all()
    assert_follows(drawn[:, 0], BY_WEIGHT)
    assert_follows(drawn[drawn[:, 0] == 3, 1], stats.rv_discrete(values=([0, 2], [0.25, 0.75])))


def test_every_permutation_is_as_likely():
    drawn = np.array([paddle.randperm(3).tolist() for _ in range(1200)])

    orders, counts = np.unique(drawn, axis=0, return_counts=True)

    assert len(orders) == 6 and stats.chisquare(counts).pvalue > LEAST_P


@pytest.mark.parametrize(
    ("options", "chances"),
    [
        ({}, [0, 5 / 6, 1 / 6]),
        ({"mode": "non-truncated"}, [0, 5 / 8, 3 / 8]),
        ({"threshold": paddle.full([COUNT], 0.9)}, [0, 1, 0]),
    ],
)
def test_top_p_sampling_draws_from_the_likeliest(options, chances):
    x = paddle.to_tensor([[0.2, 0.5, 0.3]] * COUNT)

    scores, ids = x.top_p_sampling(filled(0.6), **options)

    np.testing.assert_allclose(np.bincount(ids.numpy()[:, 0], None, 3) / COUNT, chances, atol=0.01)
    assert paddle.equal_all(scores, x.take_along_axis(ids, 1))


def test_top_p_sampling_takes_seeds_and_gives_the_top():
    x, ps = paddle.to_tensor([[0.2, 0.5, 0.3]] * 40), paddle.ones([40])

    by_row = x.top_p_sampling(ps, topp_seed=paddle.arange(40) % 20)[1].flatten().tolist()
    *_, top = x.top_p_sampling(ps, k=2, return_top=True)

    assert by_row[:20] == by_row[20:] and len(set(by_row)) == 3
    assert x.top_p_sampling(ps, seed=3)[1].tolist() == x.top_p_sampling(ps, seed=3)[1].tolist()
    assert top.tolist() == [[1, 2]] * 40


@pytest.mark.parametrize(
    "change",
    [{"mode": "cut"}, {"k": 3}, {"ps": paddle.ones([2])}, {"x": paddle.zeros([1, 2])}],
)
def test_top_p_sampling_refuses_bad_arguments(change):
    with pytest.raises(ValueError, match=f"`{next(iter(change))}`"):
        paddle.Tensor.top_p_sampling(**{"x": paddle.ones([1, 2]), "ps": paddle.ones([1])} | change)


def test_a_saved_state_resumes_the_draws_even_after_pickling():
    paddle.rand([3])
    state = pickle.loads(pickle.dumps(paddle.get_rng_state()))
    wanted = paddle.rand([5]).tolist()
    assert paddle.compat.seed() == paddle.random.initial_seed() != 7

    paddle.set_rng_state(state)

    assert paddle.rand([5]).tolist() == wanted
    assert state[0].current_seed() == paddle.Generator().initial_seed() == 7


def test_narrow_floats_stay_below_the_open_end():
    assert paddle.rand([COUNT], "bfloat16").max().item() < 1


def test_poisson_of_a_mean_beyond_int64_is_that_mean():
    assert paddle.poisson(paddle.to_tensor([2.0**70, np.inf])).tolist() == [2.0**70, np.inf]


test_shapes_and_dtypes_agree_with_paddle = agrees(
    "x = floats($shape, low=0, high=1, dtype='float64'); y = $call; y.shape, y.dtype",
    shape=["2, 3", "0, 3", "*[]"],
    call="paddle.rand_like(x) paddle.randn_like(x,'float32') paddle.randint_like(x,5) "
    "paddle.poisson(x) paddle.standard_gamma(x) paddle.binomial(x*9,x) paddle.log_normal(x) "
    "paddle.normal(1j,x.float()) x.exponential_() x.cauchy_() x.geometric_(0.5) x.bernoulli_(x+0)",
)

test_certain_draws_agree_with_paddle = agrees("""
    paddle.binomial(T([3, -1, 3]), T([2.0, 0.5, -1]))
    paddle.poisson(T([-1.0, 0.0]))
    paddle.poisson(leaf(3, low=1)) * 0
    paddle.standard_gamma(T([-1.0, 0.0]))
    paddle.multinomial(T([[0.0, 1, 0], [2, 0, 0]]))
    paddle.multinomial(paddle.ones([0, 2]))
    x = leaf(3); x.exponential_(); x.stop_gradient
    x = leaf(3); (x * 1).normal_(1.0, 0.0)
    paddle.set_cuda_rng_state(paddle.get_cuda_rng_state()), len(paddle.get_rng_state())
""")

test_bad_arguments_raise_paddles_classes = refuses("""
    paddle.multinomial(T([0.0, 1, 0]), 2)
    paddle.multinomial(T([0.0, 0]), 2, True)
    paddle.multinomial(T([-1.0, 1]))
    paddle.multinomial(T([1.0, 1]), 0)
    paddle.multinomial(T([1, 1]))
    paddle.multinomial(paddle.ones([2, 2, 2]))
    paddle.multinomial(paddle.ones([2, 0]))
    paddle.bernoulli(T([2.0]))
    paddle.randint_like(floats(2), 3, 3)
    paddle.poisson(ints(2))
    ints(3).exponential_()
    leaf(3).uniform_()
    floats(3).random_(4, 2)
    paddle.seed(-1)
    paddle.set_rng_state([])
    paddle.set_rng_state([1])
""")

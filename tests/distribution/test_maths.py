"""Distributions against SciPy and closed forms: draws, their gradients, and Paddle's mistakes."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from oarlock import paddle

D = paddle.distribution
COUNT = 20_000


def t(values):
    return paddle.to_tensor(values, "float64")


@pytest.fixture(autouse=True)
def _seeded():
    paddle.seed(1)


def assert_follows(draws, cdf):
    assert stats.kstest(np.ravel(draws), cdf).pvalue > 1e-3


def assert_close(got, wanted, tolerance=1e-9):
    np.testing.assert_allclose(got.numpy(), wanted, rtol=tolerance, atol=tolerance)


CONTINUOUS = {
    "Normal": ((1.0, 2.0), stats.norm),
    "LogNormal": ((0.5, 0.4), lambda loc, scale: stats.lognorm(scale, scale=math.exp(loc))),
    "Uniform": ((-1.0, 3.0), lambda low, high: stats.uniform(low, high - low)),
    "Laplace": ((1.0, 2.0), stats.laplace),
    "Cauchy": ((1.0, 2.0), stats.cauchy),
    "Gumbel": ((1.0, 2.0), stats.gumbel_r),
    "StudentT": ((6.0, 1.0, 2.0), stats.t),
    "Exponential": ((2.0,), lambda rate: stats.expon(scale=1 / rate)),
    "Gamma": ((0.4, 2.0), lambda alpha, rate: stats.gamma(alpha, scale=1 / rate)),
    "Chi2": ((30.0,), stats.chi2),
    "Beta": ((0.5, 3.0), stats.beta),
    "ContinuousBernoulli": ((0.2,), lambda p: stats.truncexpon(b := math.log(1 / p - 1), 0, 1 / b)),
}
DISCRETE = {
    "Bernoulli": (lambda: D.Bernoulli(t(0.3)), stats.bernoulli(0.3)),
    "Binomial": (lambda: D.Binomial(12, t(0.3)), stats.binom(12, 0.3)),
    "Geometric": (lambda: D.Geometric(t(0.3)), stats.geom(0.3, -1)),
    "Poisson": (lambda: D.Poisson(t(3.5)), stats.poisson(3.5)),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_family_is_scipys(name):
    parameters, reference = CONTINUOUS[name]
    made, wanted = getattr(D, name)(*map(t, parameters)), reference(*parameters)
    points = wanted.ppf([0.01, 0.5, 0.9])

    assert_follows(made.sample([COUNT]), wanted.cdf)
    assert_close(made.log_prob(t(points)), wanted.logpdf(points))
    assert_close(made.entropy(), wanted.entropy())
    if name != "Cauchy":
        assert_close(paddle.stack([made.mean, made.variance]), wanted.stats())


@pytest.mark.parametrize("name", CONTINUOUS)
def test_gradients_of_draws_move_their_quantiles(name):
    parameters, reference = CONTINUOUS[name]
    leaves = [paddle.full([COUNT], each, "float64", requires_grad=True) for each in parameters]

    getattr(D, name)(*leaves).rsample().atan().sum().backward()

    # The mean of a bounded function of the draws, by the midpoint rule over the quantiles.
    levels = (np.arange(500) + 0.5) / 500
    for leaf, step in zip(leaves, 1e-4 * np.eye(len(leaves)), strict=True):
        above, below = (np.arctan(reference(*parameters + s).ppf(levels)) for s in (step, -step))
        error = 4 * leaf.grad.numpy().std() / math.sqrt(COUNT)
        assert float(leaf.grad.mean()) == pytest.approx((above - below).mean() / 2e-4, abs=error)


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_family_is_scipys(name):
    made, wanted = DISCRETE[name][0](), DISCRETE[name][1]
    values = np.arange(2.0) if name == "Bernoulli" else np.arange(-1.0, 15)

    shares = (made.sample([COUNT]).numpy()[:, None] == values).mean(0)

    np.testing.assert_allclose(shares, wanted.pmf(values), atol=2 / math.sqrt(COUNT))
    assert_close(made.log_prob(t(values)), wanted.logpmf(values))
    assert_close(made.entropy(), wanted.entropy())
    assert_close(paddle.stack([made.mean, made.variance]), wanted.stats())


@pytest.mark.parametrize(
    "measure",
    [
        lambda x: (p := D.Bernoulli(x)).log_prob(t([0.0, 1])) + p.kl_divergence(D.Bernoulli(x / 2)),
        lambda x: D.Binomial(5, x).log_prob(t(2.0)) + D.Binomial(5, x).entropy(),
        lambda x: D.kl_divergence(D.Binomial(5, x), D.Binomial(6, x / 2)),
        lambda x: D.Multinomial(4, x).log_prob(t([1.0, 3])) + D.Multinomial(4, x).entropy(),
        lambda x: (p := D.StudentT(9 * x, x, x)).log_prob(t(2.0)) + p.entropy() + p.variance,
        lambda x: D.MultivariateNormal(x, precision_matrix=x.diag() + 0.1).log_prob(t([1.0, 3])),
        lambda x: D.Geometric(x).variance + D.Bernoulli(x).cdf(t(0.5)),
        lambda x: D.Laplace(x, t(1.0)).cdf(t([0.3, 0.6])),
    ],
)
def test_gradients_that_paddle_cannot_give_are_the_slopes(measure):
    x = paddle.to_tensor([0.3, 0.6], "float64", stop_gradient=False)

    measure(x).sum().backward()

    rises = [(measure(x + step) - measure(x - step)).sum().item() for step in t(1e-6 * np.eye(2))]
    assert_close(x.grad, np.array(rises) / 2e-6, 1e-6)


def test_relaxed_bernoulli_draws_are_logistic():
    draws = D.Bernoulli(t(0.3)).rsample([COUNT], temperature=0.5)

    assert_follows(draws, stats.logistic(2 * math.log(3 / 7), 2).cdf)


@pytest.mark.parametrize("kind", [D.Normal, D.Uniform])
def test_a_seed_fixes_the_draws(kind):
    made, wanted = kind(1.0, 3.0), stats.norm(1, 3) if kind is D.Normal else stats.uniform(1, 2)
    first, again, other = (made.sample([COUNT], seed=seed).numpy() for seed in (5, 5, 6))

    assert (first == again).all() and (first != other).any()
    assert_follows(first, wanted.cdf)


@pytest.mark.parametrize("seed", [0, 3])
def test_complex_normal_shares_its_variance_between_the_parts(seed):
    draws = D.Normal(1 + 2j, 2.0).sample([COUNT], seed).numpy()

    assert_follows(draws.real, stats.norm(1, math.sqrt(2)).cdf)
    assert_follows(draws.imag, stats.norm(2, math.sqrt(2)).cdf)


def test_vector_draws_have_their_moments():
    covariance, shares = np.array([[2.0, -1], [-1, 1]]), np.array([0.2, 0.0, 0.5, 0.3])
    families = [
        (
            D.MultivariateNormal(t([1.0, 2]), t(covariance)),
            stats.multivariate_normal([1, 2], covariance),
        ),
        (D.Dirichlet(t([0.3, 1, 2])), stats.dirichlet([0.3, 1, 2])),
        (D.Multinomial(5, t(shares)), stats.multinomial(5, shares)),
    ]
    for made, wanted in families:
        draws, expected = made.sample([COUNT]).numpy(), wanted.rvs(5 * COUNT, random_state=0)

        spread = expected.var(0).max()
        np.testing.assert_allclose(draws.mean(0), expected.mean(0), atol=0.04 * spread**0.5)
        np.testing.assert_allclose(np.cov(draws.T), np.cov(expected.T), atol=0.05 * spread)
        assert_close(made.entropy(), wanted.entropy())


def test_categorical_draws_follow_the_softmax_of_each_row():
    shares = np.array([[0.1, 0.2, 0.7], [0.5, 0.5, 0.0]])
    made = D.Categorical(t(shares).log())

    draws = made.sample([COUNT]).numpy()

    np.testing.assert_allclose((draws[..., None] == range(3)).mean(0), shares, atol=0.015)
    assert_close(made.entropy(), stats.entropy(shares, axis=1))
    assert made.sample([0]).shape == [0, 2]


@pytest.mark.parametrize("method", ["onion", "cvine"])
def test_lkj_correlations_have_beta_margins(method):
    factors = D.LKJCholesky(4, t([0.5, 3.0]), method).sample([3000]).numpy()
    matrices = factors @ factors.swapaxes(-1, -2)

    assert (np.triu(factors, 1) == 0).all()
    np.testing.assert_allclose(matrices.diagonal(0, -2, -1), 1)
    for position, alpha in enumerate([1.5, 4.0]):  # concentration - 1 + dim / 2
        for row, column in [(1, 0), (3, 1), (3, 2)]:
            assert_follows(matrices[:, position, row, column], stats.beta(alpha, alpha, -1, 2).cdf)


def test_tiny_concentrations_draw_corners_with_finite_densities():
    made = D.Dirichlet(paddle.full([3], 1e-4))

    draws = made.sample([1000])

    assert float(draws.max(-1).mean()) > 0.99
    assert made.log_prob(draws).isfinite().all()


def test_draws_are_independent_where_only_the_scale_has_a_batch():
    made = D.Independent(D.Normal(t(0.0), t([1.0, 1.0])), 1)

    assert made.event_shape == (2,)
    for draws in (made.rsample([COUNT]), made.sample([COUNT])):
        assert abs(np.corrcoef(draws.numpy().T)[0, 1]) < 0.03


@pytest.mark.parametrize(
    ("p", "q", "wanted"),
    [
        (
            lambda: D.Geometric(t(0.5)),
            lambda: D.Geometric(t(0.1)),
            (stats.geom(0.5), stats.geom(0.1)),
        ),
        (
            lambda: D.Binomial(3, t(0.5)),
            lambda: D.Binomial(7, t(0.2)),
            (stats.binom(3, 0.5), stats.binom(7, 0.2)),
        ),
        (
            lambda: D.Binomial(7, t(0.5)),
            lambda: D.Binomial(3, t(0.2)),
            (stats.binom(7, 0.5), stats.binom(3, 0.2)),
        ),
    ],
)
def test_divergences_of_counts_are_their_defining_sums(p, q, wanted):
    masses = [each.pmf(np.arange(400)) for each in wanted]

    assert_close(D.kl_divergence(p(), q()), stats.entropy(*masses))


def test_divergence_of_uniforms_is_infinite_unless_one_holds_the_other():
    narrow = D.Uniform(t([0.0, 0.0]), t([1.0, 5.0]))

    assert_close(D.kl_divergence(narrow, D.Uniform(t(-1.0), t(3.0))), [math.log(4), math.inf])


def test_far_tails_and_edges_stay_exact():
    rates = [0.0, 150, 250, 5000]
    entropies = [stats.entropy(stats.poisson(rate).pmf(np.arange(7000))) for rate in rates]

    assert_close(D.Poisson(t(rates)).entropy(), entropies)
    assert_close(D.Gumbel(0.0, 1.0).log_prob(paddle.to_tensor(200.0)), -200)
    assert_close(D.Exponential(t(2.0)).log_prob(t(-1.0)), -math.inf)
    assert_close(D.Exponential(t(2.0)).cdf(t(-1.0)), 0)
    assert_close(D.Gamma(t(1.0), t(2.0)).log_prob(t([-1.0, 0])), [-math.inf, math.log(2)])
    assert_close(D.Geometric(t(1.0)).pmf(t([0.0, 1])), [1, 0])
    assert_close(D.Geometric(t(1.0)).entropy(), 0)
    assert_close(D.StudentT(t([1.0, 2]), 0.0, 1.0).variance, [math.nan, math.inf])


@pytest.mark.parametrize("p", [0.5, 0.5009])
def test_continuous_bernoulli_is_smooth_around_a_half(p):
    made = D.ContinuousBernoulli(t(p))

    def integral(power, end=1):
        return integrate.quad(lambda x: x**power * p**x * (1 - p) ** (1 - x), 0, end)[0]

    mean, below = integral(1) / integral(0), integral(0, 0.3) / integral(0)
    assert_close(made.mean, mean)
    assert_close(made.variance, integral(2) / integral(0) - mean**2)
    assert_close(made.prob(t(0.0)), (1 - p) / integral(0))
    assert_close(made.cdf(t(0.3)), below)
    assert_close(made.icdf(t(below)), 0.3)


def test_a_compiled_function_gives_the_eager_measures():
    def measure(x):
        families = D.Normal(x, x), D.StudentT(x, x, x), D.Beta(x, x), D.Poisson(x), D.Chi2(x)
        return sum(each.log_prob(x) + each.entropy() for each in families)

    x = t([0.3, 0.6])

    assert_close(paddle.jit.to_static(measure, full_graph=True)(x), measure(x).numpy())


class Waits(D.ExponentialFamily):
    """Exponential distributions, known only by their natural form."""

    _mean_carrier_measure = 0

    def __init__(self, rate):
        self.rate = rate
        super().__init__(rate.shape)

    @property
    def _natural_parameters(self):
        return (-self.rate,)

    def _log_normalizer(self, theta):
        return -(-theta).log()


def test_exponential_family_derives_entropy_and_divergence_with_gradients():
    rate = paddle.to_tensor([0.5, 2.0], "float64", stop_gradient=False)

    entropy, divergence = Waits(rate).entropy(), D.kl_divergence(Waits(rate), Waits(t([1.0, 1])))

    assert_close(entropy, 1 - np.log([0.5, 2]))
    assert_close(divergence, [1 - math.log(2), math.log(2) - 0.5])
    assert_close(paddle.grad(entropy.sum(), rate)[0], [-2, -0.5])
    assert_close(paddle.grad(divergence.sum(), rate)[0], [-2, 0.25])


def test_the_nearest_registered_rule_wins_and_a_tie_warns():
    wide = type("Wide", (D.Distribution,), {})
    narrow = type("Narrow", (wide,), {})
    D.register_kl(wide, wide)(lambda p, q: "general")
    D.register_kl(narrow, wide)(lambda p, q: "left")
    D.register_kl(wide, narrow)(lambda p, q: "right")

    assert D.kl_divergence(wide(), narrow()) == "right"
    with pytest.warns(RuntimeWarning, match=r"register_kl\(Narrow, Narrow\)"):
        assert D.kl_divergence(narrow(), narrow()) == "left"


def test_a_scalar_scale_stretches_every_element_of_an_event():
    base = D.Independent(D.Normal(t([0.0, 0, 0]), t(1.0)), 1)
    made = D.AffineTransform(t(1.0), t(2.0))(base)

    assert_close(made.log_prob(t([0.0, 1, 2])), stats.norm(1, 2).logpdf([0, 1, 2]).sum())
    assert_follows(made.rsample([1000]), stats.norm(1, 2).cdf)


def test_stacked_transforms_along_the_last_axis_keep_one_density_for_each_element():
    stacked = D.StackTransform([D.ExpTransform(), D.AffineTransform(t(0.0), t(2.0))], -1)
    made = stacked(D.Normal(t([[0.0, 0]]), t(1.0)))

    wanted = [[stats.lognorm(1).logpdf(3), stats.norm(0, 2).logpdf(3)]]
    assert_close(made.log_prob(t([[3.0, 3]])), wanted)


def test_a_chain_undoes_shapes_in_reverse():
    chain = D.ReshapeTransform((2, 3), (6,))(D.StickBreakingTransform())

    assert chain.inverse_shape((5, 7)) == (5, 2, 3)


def test_a_subclass_may_give_only_the_determinant_of_its_inverse():
    class Halving(D.Transform):
        def _forward(self, x):
            return x / 2

        def _inverse_log_det_jacobian(self, y):
            return paddle.full_like(y, math.log(2))

    assert_close(Halving().forward_log_det_jacobian(t([1.0])), [-math.log(2)])


def test_constraints_judge_each_event():
    values, variable = t([[0.25, 0.75], [-0.5, 1.5], [0.5, math.nan]]), D.variable
    stacked = variable.Stack([variable.positive, variable.real], 1)

    assert D.constraint.simplex.check(values).tolist() == [True, False, False]
    assert D.constraint.Range(0, 0.5)(values[0]).tolist() == [True, False]
    assert variable.Independent(variable.real, 1).constraint(values).tolist() == [True, True, False]
    assert stacked.constraint(values).tolist() == [[True, True], [False, True], [True, False]]

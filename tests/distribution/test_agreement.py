"""Distributions and transforms give real Paddle's values, shapes, dtypes and gradients."""

from against_paddle import agrees, refuses, table

SETUP = """D = paddle.distribution
def real(*shape): return leaf(*shape, dtype="float64")
def positive(*shape): return leaf(*shape, low=0.5, high=3, dtype="float64")
def unit(*shape): return leaf(*shape, low=0.1, high=0.9, dtype="float64")
def square(*batch): m = real(*batch, 3, 3); return m @ m.mT + paddle.eye(3, dtype="float64")
def counts(*shape): return ints(*shape, high=4, dtype="float64")
"""
# Each family, and values that it can take.
FAMILIES = {
    "Normal(real(3), positive(3))": "real(2, 3)",
    "LogNormal(real(3), positive(3))": "positive(2, 3)",
    "Laplace(real(3), positive(3))": "real(2, 3)",
    "Gamma(positive(3), positive(3))": "positive(2, 3)",
    "Chi2(positive(3))": "positive(2, 3)",
    "Exponential(positive(3))": "positive(2, 3)",
    "Beta(positive(3), positive(3))": "unit(2, 3)",
    "Dirichlet(positive(2, 3))": "F.softmax(real(2, 3))",
    "Poisson(positive(3))": "counts(2, 3)",
    "ContinuousBernoulli(unit(3))": "unit(2, 3)",
    "MultivariateNormal(real(2, 3), square(2))": "real(4, 2, 3)",
    "MultivariateNormal(real(2, 3), scale_tril=paddle.linalg.cholesky(square()))": "real(3)",
}
SUMMARY = "p.batch_shape, p.event_shape, p.mean, p.variance, p.entropy(), p.log_prob(x), p.prob(x)"

test_families_agree = agrees(
    "\n".join(
        f"p, q, x = D.{made}, D.{made}, {value}; {SUMMARY}, D.kl_divergence(p, q)"
        for made, value in FAMILIES.items()
    ),
    setup=SETUP,
    tolerance=1e-6,
)

test_other_methods_agree = agrees(
    f"""
    p, x = D.Gumbel(real(3), positive(3)), unit(2, 3); {SUMMARY}, p.cdf(x), p.stddev
    p, x = D.Independent(D.Normal(real(2, 3), positive(2, 3)), 1), real(2, 3); {SUMMARY}
    p, x = D.Uniform(-positive(3), positive(3)), unit(3) / 2; p.log_prob(x), p.probs(x), p.entropy()
    p = D.Uniform(0, [1.0, 2.0]); p.log_prob(T([1.5])), p.probs(T([0.0, 2.0]))
    p, q, x = D.Cauchy(real(3), positive(1)), D.Cauchy(real(3), positive(3)), real(2, 3)
        p.log_prob(x), p.cdf(x), p.entropy(), D.kl_divergence(p, q)
    p = D.$continuous; p.cdf(unit(2, 3)), p.icdf(unit(2, 3))
    p, k = D.Geometric(unit(3)), counts(2, 3); p.mean, p.entropy(), p.pmf(k), p.log_pmf(2), p.cdf(k)
    p, q = D.Categorical(positive(2, 3)), D.Categorical(real(2, 3))
        p.entropy(), D.kl_divergence(p, q), p.probs(T([2, 0, 0])), p.log_prob(T([[1], [2]]))
    D.Categorical([1.0, 2.0, 5.0]).probs(T([[2, 0], [1, 1]]))
    D.LKJCholesky(3, positive(2)).log_prob(unit(4, 2, 3, 3))
    p, q, x = D.Normal(1 + 2j, 2.0), D.Normal(0.5j, 1.0), T([1j, 2.0])
        p.mean, p.variance, p.entropy(), p.log_prob(x), p.kl_divergence(q)
    """,
    setup=SETUP,
    tolerance=1e-6,
    continuous=[
        "Laplace(real(3), positive(3))",
        "Exponential(positive(3))",
        "ContinuousBernoulli(unit(3))",
    ],
)

# Paddle's backward pass crashes on these, or reads stray memory; test_maths.py has their gradients.
test_values_alone_agree = agrees(
    f"""
    p, q, x = D.Bernoulli(unit(3)), D.Bernoulli(unit(3)), counts(2, 3) % 2
        {SUMMARY}, D.kl_divergence(p, q)
    p, q, x = D.Binomial(5, unit(3)), D.Binomial(5, unit(3)), counts(2, 3)
        {SUMMARY}, D.kl_divergence(p, q)
    p, x = D.MultivariateNormal(real(3), precision_matrix=square()), real(2, 3); {SUMMARY}
    p, x = D.StudentT(T([3.0, 4, 9], "float64"), real(3), positive(1)), real(2, 3); {SUMMARY}
    p, x = D.Multinomial(4, F.softmax(real(2, 3))), T([1, 0, 3]); {SUMMARY}
    D.Bernoulli(unit(3)).cdf(T([[-1.0], [0.0], [0.5], [1.0]], "float64"))
    """,
    setup=SETUP,
    tolerance=1e-6,
    backward=False,
)

test_plain_parameters_give_paddles_shapes_and_dtypes = agrees(
    """
    draws = map(D.$made.sample, ([], [2, 1]))
        [(x.shape, str(x.dtype), x.stop_gradient) for x in draws]
    """,
    setup=SETUP,
    backward=False,
    made=table("""
        Normal(0, 1)
        Normal([0.0, 1.0], np.ones(2))
        Normal(real(2), positive(3, 1))
        Uniform(0, [1.0, 2.0])
        Uniform(-positive(2), positive(2))
        LogNormal(real(2), positive(2))
        Laplace(0, 1)
        Cauchy(0.0, T([1.0, 2.0]))
        Gumbel(real(2), positive(2))
        StudentT(3.0, leaf(2), [1.0, 2.0])
        Gamma(np.ones(2), 2.0)
        Exponential(positive(2))
        Beta(0.5, 0.5)
        Beta(positive(2), positive(2))
        Dirichlet(positive(2, 3))
        Bernoulli(0.3)
        Binomial(4, 0.5)
        Geometric(0.5)
        Poisson(2)
        ContinuousBernoulli(0.3)
        Categorical(real(2, 3))
        Multinomial(3, unit(2, 3))
        MultivariateNormal(1.0, T([[2.0]]))
        LKJCholesky(3, 2.0)
        LKJCholesky(3, T([1.0, 2.0]), "cvine")
    """),
)

test_transforms_agree = agrees(
    """
    t, x = D.$made, unit(2, 3); y = t(x)
        y, t.inverse(y), t.forward_log_det_jacobian(x), t.inverse_log_det_jacobian(y), [
        tuple(t.forward_shape(x.shape)), tuple(t.inverse_shape(y.shape)), t._codomain.event_rank]
    t = D.AbsTransform(); t(real(3)), t.inverse(unit(3)), t.inverse_log_det_jacobian(unit(3))
    t = D.SoftmaxTransform(); t(real(2, 3)), t.inverse(unit(3)), t.forward_shape([2, 3])
    p = D.TransformedDistribution(D.Normal(real(2, 3), positive(2, 3)), [D.$made])
        p.batch_shape, p.event_shape, p.log_prob(D.$made(unit(2, 3)))
    """,
    setup=SETUP,
    tolerance=1e-6,
    made=table("""
        AffineTransform(T([1.0, 2, 3], "float64"), T([2.0, -1, 3], "float64"))
        ExpTransform()
        PowerTransform(T([2.0, 3, 0.5], "float64"))
        SigmoidTransform()
        TanhTransform()
        ReshapeTransform((2, 3), (6,))
        StickBreakingTransform()
        IndependentTransform(D.ExpTransform(), 1)
        StackTransform([D.ExpTransform(), D.TanhTransform()])
        ExpTransform()(D.IndependentTransform(D.SigmoidTransform(), 1))
    """),
)

test_bad_arguments_raise_paddles_classes = refuses(
    """
    paddle.distribution.$call
    """,
    call=table("""
        Normal(T(0.0), 1.0)
        Normal("0", 1.0)
        Normal(0.0, 1.0).sample(3)
        Normal(1j, 1.0).kl_divergence(paddle.distribution.Normal(0.0, 1.0))
        Cauchy([0.0], 1.0)
        Cauchy(0.0, 1.0).stddev
        Cauchy(0.0, 1.0).cdf(0.5)
        Chi2(T([1.0, 0.0]))
        StudentT(-1.0, 0.0, 1.0)
        Dirichlet(T(1.0))
        Geometric(0.5).pmf(0.5)
        Gamma(1.0, 1.0).kl_divergence(paddle.distribution.Exponential(1.0))
        Poisson(T([1.0, 2.0])).kl_divergence(paddle.distribution.Poisson(1.0))
        Multinomial(0, T([0.5, 0.5]))
        Multinomial(2, T(0.5))
        MultivariateNormal(floats(2))
        MultivariateNormal(floats(2), floats(2))
        LKJCholesky(1)
        LKJCholesky(2, 1.0, "leek")
        Independent(paddle.distribution.Normal(0.0, 1.0), 1)
        Distribution().mean
        Distribution().sample()
        ExponentialFamily().entropy()
        kl_divergence(paddle.distribution.Beta(1.0, 1.0), paddle.distribution.Exponential(1.0))
        kl_divergence(paddle.distribution.Normal(0.0, 1.0), paddle.distribution.Laplace(0.0, 1.0))
        register_kl(int, int)
        TransformedDistribution(paddle.distribution.Normal(0.0, 1.0), [abs])
        SoftmaxTransform()(paddle.distribution.Normal(0.0, 1.0))
        Transform().forward(T(1.0))
        Transform().forward_log_det_jacobian(T(1.0))
        AbsTransform().forward_log_det_jacobian(T(1.0))
        ExpTransform().forward(1.0)
        AffineTransform(0.0, 1.0)
        IndependentTransform(paddle.distribution.ExpTransform(), 0)
        ReshapeTransform((2, 3), (5,))
        ReshapeTransform((2, 3), (6,)).forward_shape((3, 2))
        StackTransform([])
        StackTransform([paddle.distribution.ExpTransform()]).forward(floats(2))
        StickBreakingTransform().forward(T(1.0))
        StickBreakingTransform().inverse_shape(())
    """),
)

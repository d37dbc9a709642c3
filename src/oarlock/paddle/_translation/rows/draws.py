"""Random values. They come from the global generator, whatever seed an op was exported with."""

from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import integer, modest, scalar, sizes
from oarlock.paddle._translation.table import namesakes, rows
from oarlock.paddle.nn import functional as F

namesakes(T, 1, ("bernoulli", "poisson", "standard_gamma"))
namesakes(T, 2, ("binomial",))

rows(
    class_center_sample=lambda label, *, num_classes, num_samples: tuple(
        F.class_center_sample(label, num_classes, num_samples)
    ),
    exponential=lambda x, *, lam: T.zeros_like(x).exponential_(lam),
    gaussian=lambda shape, *, mean, std, dtype: T.randn(sizes(shape), dtype) * std + mean,
    gaussian_inplace=lambda x, *, mean, std: T.randn_like(x) * std + mean,
    gumbel_softmax=lambda x, *, temperature, hard, axis: F.gumbel_softmax(
        x, temperature, hard, axis
    ),
    multinomial=lambda x, count, *, replacement: T.multinomial(
        x, modest(integer(count)), replacement
    ),
    randint=lambda shape, *, low, high, dtype: T.randint(low, high, sizes(shape), dtype),
    randperm=lambda *, n, dtype: T.randperm(modest(n), dtype),
    uniform=lambda shape, low, high, *, dtype: T.uniform(
        sizes(shape), dtype, scalar(low), scalar(high)
    ),
    uniform_inplace=lambda x, *, min, max: T.uniform(x.spec.shape, x.spec.dtype, min, max),
)

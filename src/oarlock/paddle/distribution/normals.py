"""The normal distribution and its relatives."""

import math
from collections.abc import Callable

import numpy as np

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle.distribution.arguments import (
    Parameter,
    Shape,
    array_dtype,
    as_parameter,
    broadcast,
    common_shape,
    from_data,
    like,
    published,
    require_axes,
    require_kind,
    require_positive,
)
from oarlock.paddle.distribution.base import Distribution
from oarlock.paddle.distribution.formulas import log_gamma_draws, where
from oarlock.paddle.distribution.transform import ExpTransform
from oarlock.paddle.distribution.transformed import TransformedDistribution
from oarlock.paddle.tensor import as_complex, eye, randn, uniform
from oarlock.paddle.tensor.linalg.decompositions import cholesky
from oarlock.paddle.tensor.linalg.solvers import triangular_solve

__all__ = ["LogNormal", "MultivariateNormal", "Normal", "StudentT"]

_LOG_ROOT_TAU = math.log(math.tau) / 2


@published
class Normal(Distribution):
    """The normal distribution of mean `loc` and deviation `scale`. `loc` may be complex."""

    def __init__(self, loc: Parameter | complex, scale: Parameter, name: str | None = None) -> None:
        self.name = name or "Normal"
        if loc.is_complex() if isinstance(loc, Tensor) else np.iscomplexobj(loc):
            dtype = loc.dtype.name if isinstance(loc, np.ndarray) else "complex64"
            self.loc = as_parameter(loc, "loc", dtype)
            self.scale = as_parameter(scale, "scale", array_dtype(scale))
        else:
            dtype = "float32" if isinstance(loc, list | tuple) else array_dtype(loc, scale)
            self.loc, self.scale = from_data(dtype, loc=loc, scale=scale)
        self.dtype = self.loc.spec.dtype.label
        super().__init__(common_shape(self.loc, self.scale))

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def sample(self, shape: Shape = (), seed: int = 0) -> Tensor:
        """Draws, which as in Paddle carry gradients. A `seed` other than 0 fixes them."""
        if not args.integer(seed, "seed"):
            return self.rsample(shape)
        parts = uniform([*self._extend_shape(shape), 2], "float64", -1, 1, seed).erfinv()
        noise = as_complex(parts) if self.loc.is_complex() else math.sqrt(2) * parts[..., 0]
        return self.loc + self.scale * noise.astype(self.dtype)

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.loc + self.scale * randn(self._extend_shape(shape), self.dtype)

    def entropy(self) -> Tensor:
        log_scale = self.scale.log().expand(list(self.batch_shape))
        if self.loc.is_complex():
            return 2 * log_scale + (1 + math.log(math.pi))
        return log_scale + (0.5 + _LOG_ROOT_TAU)

    def log_prob(self, value: Tensor) -> Tensor:
        z = (like(value, self.loc) - self.loc) / self.scale
        if self.loc.is_complex():
            return -(z.conj() * z) - 2 * self.scale.log() - math.log(math.pi)
        return -0.5 * z.square() - self.scale.log() - _LOG_ROOT_TAU

    def kl_divergence(self, other: "Normal") -> Tensor:
        require_kind(other, "other", Normal)
        if other.loc.is_complex() != self.loc.is_complex():
            raise ValueError(blame(f"`other` must be {self.dtype} too, but got {other.dtype}"))
        ratio, gap = self.scale / other.scale, (self.loc - other.loc) / other.scale
        spread = ratio.square() - 1 - 2 * ratio.log()
        return gap.conj() * gap + spread if gap.is_complex() else (gap.square() + spread) / 2


@published
class LogNormal(TransformedDistribution):
    """The distribution of `exp(x)`, where `x` is normal with mean `loc` and deviation `scale`."""

    _base: Normal

    def __init__(self, loc: Parameter, scale: Parameter) -> None:
        super().__init__(Normal(loc, scale), [ExpTransform()])
        self.loc, self.scale = self._base.loc, self._base.scale

    @property
    def mean(self) -> Tensor:
        return (self.loc + self._base.variance / 2).exp()

    @property
    def variance(self) -> Tensor:
        return self._base.variance.expm1() * self.mean.square()

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc

    def kl_divergence(self, other: "LogNormal") -> Tensor:
        require_kind(other, "other", LogNormal)
        return self._base.kl_divergence(other._base)


@published
class StudentT(Distribution):
    """Student's t distribution with `df` degrees of freedom, scaled and then moved to `loc`."""

    def __init__(
        self, df: Parameter, loc: Parameter, scale: Parameter, name: str | None = None
    ) -> None:
        self.name = name or "StudentT"
        self.df, self.loc, self.scale = broadcast(df=df, loc=loc, scale=scale)
        require_positive(self.df, "df", or_zero=True)
        require_positive(self.scale, "scale", or_zero=True)
        super().__init__(self.df.shape)

    @property
    def mean(self) -> Tensor:
        return where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / where(self.df > 2, self.df - 2, 1.0)
        return where(self.df > 1, where(self.df > 2, finite, math.inf), math.nan)

    def sample(self, shape: Shape = ()) -> Tensor:
        """Draws, which as in Paddle carry gradients."""
        return self.rsample(shape)

    def rsample(self, shape: Shape = ()) -> Tensor:
        full = self._extend_shape(shape)
        spread = like((-0.5 * log_gamma_draws(self.df / 2, full)).exp(), self.df)
        return self.loc + self.scale * (self.df / 2).sqrt() * spread * randn(full, self.df.dtype)

    def entropy(self) -> Tensor:
        half = self.df.astype("float64") / 2
        tails = (half + 0.5) * ((half + 0.5).digamma() - half.digamma())
        return like(tails, self.df) + self._log_normalizer()

    def log_prob(self, value: Tensor) -> Tensor:
        z = (like(value, self.df) - self.loc) / self.scale
        return -(self.df + 1) / 2 * (z.square() / self.df).log1p() - self._log_normalizer()

    def _log_normalizer(self) -> Tensor:
        half = self.df.astype("float64") / 2  # the two lgammas nearly cancel
        unscaled = half.lgamma() - (half + 0.5).lgamma() + half.log() / 2 + _LOG_ROOT_TAU
        return like(unscaled, self.df) + self.scale.log()


@published
class MultivariateNormal(Distribution):
    """Normal vectors, given by their covariance, its inverse or its Cholesky factor."""

    def __init__(
        self,
        loc: Tensor | float,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        self.covariance_matrix = self.precision_matrix = self.scale_tril = None
        forms = {
            "covariance_matrix": covariance_matrix,
            "precision_matrix": precision_matrix,
            "scale_tril": scale_tril,
        }
        given = [name for name, each in forms.items() if each is not None]
        if len(given) != 1:
            raise ValueError(blame(f"give exactly one of {', '.join(forms)}, but got {given}"))
        (centre,), (name,) = broadcast(loc=loc), given
        centre = centre if centre.ndim else centre.reshape([1])
        matrix = args.tensor(forms[name], name, TypeError).astype(centre.dtype)
        require_axes(matrix, name, 2)
        *batch, size = common_shape(centre, matrix.diagonal(0, -2, -1))
        self.loc, self.dtype = centre.expand([*batch, size]), centre.spec.dtype.label
        setattr(self, name, matrix.expand([*batch, size, size]))
        self._factor = _FACTORS[name](matrix)
        super().__init__(batch, [size])

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._factor.square().sum(-1).expand(self._extend_shape(()))

    def rsample(self, shape: Shape = ()) -> Tensor:
        return self.loc + _applied(self._factor, randn(self._extend_shape(shape), self.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        z = _applied(_lower_inverse(self._factor), like(value, self.loc) - self.loc)
        return -0.5 * z.square().sum(-1) - self._log_normalizer()

    def entropy(self) -> Tensor:
        return (self._log_normalizer() + self.event_shape[0] / 2).expand(list(self.batch_shape))

    def kl_divergence(self, other: "MultivariateNormal") -> Tensor:
        require_kind(other, "other", MultivariateNormal)
        if other.event_shape != self.event_shape:
            wanted, got = self.event_shape[0], other.event_shape[0]
            raise ValueError(blame(f"`other` must be over vectors of {wanted}, but got {got}"))
        whitening = _lower_inverse(other._factor)
        spread = whitening.matmul(self._factor).square().sum([-2, -1]) - self.event_shape[0]
        gap = _applied(whitening, self.loc - other.loc).square().sum(-1)
        return (spread + gap) / 2 + other._log_normalizer() - self._log_normalizer()

    def _log_normalizer(self) -> Tensor:
        return (self._factor.diagonal(0, -2, -1).log() + _LOG_ROOT_TAU).sum(-1)


def _applied(matrices: Tensor, vectors: Tensor) -> Tensor:
    return vectors.unsqueeze(-2).matmul(matrices, transpose_y=True).squeeze(-2)


def _lower_inverse(lower: Tensor) -> Tensor:
    return triangular_solve(lower, eye(lower.shape[-1], dtype=lower.dtype), upper=False)


def _factor_of_inverse(precision: Tensor) -> Tensor:
    # Factoring with the axes reversed gives P = U U', so the covariance is inv(U') inv(U')'.
    return _lower_inverse(cholesky(precision.flip([-2, -1])).flip([-2, -1]).mT)


_FACTORS: dict[str, Callable[[Tensor], Tensor]] = {
    "covariance_matrix": cholesky,
    "precision_matrix": _factor_of_inverse,
    "scale_tril": Tensor.tril,
}

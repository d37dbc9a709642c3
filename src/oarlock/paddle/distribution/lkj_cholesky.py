"""Random correlation matrices, after Lewandowski, Kurowicka and Joe (2009)."""

import math

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle.distribution.arguments import (
    Parameter,
    Shape,
    from_data,
    like,
    published,
    require_kind,
    require_positive,
)
from oarlock.paddle.distribution.base import Distribution
from oarlock.paddle.distribution.formulas import log_gamma_draws
from oarlock.paddle.tensor import arange, diag_embed, eye, finfo, randn

__all__ = ["LKJCholesky"]


@published
class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices whose density is `det ** (concentration - 1)`."""

    def __init__(
        self, dim: int = 2, concentration: Parameter = 1.0, sample_method: str = "onion"
    ) -> None:
        if dim < 2:
            raise ValueError(blame(f"`dim` must be at least 2, but got {dim}"))
        require_kind(dim, "dim", int)
        if sample_method not in ("onion", "cvine"):
            wanted = "be 'onion' or 'cvine'"
            raise ValueError(blame(f"`sample_method` must {wanted}, but got {sample_method!r}"))
        (self.concentration,) = from_data(concentration=concentration)
        require_positive(self.concentration, "concentration")
        self.dim, self.sample_method = dim, sample_method
        self.dtype = self.concentration.spec.dtype.label
        super().__init__(self.concentration.shape, (dim, dim))

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extend_shape(sample_shape)
        # The concentration that is left for each row or column.
        steps = (self.dim - 1 - arange(self.dim, dtype="float64")) / 2
        alphas = detached(self.concentration).astype("float64").unsqueeze(-1) + steps
        drawn = _onion(alphas, shape) if self.sample_method == "onion" else _vine(alphas, shape)
        floor = finfo(self.dtype).tiny * eye(self.dim, dtype=self.dtype)  # keeps it invertible
        return like(drawn, self.concentration) + floor

    def log_prob(self, value: Tensor) -> Tensor:
        rows, eta = arange(1, self.dim, dtype=self.dtype), self.concentration.unsqueeze(-1)
        alpha = eta + (self.dim - 1) / 2
        normalizers = rows / 2 * math.log(math.pi) + (alpha - rows / 2).lgamma() - alpha.lgamma()
        diagonal = like(value, eta).diagonal(0, -2, -1)[..., 1:]
        return ((2 * alpha - 2 - rows) * diagonal.log() - normalizers).sum(-1)


def _onion(alphas: Tensor, shape: list[int]) -> Tensor:
    """Each row is a unit vector: normal draws, and then the root of a chi-squared one."""
    last = (log_gamma_draws(alphas, shape[:-1]) / 2).exp() * math.sqrt(2)
    rows = randn(shape, "float64").tril(-1) + diag_embed(last.clip(min=1e-150))
    return rows / rows.square().sum(-1, keepdim=True).sqrt()


def _vine(alphas: Tensor, shape: list[int]) -> Tensor:
    """Each entry is a partial correlation, times the length that its row has left."""
    of_columns = alphas.roll(-1, -1).unsqueeze(-2)  # the last column is not used
    odds = log_gamma_draws(of_columns, shape) - log_gamma_draws(of_columns, shape)
    turns = (odds / 2).tril(-1).clip(-700, 700)
    shrinking = turns.cosh().log()  # 1 / cosh is the root of 1 - tanh ** 2
    lengths = (shrinking - shrinking.cumsum(-1)).exp()
    return (turns.tanh() + eye(shape[-1], dtype="float64")) * lengths

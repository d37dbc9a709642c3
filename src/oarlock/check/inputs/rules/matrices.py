"""Matrices that are well conditioned, and whose singular values or eigenvalues lie apart."""

import math

import numpy as np
import numpy.typing as npt

from oarlock.check.inputs.recipes import between, integers, ordinary, positive
from oarlock.check.inputs.slots import Recipe, Rules, Slot, constant
from oarlock.check.inputs.storage import Array


def _orthonormal(slot: Slot, rows: int, columns: int) -> Array:
    shape = (*slot.shape[:-2], rows, columns)
    noise: Array = slot.rng.standard_normal(shape)
    if slot.kind == "c":
        noise = noise + 1j * slot.rng.standard_normal(shape)
    return np.linalg.qr(noise).Q


def _spectrum(slot: Slot, count: int) -> Array:
    """Values from 1/2 to 2 whose product, a determinant, stays near 1."""
    steps = np.arange(count) + slot.rng.uniform(0.3, 0.7, (*slot.shape[:-2], 1, count))
    return np.asarray(2.0 ** (2 * steps / count - 1))


def _adjoint(matrix: Array) -> Array:
    return matrix.swapaxes(-1, -2).conj()


def _of_rank(slot: Slot, rank: int) -> Array:
    rows, columns = slot.shape[-2:]
    rank = min(rank, rows, columns)
    left, right = _orthonormal(slot, rows, rank), _orthonormal(slot, columns, rank)
    matrix: Array = left * _spectrum(slot, rank) @ _adjoint(right)
    return matrix if slot.kind in "fc" else np.rint(4 * matrix)


def _self_adjoint(definite: bool) -> Recipe:
    def recipe(slot: Slot) -> Array:
        size = slot.shape[-1]
        signs = 1 if definite else slot.rng.choice([-1, 1], size)
        basis = _orthonormal(slot, size, size)
        matrix = basis * (_spectrum(slot, size) * signs) @ _adjoint(basis)
        return np.asarray((matrix + _adjoint(matrix)) / 2)

    return recipe


def _full_rank(slot: Slot) -> npt.ArrayLike:
    if slot.arguments.get("hermitian"):
        return _self_adjoint(definite=False)(slot)
    return _of_rank(slot, slot.size) if len(slot.shape) > 1 else ordinary(slot)


def _dominant_diagonal(slot: Slot) -> Array:
    """Both triangles are filled, so a function that reads the wrong one is found out."""
    rows, columns = slot.shape[-2:]
    matrix = np.resize(ordinary(slot), slot.shape) / (2 * math.sqrt(rows))
    return np.where(np.eye(rows, columns), slot.rng.uniform(1, 2, slot.shape), matrix)


def _cholesky_factor(slot: Slot) -> Array:
    return (np.triu if slot.arguments["upper"] else np.tril)(_dominant_diagonal(slot))


def _reflectors(slot: Slot) -> Array:
    return ordinary(slot) / math.sqrt(slot.shape[-2])


RULES: Rules = {
    "inv inverse det slogdet solve lstsq pinv cond matrix_power lu qr svd svdvals eig eigvals": {
        "x": _full_rank
    },
    "matrix_rank": {"x": _full_rank, "tol atol rtol": constant(between(0.01, 0.1))},
    # A randomised method is exact only if it is asked for the whole rank.
    "svd_lowrank pca_lowrank": {"x": lambda slot: _of_rank(slot, slot.number("q", 6))},
    "cholesky": {"x": _self_adjoint(definite=True)},
    "eigh eigvalsh": {"x": _self_adjoint(definite=False)},
    "triangular_solve": {"x": _dominant_diagonal},
    "cholesky_inverse": {"x": _cholesky_factor},
    "cholesky_solve": {"y": _cholesky_factor},
    "lu_solve": {"lu": _dominant_diagonal},
    "householder_product ormqr": {"x": _reflectors, "tau": between(1, 1.5)},
    "matrix_exp": {
        "x": lambda slot: ordinary(slot) / math.sqrt(slot.shape[-1] if slot.shape else 1)
    },
    "cov": {"fweights": constant(integers(1, 4)), "aweights": constant(positive)},
}

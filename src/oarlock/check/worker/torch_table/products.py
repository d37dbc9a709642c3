"""Products, norms and distances."""

import string
from typing import Any

import torch
from torch import Tensor

from .entries import Family, require
from .reductions import over_axes
from .values import Axes, affine, axes_of, inexact, listed, per_axis, promoted, unit_for

paddle = Family(in_float32=True)
linalg = Family("linalg.", in_float32=True)
functional = Family("nn.functional.", in_float32=True)

# The default `axis` of `cross`, which asks for the first axis of length 3.
_FIRST_TRIPLE = 9


@paddle
def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Tensor:
    left = x.mT if transpose_x and x.ndim > 1 else x
    right = y.mT if transpose_y and y.ndim > 1 else y
    return torch.matmul(*promoted(left, right))


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return affine(x @ weight, bias=bias)


@paddle
def tensordot(x: Tensor, y: Tensor, axes: Any) -> Tensor:
    """One flat list serves both operands, and the longer of two lists completes the shorter."""
    if isinstance(axes, int):
        return torch.tensordot(x, y, axes)
    nested = axes and isinstance(axes[0], list)
    first, second = per_axis(axes[:2], 2) if nested else (axes, axes)
    return torch.tensordot(x, y, (first + second[len(first) :], second + first[len(second) :]))


@paddle
def einsum(equation: str, operands: tuple[Tensor, ...]) -> Tensor:
    """A label that the output repeats, which torch refuses, puts the values on a diagonal."""
    inputs, _, output = equation.partition("->")
    repeated = [label for label in output if label.isalpha() and output.count(label) > 1]
    if not repeated:
        return torch.einsum(equation, *operands)
    require(all(each.isfinite().all() for each in operands), "NaN or an infinity on a diagonal")
    label, fresh = repeated[0], min(set(string.ascii_letters) - set(equation))
    length = len(torch.einsum(f"{inputs}->{label}", *operands))
    identity = torch.eye(length, dtype=operands[0].dtype)
    spread = f"{inputs},{label}{fresh}->{output.replace(label, fresh, 1)}"
    return einsum(spread, (*operands, identity))


@paddle
def cross(x: Tensor, y: Tensor, axis: int | None) -> Tensor:
    return torch.linalg.cross(x, y, dim=x.shape.index(3) if axis in (None, _FIRST_TRIPLE) else axis)


@linalg
def vector_norm(x: Tensor, p: float, axis: Axes, keepdim: bool, dtype: Any = None) -> Tensor:
    x, axes = x.to(dtype or x.dtype), axes_of(x, axis)
    if p != 2 or ((unit := unit_for(x, axes)) == 1).all():
        return torch.linalg.vector_norm(x, p, axes, keepdim)
    lengths = torch.linalg.vector_norm(x / unit, p, axes, True) * unit
    return lengths if keepdim else lengths.squeeze(axes)


@linalg
def norm(x: Tensor, p: Any, axis: Axes, keepdim: bool, dtype: Any) -> Tensor:
    """Two axes make a matrix norm. Otherwise the elements are one vector."""
    x = x.to(dtype or x.dtype)
    if len(listed(axis)) == 2:
        return torch.linalg.matrix_norm(x, "fro" if p is None else p, axis, keepdim)
    return vector_norm(x, 2 if p in (None, "fro") else p, axis, keepdim)


@paddle
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Written out, since torch.renorm adds 1e-7 to each norm."""
    if x.ndim == 1:  # each element is a slice
        return renorm(x[:, None], p, range(1)[axis], max_norm)[:, 0]
    others = [other for other in range(x.ndim) if other != axis % x.ndim]
    shrunk = x / unit_for(x, others)
    norms = over_axes(lambda rows: vector_norm(rows, p, -1, False), shrunk, others, True)
    return shrunk * torch.where(norms > max_norm, max_norm / norms.clamp(min=max_norm), 1)


@paddle
def pdist(x: Tensor, p: float) -> Tensor:
    distances = torch.pdist(x, p)
    overflows = x.isfinite().all() and distances.isinf().any()
    require(p != torch.inf or not overflows, "a largest difference that overflows")
    return distances


@paddle
def addmm(input: Tensor, x: Tensor, y: Tensor, beta: Any, alpha: Any) -> Tensor:
    if not (x.is_floating_point() or x.is_complex()):
        if beta % 1 or alpha % 1:
            raise ValueError("the factors of integers must be whole")
        beta, alpha = int(beta), int(alpha)
    start = input.masked_fill(torch.tensor(beta == 0), 0)  # as in BLAS, which then does not read it
    return beta * start + alpha * (x @ y)


paddle.define(
    mm=lambda x, mat2: x @ mat2,
    bmm=lambda x, y: torch.bmm(x, y),
    mv=lambda x, vec: torch.mv(x, vec),
    dot=lambda x, y: (x * y).sum(-1, dtype=torch.result_type(x, y)),
    vecdot=lambda x, y, axis: (x.conj() * y).sum(axis),
    inner=lambda x, y: x * y if 1 in (x.numel(), y.numel()) else torch.inner(x, y),
    outer=lambda x, y: torch.outer(x.flatten(), y.flatten()),
    kron=lambda x, y: torch.kron(x.contiguous(), y.contiguous()),
    dist=lambda x, y, p: vector_norm(x - y, p, None, False),
    # `compute_mode` chooses between ways to one result, and this one is the accurate way.
    cdist=lambda x, y, p, compute_mode: torch.cdist(x, y, p, "donot_use_mm_for_euclid_dist"),
)
paddle.alias(baddbmm="addmm", ger="outer", norm="linalg.norm")
linalg.define(
    multi_dot=lambda x: torch.linalg.multi_dot(x),
    matrix_norm=lambda x, p, axis, keepdim: torch.linalg.matrix_norm(x, p, axis, keepdim),
)
linalg.alias(cross="cross", matmul="matmul", vecdot="vecdot")
functional.define(
    linear=linear,
    bilinear=lambda x1, x2, weight, bias: affine(torch.bilinear(x1, x2, weight), bias=bias),
    pairwise_distance=lambda x, y, p, epsilon, keepdim: vector_norm(
        x - y + epsilon, p, -1, keepdim
    ),
)
functional.alias(pdist="pdist")


@functional
def normalize(x: Tensor, p: float, axis: int, epsilon: float) -> Tensor:
    wide = x.double() if x.is_floating_point() else x  # a norm may overflow, and the result not
    if p > 0 and (is_huge := unit_for(wide, [axis]) > 1).any():
        wide = wide / torch.where(is_huge, wide.detach().nan_to_num().abs().amax(axis, True), 1)
    return (wide / vector_norm(wide, p, axis, True).clamp(min=epsilon)).to(inexact(x).dtype)


@functional
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int, eps: float) -> Tensor:
    """Paddle's `eps` bounds the product of the norms, and torch's each of them."""
    x1, x2 = torch.broadcast_tensors(x1, x2)
    dtype = inexact(x1 * x2).dtype
    x1, x2 = (x.double() if x.is_floating_point() else x for x in (x1, x2))
    first, second = unit_for(x1, [axis]), unit_for(x2, [axis])
    x1, x2, least = x1 / first, x2 / second, (eps / first / second).sum(axis)
    lengths = torch.linalg.vector_norm(x1, dim=axis) * torch.linalg.vector_norm(x2, dim=axis)
    return ((x1 * x2).sum(axis) / lengths.clamp(min=least)).to(dtype)

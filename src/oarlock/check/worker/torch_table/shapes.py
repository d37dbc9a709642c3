"""Rearrangements: reshaping, joining, splitting, repeating and diagonals."""

from typing import Any

import torch
from torch import Tensor

from .entries import Family, Formula, require, unary
from .values import Axes, as_dtype, axes_of, like, listed, overwrite, plain, single

paddle = Family()
utils = Family("nn.utils.")


@paddle
def reshape(x: Tensor, shape: list[int]) -> Tensor:
    """A size of 0 copies the input's, unless the input is empty and the 0 can stand."""
    sizes = listed(shape)
    if x.numel():
        sizes = [x.shape[axis] if size == 0 else size for axis, size in enumerate(sizes)]
    return x.reshape(sizes)


@paddle
def unflatten(x: Tensor, axis: int, shape: list[int]) -> Tensor:
    """As in `reshape`, a first size of 0 copies the input's."""
    return x.unflatten(axis, [x.shape[axis], *shape[1:]] if shape[:1] == [0] else shape)


@paddle
def view(x: Tensor, shape_or_dtype: Any) -> Tensor:
    if isinstance(shape_or_dtype, list | tuple):
        return reshape(x, plain(shape_or_dtype))
    require(torch.get_default_dtype() != torch.float64, "bits viewed at another precision")
    return x.view(as_dtype(shape_or_dtype))


@paddle
def unsqueeze(x: Tensor, axis: Axes) -> Tensor:
    for position in listed(axis):
        x = x.unsqueeze(position)
    return x


@paddle
def squeeze(x: Tensor, axis: Axes) -> Tensor:
    return x.squeeze(list({a + x.ndim if a < 0 < x.ndim else a for a in axes_of(x, axis)}))


@paddle
def split(x: Tensor, num_or_sections: Any, axis: Axes) -> Any:
    dim = single(axis)
    if isinstance(num_or_sections, int):
        return x.split([x.shape[dim] // num_or_sections] * num_or_sections, dim)
    rest = x.shape[dim] - sum(size for size in num_or_sections if size != -1)
    return x.split([rest if size == -1 else size for size in num_or_sections], dim)


@paddle
def unstack(x: Tensor, axis: int, num: int | None) -> Any:
    if num not in (None, x.shape[axis]):
        raise ValueError(f"`num` must be {x.shape[axis]}, the size of the axis, but got {num}")
    return x.unbind(axis)


@paddle
def repeat_interleave(x: Tensor, repeats: Any, axis: int | None, output_size: Any) -> Tensor:
    return torch.repeat_interleave(x, repeats, axis, output_size=output_size)


@paddle
def diag(x: Tensor, offset: int, padding_value: float) -> Tensor:
    if x.ndim != 1:
        return torch.diag(x, offset)
    on_diagonal = torch.diag(torch.ones_like(x, dtype=torch.bool), offset)
    return torch.where(on_diagonal, torch.diag(x, offset), like(padding_value, x))


@paddle
def vander(x: Tensor, n: int | None, increasing: bool) -> Tensor:
    """Built from products, since torch.vander has no gradient."""
    columns = len(x) if n is None else n
    factors = torch.where(torch.arange(columns) == 0, like(1, x), x[:, None])
    powers = factors.cumprod(1, dtype=x.dtype)
    return powers if increasing else powers.flip(1)


@utils
def vector_to_parameters(vec: Tensor, parameters: list[Tensor]) -> None:
    pieces = vec.split([parameter.numel() for parameter in parameters])
    for parameter, piece in zip(parameters, pieces, strict=True):
        overwrite(parameter, piece.reshape(parameter.shape).to(parameter.dtype))


def _at_least(function: Formula) -> Formula:
    def formula(inputs: Any) -> Any:
        nested = len(inputs) == 1 and isinstance(inputs[0], list | tuple)
        if nested and all(isinstance(item, Tensor) for item in inputs[0]):
            inputs = inputs[0]
        return function(*map(torch.as_tensor, inputs))

    return formula


paddle.same(torch, _at_least, "atleast_1d atleast_2d atleast_3d")
paddle.same(torch, unary, "column_stack dstack hstack ravel row_stack t view_as_real vstack")
paddle.define(
    as_real=unary(torch.view_as_real),
    as_complex=lambda x: torch.complex(*x.unbind(-1)),
    as_strided=lambda x, shape, stride, offset: x.as_strided(
        shape, stride, offset // x.element_size()
    ),
    view_as=lambda x, other: x.reshape(other.shape),
    flatten=lambda x, start_axis, stop_axis: x.flatten(start_axis, stop_axis),
    unfold=lambda x, axis, size, step: x.unfold(axis, size, step),
    transpose=lambda x, perm: x.permute(perm),
    permute=lambda x, dims: x.permute(dims),
    matrix_transpose=lambda x: x.transpose(-2, -1),
    moveaxis=lambda x, source, destination: x.movedim(source, destination),
    flip=lambda x, axis: x.flip(listed(axis)),
    rot90=lambda x, k, axes: torch.rot90(x, k, axes),
    roll=lambda x, shifts, axis: torch.roll(x, shifts, () if axis is None else axis),
    expand=lambda x, shape: x.expand(listed(shape)),
    expand_as=lambda x, y: x.expand_as(y),
    broadcast_tensors=lambda tensors: torch.broadcast_tensors(*tensors),
    broadcast_shape=lambda x_shape, y_shape: list(torch.broadcast_shapes(x_shape, y_shape)),
    broadcast_shapes=lambda shapes: list(torch.broadcast_shapes(*shapes)),
    tile=lambda x, repeat_times: x.tile(listed(repeat_times)),
    concat=lambda x, axis: torch.cat(x, single(axis)),
    stack=lambda x, axis: torch.stack(x, axis),
    block_diag=lambda inputs: torch.block_diag(*inputs),
    cartesian_prod=lambda x: torch.cartesian_prod(*x),
    combinations=lambda x, r, with_replacement: torch.combinations(x, r, with_replacement),
    chunk=lambda x, chunks, axis: split(x, chunks, axis),
    unbind=lambda x, axis: x.unbind(axis),
    tensor_split=lambda x, num_or_indices, axis: x.tensor_split(num_or_indices, axis),
    hsplit=lambda x, num_or_indices: x.tensor_split(num_or_indices, 1 if x.ndim > 1 else 0),
    vsplit=lambda x, num_or_indices: x.tensor_split(num_or_indices, 0),
    dsplit=lambda x, num_or_indices: x.tensor_split(num_or_indices, 2),
    tril=lambda x, diagonal: x.tril(diagonal),
    triu=lambda x, diagonal: x.triu(diagonal),
    diagflat=lambda x, offset: torch.diagflat(x, offset),
    diag_embed=lambda x, offset, dim1, dim2: torch.diag_embed(x, offset, dim1, dim2),
    diagonal=lambda x, offset, axis1, axis2: x.diagonal(offset, axis1, axis2),
)
paddle.alias(
    broadcast_to="expand",
    cat="concat",
    concatenate="concat",
    reverse="flip",
    swapaxes="transpose",
    swapdims="transpose",
    view_as_complex="as_complex",
)
utils.define(
    parameters_to_vector=lambda parameters: torch.cat([p.detach().flatten() for p in parameters]),
)
Family("nn.functional.").alias(diag_embed="diag_embed")

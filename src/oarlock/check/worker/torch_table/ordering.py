"""Sorting, searching, order statistics and distinct values."""

from typing import Any

import torch
from torch import Tensor

from .entries import Family, Formula, require
from .reductions import over_axes
from .values import Axes, inexact, number, single

paddle = Family()
rounded_once = Family(in_float32=True)


def _position(function: Formula) -> Formula:
    return lambda x, axis, keepdim, dtype: function(x, single(axis), keepdim).to(dtype)


def _median(lower: Formula, quantile: Formula) -> Formula:
    """The mean of the two middle values, or in mode `min` the lower one and its index."""

    def formula(x: Tensor, axis: Axes, keepdim: bool, mode: str) -> Any:
        if mode == "avg":
            wide = x.to(torch.promote_types(x.dtype, torch.get_default_dtype()))
            return _quantile(quantile)(wide, 0.5, axis, keepdim, "linear")
        if isinstance(axis, int):
            return lower(x, axis, keepdim)
        return over_axes(lambda rows: lower(rows, -1).values, x, axis, keepdim)

    return formula


def _quantile(function: Formula) -> Formula:
    def formula(x: Tensor, q: Any, axis: Axes, keepdim: bool, interpolation: str) -> Tensor:
        levels = torch.as_tensor(q, dtype=torch.float64).detach()
        # Only several levels add an axis.
        levels = levels.reshape(()) if levels.numel() == 1 else levels

        def of_rows(rows: Tensor) -> Tensor:
            if not rows.numel():
                # torch refuses these. The mean has the right shape, and is NaN for an empty row.
                return rows.double().mean(-1).expand((*levels.shape, *rows.shape[:-1]))
            return function(rows.double(), levels, -1, interpolation=interpolation)

        return over_axes(of_rows, x, axis, keepdim).to(inexact(x).dtype)

    return formula


def _selected(values: Tensor, extras: list[tuple[bool, Tensor]], dtype: Any) -> Any:
    wanted = [extra.to(dtype) for asked, extra in extras if asked]
    return (values, *wanted) if wanted else values


@paddle
def unique(
    x: Tensor,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    dtype: Any,
    sorted: bool,
) -> Any:
    """The values ascend whatever `sorted` says, as in torch."""
    require(axis is None or not x.isnan().any(), "the order of slices with NaN")
    values, inverse, counts = torch.unique(x.detach(), sorted, True, True, axis)
    inverse = inverse.flatten()
    first = torch.zeros_like(counts).scatter_reduce(
        0, inverse, torch.arange(len(inverse)), "amin", include_self=False
    )
    extras = [(return_index, first), (return_inverse, inverse), (return_counts, counts)]
    return _selected(values, extras, dtype)


@paddle
def unique_consecutive(
    x: Tensor, return_inverse: bool, return_counts: bool, axis: Axes, dtype: Any
) -> Any:
    values, inverse, counts = torch.unique_consecutive(x.detach(), True, True, single(axis))
    return _selected(values, [(return_inverse, inverse.flatten()), (return_counts, counts)], dtype)


@paddle
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    right = right or side == "right"
    if sorted_sequence.isnan().any():  # it sorts last, and torch loses its way
        sorted_sequence = sorted_sequence if sorter is None else sorted_sequence.gather(-1, sorter)
        sequence, wanted = sorted_sequence[..., None, :], torch.atleast_1d(values)[..., None]
        precedes = (sequence <= wanted) if right else (sequence < wanted)
        places = (precedes | (wanted.isnan() & (right | ~sequence.isnan()))).sum(-1)
        return places.reshape(values.shape).to(torch.int32 if out_int32 else torch.int64)
    return torch.searchsorted(
        sorted_sequence, values, out_int32=out_int32, right=right, sorter=sorter
    )


@paddle
def mode(x: Tensor, axis: int, keepdim: bool) -> Any:
    require(not x.isnan().any(), "NaN, which equals nothing and which torch cannot sort here")
    return x.mode(axis, keepdim)


paddle.same(torch, _position, "argmax argmin")
paddle.define(
    # The stable order is one of those that an unstable sort may give.
    sort=lambda x, axis, descending, stable: x.sort(dim=axis, descending=descending, stable=True)[
        0
    ],
    argsort=lambda x, axis, descending, stable: x.argsort(
        dim=axis, descending=descending, stable=True
    ),
    msort=lambda x: x.msort(),
    topk=lambda x, k, axis, largest, sorted: x.topk(number(k), single(axis, -1), largest),
    kthvalue=lambda x, k, axis, keepdim: x.kthvalue(k, single(axis, -1), keepdim),
    bucketize=lambda x, sorted_sequence, out_int32, right: searchsorted(
        sorted_sequence, x, out_int32, right
    ),
)
Family(in_float32=True, follows_input=True).same(torch, _quantile, "quantile nanquantile")
paddle.define(
    median=_median(torch.median, torch.quantile),
    nanmedian=_median(torch.nanmedian, torch.nanquantile),
)

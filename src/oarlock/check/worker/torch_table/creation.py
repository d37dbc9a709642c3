"""New tensors: constants, ranges, copies, casts and random draws."""

import math
from typing import Any, NoReturn

import torch
from torch import Tensor

from .entries import Family, Formula, Random
from .values import as_dtype, exact, listed, number, overwrite

paddle = Family()
method = Family("Tensor.")


def _or_float(dtype: Any) -> Any:
    return dtype or torch.get_default_dtype()


def _from_data(data: Any, dtype: Any = None) -> Tensor:
    """A tensor from a tensor, a number, or nested lists of either."""
    if isinstance(data, Tensor):
        return data.to(dtype or data.dtype, copy=True)
    if isinstance(data, list | tuple) and any(isinstance(v, Tensor | list | tuple) for v in data):
        return torch.stack([_from_data(item, dtype) for item in data])
    return torch.tensor(data) if dtype is None else exact(data).to(dtype)


@paddle
def full(shape: Any, fill_value: Any, dtype: Any) -> Tensor:
    value = float(fill_value) if isinstance(fill_value, str) else number(fill_value)
    if dtype is None and isinstance(value, bool | complex):
        dtype = torch.bool if isinstance(value, bool) else torch.complex128
    return exact(value).to(_or_float(dtype)).expand(listed(shape)).clone()


def _stepped(count: Formula, whole_dtype: Any) -> Formula:
    """A range, given how many steps its span holds and its dtype if every bound is whole."""

    def formula(start: Any, end: Any, step: Any, dtype: Any) -> Tensor:
        start, end, step = map(number, (0, start, step) if end is None else (start, end, step))
        whole = all(isinstance(value, int) for value in (start, end, step))
        steps = torch.arange(max(count((end - start) / step), 0))
        values = start + step * (steps if whole else steps.double())
        return values.to(_or_float(dtype or (whole_dtype if whole else None)))

    return formula


def _spaced(start: Any, stop: Any, num: Any) -> Tensor:
    return torch.linspace(number(start), number(stop), *listed(num), dtype=torch.float64)


@paddle
def eye(num_rows: Any, num_columns: Any, dtype: Any) -> Tensor:
    columns = num_rows if num_columns is None else num_columns
    return torch.eye(*listed(num_rows), *listed(columns)).to(_or_float(dtype))


@paddle
def assign(x: Any, output: Tensor | None) -> Tensor:
    """A number becomes a vector, and numbers keep the precision that NumPy gives them."""
    holds_tensors = any(isinstance(item, Tensor) for item in listed(x))
    value = _from_data(x) if holds_tensors else exact(listed(x))
    return value if output is None else overwrite(output, value)


@paddle
def to_tensor(data: Any, dtype: Any, stop_gradient: bool) -> Tensor:
    made = _from_data(data, dtype)
    return made.detach() if stop_gradient else made


@paddle
def meshgrid(args: Any) -> Any:
    vectors = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
    return torch.meshgrid(*vectors, indexing="ij")


paddle.define(
    arange=_stepped(math.ceil, torch.int64),
    range=_stepped(lambda span: math.floor(span) + 1, None),
    zeros=lambda shape, dtype: full(shape, 0, dtype),
    ones=lambda shape, dtype: full(shape, 1, dtype),
    zeros_like=lambda x, dtype: full(x.shape, 0, dtype or x.dtype),
    ones_like=lambda x, dtype: full(x.shape, 1, dtype or x.dtype),
    full_like=lambda x, fill_value, dtype: full(x.shape, fill_value, dtype or x.dtype),
    linspace=lambda start, stop, num, dtype: _spaced(start, stop, num).to(_or_float(dtype)),
    logspace=lambda start, stop, num, base, dtype: (number(base) ** _spaced(start, stop, num)).to(
        _or_float(dtype)
    ),
    tril_indices=lambda row, col, offset, dtype: torch.tril_indices(
        row, row if col is None else col, offset, dtype=dtype
    ),
    triu_indices=lambda row, col, offset, dtype: torch.triu_indices(
        row, row if col is None else col, offset, dtype=dtype
    ),
    as_tensor=_from_data,
    asarray=_from_data,
    cast=lambda x, dtype: x.to(dtype),
    clone=lambda x: x.clone(),
)


def drawn(shape: Any, dtype: Any = None) -> NoReturn:
    raise Random(torch.empty(listed(shape), dtype=_or_float(dtype)))


def drawn_like(x: Tensor, dtype: Any = None) -> NoReturn:
    drawn(x.shape, dtype or x.dtype)


@paddle
def normal(mean: Any, std: Any, shape: Any) -> NoReturn:
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        drawn_like(mean + std)
    drawn(shape, as_dtype("complex64") if isinstance(mean, complex) else None)


paddle.define(
    empty=drawn,
    rand=drawn,
    randn=drawn,
    standard_normal=drawn,
    empty_like=drawn_like,
    rand_like=drawn_like,
    randn_like=drawn_like,
    poisson=drawn_like,
    standard_gamma=drawn_like,
    log_normal=normal,
    uniform=lambda shape, dtype, min, max, seed: drawn(shape, dtype),
    randint=lambda low, high, shape, dtype: drawn(shape, dtype or torch.int64),
    randint_like=lambda x, low, high, dtype: drawn_like(x, dtype),
    randperm=lambda n, dtype: drawn(n, dtype),
    bernoulli=lambda x, p: drawn_like(x),
    binomial=lambda count, prob: drawn_like(count + prob, torch.int64),
    multinomial=lambda x, num_samples, replacement: drawn(
        [*x.shape[:-1], *listed(num_samples)], torch.int64
    ),
    normal_=lambda x, mean, std: drawn_like(x),
    log_normal_=lambda x, mean, std: drawn_like(x),
    cauchy_=lambda x, loc, scale: drawn_like(x),
    geometric_=lambda x, probs: drawn_like(x),
)
method.define(
    new_zeros=lambda x, size, dtype: full(size, 0, dtype or x.dtype),
    new_ones=lambda x, size, dtype: full(size, 1, dtype or x.dtype),
    new_full=lambda x, size, fill_value, dtype: full(size, fill_value, dtype or x.dtype),
    new_empty=lambda x, size, dtype: drawn(size, dtype or x.dtype),
    random_=lambda x, from_, to: drawn_like(x),
    exponential_=lambda x, lam: drawn_like(x),
    uniform_=lambda x, min, max, seed: drawn_like(x),
)

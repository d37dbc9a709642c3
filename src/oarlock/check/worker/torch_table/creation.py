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
    if dtype is None and isinstance(fill_value, bool | complex):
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


def _is_whole(dtype: Any) -> bool:
    return dtype is not None and not (dtype.is_floating_point or dtype.is_complex)


def _bound(value: Any, dtype: Any) -> Any:
    """Paddle cuts the bounds and the base to an integer dtype before it spaces anything."""
    return exact(number(value)).to(dtype).item() if _is_whole(dtype) else number(value)


def _spaced(start: Any, stop: Any, num: Any, dtype: Any) -> Tensor:
    halves = _bound(start, dtype) / 2, _bound(stop, dtype) / 2  # whose span cannot overflow
    values = torch.linspace(*halves, *listed(num), dtype=torch.float64) * 2
    # Before the cut to integers, a rounding error must not cost a unit.
    return values.round(decimals=9) if _is_whole(dtype) else values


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
    linspace=lambda start, stop, num, dtype: _spaced(start, stop, num, dtype).to(_or_float(dtype)),
    logspace=lambda start, stop, num, base, dtype: (
        _bound(base, dtype) ** _spaced(start, stop, num, dtype)
    ).to(_or_float(dtype)),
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


def continuous(shape: Any, dtype: Any = None) -> NoReturn:
    """A draw that no integer can hold, and for which torch so has no kernel."""
    torch.rand(1, dtype=_or_float(dtype))
    drawn(shape, dtype)


def continuous_like(x: Tensor, dtype: Any = None) -> NoReturn:
    continuous(x.shape, dtype or x.dtype)


def real_like(x: Tensor, dtype: Any = None) -> NoReturn:
    """A draw that takes only real floats in `x`."""
    x.new_empty(1).exponential_()
    drawn_like(x, dtype)


@paddle
def normal(mean: Any, std: Any, shape: Any) -> NoReturn:
    if isinstance(mean, Tensor) and isinstance(std, Tensor):
        continuous_like(std.reshape(mean.shape), mean.dtype)
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        given = mean if isinstance(mean, Tensor) else std
        is_complex = isinstance(mean, complex) and given.is_floating_point()
        dtype = torch.promote_types(given.dtype, torch.complex64) if is_complex else None
        continuous_like(given, dtype)
    drawn(shape, as_dtype("complex64") if isinstance(mean, complex) else None)


@paddle
def multinomial(x: Tensor, num_samples: Any, replacement: bool) -> NoReturn:
    (count,) = listed(num_samples)
    chosen = torch.multinomial(x, count, bool(replacement))
    if not replacement and (x.count_nonzero(-1) < count).any():
        raise ValueError("a row has too few weights above 0")
    raise Random(chosen)


paddle.define(
    empty=drawn,
    rand=continuous,
    randn=continuous,
    standard_normal=continuous,
    empty_like=drawn_like,
    rand_like=continuous_like,
    randn_like=continuous_like,
    poisson=real_like,
    standard_gamma=real_like,
    log_normal=normal,
    uniform=lambda shape, dtype, min, max, seed: continuous(shape, dtype),
    randint=lambda low, high, shape, dtype: drawn(shape, dtype or torch.int64),
    randint_like=lambda x, low, high, dtype: drawn_like(x, dtype),
    randperm=lambda n, dtype: drawn(n, dtype),
    bernoulli=lambda x, p: real_like(x),
    binomial=lambda count, prob: real_like(torch.broadcast_tensors(count, prob)[1], torch.int64),
    normal_=lambda x, mean, std: continuous_like(x),
    log_normal_=lambda x, mean, std: continuous_like(x),
    cauchy_=lambda x, loc, scale: real_like(x),
    geometric_=lambda x, probs: real_like(x),
)
method.define(
    new_zeros=lambda x, size, dtype: full(size, 0, dtype or x.dtype),
    new_ones=lambda x, size, dtype: full(size, 1, dtype or x.dtype),
    new_full=lambda x, size, fill_value, dtype: full(size, fill_value, dtype or x.dtype),
    new_empty=lambda x, size, dtype: drawn(size, dtype or x.dtype),
    random_=lambda x, from_, to: drawn_like(x),
    exponential_=lambda x, lam: real_like(x),
    uniform_=lambda x, min, max, seed: continuous_like(x),
)

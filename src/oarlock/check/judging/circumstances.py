"""Differences that only the order of operations decides, told apart element by element.

They are still findings. A rule may excuse them for the functions that promise no order.
"""

from collections.abc import Callable

import numpy as np

from oarlock.check.calls import Call
from oarlock.check.inputs import TensorInput
from oarlock.check.inputs.storage import limits
from oarlock.check.judging.comparison import distance
from oarlock.check.judging.tolerances import Precision, Tolerance, Values

OVERFLOW = "overflow"
REFERENCE_OVERFLOW = "overflow in the reference"
NEITHER_FINITE = "neither is finite"
SPOILED = "spoiled matrix"

_HUGE = 2.0**-4  # of the dtype's largest number
_EPSILONS = 32
_NOISE_RATIO = 32


def by_overflow(
    call: Call,
    got: Values,
    wanted: Values,
    differs: Values,
    precision: Precision,
    recomputed: Callable[[Call], Values | None],
) -> str:
    """Whether each element that `differs` has a huge term, and overflows or is lost beside it."""
    huge = {at: mask for at, each in enumerate(call.tensors) if (mask := _is_huge(each)).any()}
    if not huge:
        return ""
    is_lost = distance(got, wanted) <= _lost(call, precision)
    if not (is_lost | ~np.isfinite(got) | ~np.isfinite(wanted))[differs].all():
        return ""
    first, second = (recomputed(_tamed(call.widened(), huge, seed)) for seed in (0, 1))
    if first is None or second is None or not (first != second)[differs].all():
        return ""
    is_sound = np.isfinite(got[differs]).all()
    return REFERENCE_OVERFLOW if is_sound else OVERFLOW


def by_infinities(got: Values, wanted: Values, differs: Values) -> str:
    """Whether the two differ only in the choice between NaN and an infinity."""
    is_open = (np.isnan(got) & np.isinf(wanted)) | (np.isinf(got) & np.isnan(wanted))
    return NEITHER_FINITE if is_open[differs].all() else ""


def by_spoiling(
    call: Call, whole: Values, got: Values, wanted: Values, differs: Values, precision: Precision
) -> str:
    """Whether the two only spread a NaN, an infinity or a huge number otherwise in its matrix.

    `whole` is the subject's part as it came, with the axes of the batch.
    """
    inputs = [each for each in call.tensors if each.array.dtype.kind in "fc"]
    odd = [~np.isfinite(each.array) | _is_huge(each) for each in inputs]
    if not any(each.any() for each in odd):
        return ""
    # Dividing by an infinity gives a number, but nothing may make one of a NaN.
    has_nan = any(np.isnan(each.array).any() for each in inputs)
    excused = ~np.isfinite(got) | (~np.isfinite(wanted) & (not has_nan))
    if call.case.name == "lu":  # beside a NaN or an infinity, any row may be the pivot
        kept = np.isnan(whole) if has_nan else ~np.isfinite(whole)
        excused |= kept.any() or whole.dtype.kind == "i"
    if not (excused | (distance(got, wanted) <= _lost(call, precision)))[differs].all():
        return ""
    batch = max((each.shape[:-2] for each in odd), key=len)
    spoiled = np.any([_by_matrix(each, batch) for each in odd], 0)
    if call.case.name == "slogdet" and whole.shape == (2, *batch):  # signs, then logarithms
        whole, differs = np.moveaxis(whole, 0, -1), np.moveaxis(differs, 0, -1)
    touched = ~np.isfinite(whole) | (differs if differs.shape == whole.shape else False)
    return "" if (_by_matrix(touched, batch) & ~spoiled).any() else SPOILED


def _by_matrix(chosen: Values, batch: tuple[int, ...]) -> Values:
    """Which matrices of the batch have a chosen element."""
    if chosen.shape[: len(batch)] != batch:
        return np.full(batch, chosen.any())
    return np.asarray(chosen.any(tuple(range(len(batch), chosen.ndim))))


def _is_huge(tensor: TensorInput) -> Values:
    if tensor.array.dtype.kind not in "fc":
        return np.zeros(tensor.array.shape, bool)
    sizes = abs(tensor.array.real)
    return np.asarray(np.isfinite(sizes) & (sizes >= _HUGE * limits(tensor.dtype)[1]))


def _lost(call: Call, precision: Precision) -> float:
    """What rounding can lose beside the call's huge numbers."""
    sizes = [abs(each.array.real[_is_huge(each)]).max(initial=0) for each in call.tensors]
    return _EPSILONS * precision.epsilon * float(max(sizes))


def _tamed(call: Call, huge: dict[int, Values], seed: int) -> Call:
    """The call with ordinary numbers in place of the huge ones."""
    random = np.random.default_rng(seed)
    for position, mask in huge.items():
        ordinary = random.uniform(1, 2, mask.shape)
        call = call.with_array(position, np.where(mask, ordinary, call.tensors[position].array))
    return call


def by_noise(got: Values, wanted: Values, truth: Values) -> str:
    """In the call's own precision, the reference strays about as far from float64's result."""
    mine, theirs = (distance(each, truth).max(initial=0) for each in (got, wanted))
    return "noisy reference" if mine <= _NOISE_RATIO * theirs < np.inf else ""


def by_nan_in_subject(call: Call, got: Values, differs: Values) -> str:
    """The subject differs only in having NaN just where its first input has it."""
    given = call.tensors[0].array if call.tensors else np.empty(0)
    is_kept = given.shape == got.shape and (np.isnan(got) & np.isnan(given))[differs].all()
    return "kept NaN" if is_kept else ""


def by_ties(given: Values, got: Values, wanted: Values, tolerance: Tolerance) -> str:
    """Two gradients of `given` differ only in how its equal elements share their total."""
    if given.shape != got.shape or got.dtype.kind != "f":
        return ""
    groups = np.unique(given, return_inverse=True)[1].reshape(-1)
    mine, theirs, sizes = (np.bincount(groups, x.reshape(-1)) for x in (got, wanted, abs(wanted)))
    return "ties" if (abs(mine - theirs) <= tolerance.rtol * sizes).all() else ""


def by_nan_in_reference(call: Call, wanted: Values, differs: Values) -> str:
    """An input is not finite, and the reference has NaN wherever the subject has another value."""
    floats = [each.array for each in call.tensors if each.array.dtype.kind in "fc"]
    is_spoiled = not all(np.isfinite(each).all() for each in floats)
    is_lost = differs.any() and np.isnan(wanted[differs]).all()
    return "spoiled reference" if is_spoiled and is_lost else ""

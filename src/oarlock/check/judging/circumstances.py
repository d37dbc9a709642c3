"""Differences that only the order of operations decides, told apart element by element.

They are still findings. A rule may excuse them for the functions that promise no order.
"""

import sys
from collections.abc import Callable

import numpy as np

from oarlock.check.calls import Call
from oarlock.check.inputs import TensorInput
from oarlock.check.inputs.storage import limits
from oarlock.check.judging.comparison import distance, widen
from oarlock.check.judging.tolerances import Precision, Tolerance, Values

OVERFLOW = "overflow"
REFERENCE_OVERFLOW = "overflow in the reference"
NEITHER_FINITE = "neither is finite"
SPOILED = "spoiled matrix"

_HUGE = 2.0**-4  # of the dtype's largest number
_DOMINANT = 2.0**10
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
    first, second, signed = (recomputed(_tamed(call.widened(), huge, seed)) for seed in range(3))
    if first is None or second is None:
        return ""
    if not ((first != second) | (signed is not None and first != signed))[differs].all():
        return ""
    is_sound = np.isfinite(got[differs]).all()
    return REFERENCE_OVERFLOW if is_sound else OVERFLOW


def by_range(call: Call, got: Values, wanted: Values, differs: Values, precision: Precision) -> str:
    """Where the two differ one has overflowed or vanished, and an input or the other is huge."""
    mine, theirs = abs(widen(got[differs])), abs(widen(wanted[differs]))
    is_beyond = ~np.isfinite(mine) | ~np.isfinite(theirs) | (mine == 0) | (theirs == 0)
    has_huge = any(_is_huge(each).any() for each in call.tensors)
    is_near = np.minimum(mine, theirs) >= _HUGE * min(precision.largest, sys.float_info.max)
    return "out of range" if (is_beyond & (has_huge | is_near)).all() else ""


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
    # Beside a NaN or an infinity any row may be the pivot, which decides a sign too.
    if call.case.name == "lu" or (call.case.name == "slogdet" and not has_nan):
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


def by_singularity(call: Call, differs: Values, precision: Precision) -> str:
    """Whether the first columns of each matrix with a difference are dependent but for rounding."""
    given = call.tensors[0].array
    if given.ndim < 2 or not given.size or not np.isfinite(given).all():
        return ""
    batch = given.shape[:-2]
    if call.case.name == "slogdet" and differs.shape == (2, *batch):
        differs = np.moveaxis(differs, 0, -1)
    columns = widen(given[_by_matrix(differs, batch)][..., : min(given.shape[-2:])])
    values = np.linalg.svd(columns, compute_uv=False)
    is_singular = values[..., -1] <= _EPSILONS * precision.epsilon * values[..., 0]
    return "singular matrix" if is_singular.all() else ""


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
    """The call with ordinary numbers in place of the huge ones.

    From the third seed on they keep their sign and still dominate, as a rectifier needs them to.
    """
    random = np.random.default_rng(seed)
    for position, mask in huge.items():
        given, ordinary = call.tensors[position].array, random.uniform(1, 2, mask.shape)
        if seed > 1:
            ordinary *= np.copysign(_DOMINANT, given.real)
        call = call.with_array(position, np.where(mask, ordinary, given))
    return call


def by_noise(got: Values, truth: Values, noise: Values) -> str:
    """The reference's own rounding errors, `noise`, are about as large as the subject's."""
    mine, theirs = distance(got, truth).max(initial=0), noise.max(initial=0)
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
    """An input is not finite or is huge, and the reference has NaN wherever the two differ."""
    if not (differs.any() and np.isnan(wanted[differs]).all()):
        return ""
    floats = [each for each in call.tensors if each.array.dtype.kind in "fc"]
    if not all(np.isfinite(each.array).all() for each in floats):
        return "spoiled reference"
    return "lost reference" if any(_is_huge(each).any() for each in floats) else ""

"""Whether two builds computed the same thing, so that their times may be compared.

This guards a ratio against a build that skips the work. `oarlock check` judges accuracy.
"""

import numpy as np

from oarlock.check.cases import DTYPES
from oarlock.check.worker.wire import Array, Message

# Shares of the largest value, by bytes in a float. Long float32 sums differ by a tenth of theirs.
_TOLERANCES = {1: 0.25, 2: 0.05}
_USUAL_TOLERANCE = 1e-3
# Gradients that cancel to zero are all rounding, and inputs are of the order of one.
_LEAST_SCALE = 0.01


def difference(ours: Message, theirs: Message, by_value: bool) -> str | None:
    """How the replies to two stagings differ, if they do."""
    mine, others = ours["results"], theirs["results"]
    if len(mine) != len(others):
        return f"it gives {len(others)} results, and the subject {len(mine)}"
    for at, (a, b) in enumerate(zip(mine, others, strict=True)):
        if a is None or b is None:  # frameworks differ in which inputs get a gradient
            continue
        if a["size"] != b["size"]:
            return f"result {at} has {b['size']:,} elements, and the subject's {a['size']:,}"
        if by_value and not _are_close(a["values"], b["values"]):
            return f"result {at} has other values than the subject's"
    return None


def _are_close(ours: Array, theirs: Array) -> bool:
    floats = [DTYPES[each.dtype] for each in (ours, theirs) if each.dtype in DTYPES]
    narrowest = min((each.itemsize for each in floats if each.kind == "f"), default=8)
    a, b = ours.values.astype(complex), theirs.values.astype(complex)
    scale = np.abs(b[np.isfinite(b)]).max(initial=_LEAST_SCALE)
    allowed = _TOLERANCES.get(narrowest, _USUAL_TOLERANCE) * scale
    return bool(np.allclose(a, b, rtol=0, atol=allowed, equal_nan=True))

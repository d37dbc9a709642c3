"""Ratios of times, with confidence intervals.

One sample is one process's time. Memory layout and hash seeds make processes differ by several
percent, which no number of repeats inside one process can reveal. The estimates are trimmed means
of logarithms with Yuen's intervals, so one unlucky process moves neither much.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_TRIMMED = 0.2  # from each end


@dataclass(frozen=True)
class Ratio:
    log: float
    error: float  # the standard error of `log`
    freedom: float  # its degrees of freedom; 0 when one sample allows no interval

    @property
    def value(self) -> float:
        return math.exp(self.log)

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Two-sided."""
        from scipy.special import stdtrit

        if not self.freedom:
            return 0.0, math.inf
        reach = float(stdtrit(self.freedom, (1 + confidence) / 2)) * self.error
        reach = min(reach, 100.0)  # two samples and a high confidence would overflow
        return math.exp(self.log - reach), math.exp(self.log + reach)

    def inverse(self) -> "Ratio":
        return Ratio(-self.log, self.error, self.freedom)


def paired(above: Sequence[float], below: Sequence[float]) -> Ratio:
    """The ratio of times that were taken side by side, which cancels a machine's drift."""
    return _trimmed_mean(np.log(above) - np.log(below))


def unpaired(above: Sequence[float], below: Sequence[float]) -> Ratio:
    """The ratio of times from separate runs."""
    a, b = _trimmed_mean(np.log(above)), _trimmed_mean(np.log(below))
    error = math.hypot(a.error, b.error)
    freedom = min(a.freedom, b.freedom)
    if freedom and error:  # Welch's
        freedom = error**4 / (a.error**4 / a.freedom + b.error**4 / b.freedom)
    return Ratio(a.log - b.log, error, freedom)


def geometric_mean(pairs: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Ratio:
    """Of several paired ratios. A process times all rows, so its mean over them is one sample."""
    count = min(len(above) for above, _ in pairs)
    logs = [np.log(above[:count]) - np.log(below[:count]) for above, below in pairs]
    spread = _trimmed_mean(np.mean(logs, axis=0))
    centre = float(np.mean([paired(*pair).log for pair in pairs]))
    return Ratio(centre, spread.error, spread.freedom)


def _trimmed_mean(logs: NDArray[np.float64]) -> Ratio:
    ordered, cut = np.sort(logs), int(_TRIMMED * len(logs))
    kept = ordered[cut : len(ordered) - cut]
    if len(kept) == 1:
        return Ratio(float(kept[0]), 0.0, 0)
    winsorised = np.clip(ordered, kept[0], kept[-1])
    squares = float(np.sum((winsorised - winsorised.mean()) ** 2))
    error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))
    return Ratio(float(kept.mean()), error, len(kept) - 1)

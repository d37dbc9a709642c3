"""The time of whole steps, which a profiler takes whether or not it records."""

from time import perf_counter_ns

__all__: list[str] = []

_WARM_UP_STEPS = 10  # which the closing summary leaves out


class _Tally:
    def __init__(self) -> None:
        self.count, self.total, self.least, self.most = 0, 0.0, float("inf"), 0.0

    def add(self, value: float) -> None:
        self.count, self.total = self.count + 1, self.total + value
        self.least, self.most = min(self.least, value), max(self.most, value)

    @property
    def mean(self) -> float:
        return self.total / self.count


class _Period:
    def __init__(self) -> None:
        self.reads, self.steps, self.speeds, self.samples = _Tally(), _Tally(), _Tally(), 0

    @property
    def speed(self) -> float:
        return self.samples / self.steps.total


class Pace:
    def __init__(self) -> None:
        self._recent, self._whole = _Period(), _Period()
        self._steps, self._counts_samples, self._last = 0, True, perf_counter_ns()

    def _periods(self) -> list[_Period]:
        return [self._recent, self._whole] if self._steps >= _WARM_UP_STEPS else [self._recent]

    def read(self, nanoseconds: int) -> None:
        for period in self._periods():
            period.reads.add(nanoseconds / 1e9)

    def step(self, samples: int | None) -> None:
        earlier, self._last = self._last, perf_counter_ns()
        seconds = max(self._last - earlier, 1) / 1e9
        self._counts_samples &= samples is not None
        count = samples if samples is not None and self._counts_samples else 1
        for period in self._periods():
            period.steps.add(seconds)
            period.speeds.add(count / seconds)
            period.samples += count
        self._steps += 1

    def _unit(self, unit: str) -> str:
        return f"{unit}/s" if self._counts_samples else "steps/s"

    def since_last_asked(self, unit: str) -> str:
        period, self._recent = self._recent, _Period()
        text = f" reader_cost: {period.reads.mean:.5f} s" if period.reads.count else ""
        if period.steps.count:
            text += f" batch_cost: {period.steps.mean:.5f} s"
            text += f" ips: {period.speed:.3f} {self._unit(unit)}"
        return text

    def summary(self) -> list[str]:
        whole = self._whole
        if not whole.steps.count:
            return []
        lines = ["Perf Summary".center(100, "=")]
        rows = {"batch_cost": (whole.steps.mean, whole.steps), "ips": (whole.speed, whole.speeds)}
        if whole.reads.count:
            lines.append(f"Reader Ratio: {whole.reads.total / whole.steps.total:.3%}")
            rows = {"reader_cost": (whole.reads.mean, whole.reads)} | rows
        lines.append(f"Time Unit: s, IPS Unit: {self._unit('samples')}")
        cells = [["", "avg", "max", "min"]] + [
            [name, *(f"{each:.5f}" for each in (mean, tally.most, tally.least))]
            for name, (mean, tally) in rows.items()
        ]
        return lines + [f"| {' | '.join(cell.center(15) for cell in row)} |" for row in cells]

"""What a run checks, against what, and within which limits."""

from dataclasses import dataclass


class UsageError(Exception):
    """The run cannot go on as asked. The message says what to change."""


@dataclass(frozen=True)
class Settings:
    subject: str = "oarlock"
    python: str | None = None  # the interpreter that has real Paddle, if not this one
    mode: str = "eager"
    device: str = "cpu"
    amp: str | None = None  # the dtype that mixed precision casts to
    against: str = "torch"
    timeout: float = 60.0  # seconds for one call, forward and backward
    memory: int = 4096  # MiB for one worker
    seed: int = 0
    rules: tuple[str, ...] = ()  # files of design differences, beside those that ship
    exceptions: bool = False  # whether a rejection must have the reference's exception class
    atol: float | None = None  # these two replace the tolerances by dtype
    rtol: float | None = None

    def __str__(self) -> str:
        amp = f" with {self.amp} AMP" if self.amp else ""
        subject = f"{self.subject} ({self.mode}, {self.device}{amp})"
        tolerances = {"atol": self.atol, "rtol": self.rtol}
        given = [f"{name} {value:g}" for name, value in tolerances.items() if value is not None]
        given += ["exception classes too"] if self.exceptions else []
        return ", ".join([f"{subject} against {self.against}", f"seed {self.seed}", *given])

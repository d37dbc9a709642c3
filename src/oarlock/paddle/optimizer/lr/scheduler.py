"""The base of schedulers. Its attributes have Paddle's names, which subclasses rely on."""

import numbers
import warnings
from collections.abc import Mapping
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["LRScheduler"]

PACKAGE = "paddle.optimizer.lr"


def require(
    holds: object, name: str, wanted: str, value: object, error: type[Exception] = ValueError
) -> None:
    if not holds:
        raise error(blame(f"`{name}` must be {wanted}, but got {value!r}"))


def amount(value: Any, name: str) -> float:
    """A number that is not negative."""
    require(isinstance(value, numbers.Real), name, "a number", value, TypeError)
    require(not value < 0, name, "at least 0", value)
    return float(value)


def period(value: Any, name: str, error: type[Exception] = ValueError) -> int:
    """A positive number of steps. `error` is for an integer that is too small."""
    require(isinstance(value, numbers.Integral), name, "an integer", value, TypeError)
    return checks.at_least(value, name, 1, error)


@public(PACKAGE)
class LRScheduler:
    """A learning rate that changes at each `step()`. A subclass defines `get_lr`.

    `last_epoch` is the step to continue after, and `verbose` prints each new rate.
    """

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.base_lr = self.last_lr = amount(learning_rate, "learning_rate")
        self.last_epoch, self.verbose = last_epoch, verbose
        if last_epoch != -1:
            self.last_lr = self._resumed_rate()
        self.step()

    def _resumed_rate(self) -> float:
        """The rate at `last_epoch`, for a subclass whose `get_lr` builds on the last rate."""
        return self.base_lr

    def __call__(self) -> float:
        """The current learning rate."""
        return self.last_lr

    def get_lr(self) -> float:
        """Compute the learning rate for `last_epoch`."""
        raise NotImplementedError(blame(f"{type(self).__name__} must define `get_lr`"))

    def step(self, epoch: int | None = None) -> None:
        """Move on by one step, or to `epoch`."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # A subclass whose `get_lr` builds on the last rate has this method for jumps.
        direct = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
        self._announce((direct or self.get_lr)())

    def _announce(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {rate}.")

    def state_keys(self) -> None:
        """Set `keys` to the attributes that `state_dict` holds."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """What resuming needs."""
        self.state_keys()
        kept = {key: vars(self)[key] for key in self.keys if key in vars(self)}
        return {k: checks.real(v, k) if isinstance(v, Tensor) else v for k, v in kept.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`."""
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise RuntimeError(blame(f"`state_dict` must hold {missing}, but does not"))
        vars(self).update({key: state_dict[key] for key in self.keys})
        if spare := [key for key in state_dict if key not in self.keys]:
            warnings.warn(blame(f"{type(self).__name__} has no use for {spare}"), stacklevel=2)

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The same as `set_state_dict`."""
        self.set_state_dict(state_dict)

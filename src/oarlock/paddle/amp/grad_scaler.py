"""Scaling the loss, so that small float16 gradients do not become 0."""

import enum
import functools
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.leaves import grad_of
from oarlock.backends.api import placed_now
from oarlock.core.dtype import bfloat16, float32
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.amp.auto_cast import latest_dtype
from oarlock.paddle.framework import checks
from oarlock.paddle.optimizer.optimizer import updating

__all__ = ["AmpScaler", "GradScaler", "OptimizerState"]

_SAVED = (
    "incr_ratio", "decr_ratio", "incr_every_n_steps", "decr_every_n_nan_or_inf", "incr_count",
    "decr_count", "use_dynamic_loss_scaling",
)  # fmt: skip


@public("paddle.amp")
class OptimizerState(enum.Enum):
    """How far an optimizer has come since the scaler's last update."""

    INIT = 0
    UNSCALED = 1
    STEPPED = 2


@public("paddle.amp")
class AmpScaler:
    """`GradScaler` with other defaults, and only `minimize` to take a step."""

    _scale: Tensor

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**15,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 1000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        self._enable = bool(enable)
        self._use_dynamic_loss_scaling = self._enable and bool(use_dynamic_loss_scaling)
        self.set_init_loss_scaling(init_loss_scaling if enable else 1.0)
        self.set_incr_ratio(incr_ratio)
        self.set_decr_ratio(decr_ratio)
        self.set_incr_every_n_steps(incr_every_n_steps)
        self.set_decr_every_n_nan_or_inf(decr_every_n_nan_or_inf)
        self._incr_count = self._decr_count = 0
        self._found_inf = False
        self._progress: dict[int, tuple[OptimizerState, bool]] = {}
        """By an optimizer's id, with whether its gradients overflowed."""

    def scale(self, var: Tensor) -> Tensor:
        """`var` times the scale, in float32 or wider. With bfloat16, dynamic scaling turns off."""
        args.tensor(var, "var", TypeError)
        if self._use_dynamic_loss_scaling and latest_dtype() is bfloat16:
            self._enable = self._use_dynamic_loss_scaling = False
            self.set_init_loss_scaling(1.0)
            warnings.warn(blame("bfloat16 needs no scaling, so the scaler is off"), stacklevel=2)
        if not self._enable:
            return var
        with using(mode().casting(None)):
            wide, self._scale = var.spec.dtype.widened, placed_now(self._scale, var.spec.device)
            return ops.cast(var, wide) * ops.cast(ops.reshape(self._scale, ()), wide)

    def minimize(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale, call the optimizer's `minimize` unless a gradient overflowed, and update."""
        result = optimizer.minimize(*args, **kwargs) if self._may_step(optimizer) else (None, None)
        self._update()
        return result

    def _may_step(self, optimizer: Any) -> bool:
        if not self._enable:
            return True
        if id(optimizer) not in self._progress:
            self._unscale(optimizer)
        state, overflowed = self._progress.pop(id(optimizer))
        if self._use_dynamic_loss_scaling:
            self._progress[id(optimizer)] = OptimizerState.STEPPED, overflowed
        if state is OptimizerState.STEPPED:
            raise RuntimeError(blame("this optimizer has stepped already; call `update` first"))
        return not overflowed

    def _unscale(self, optimizer: Any) -> None:
        if not self._enable:
            return
        if id(optimizer) in self._progress:
            raise RuntimeError(blame("these gradients are unscaled already; call `update` first"))
        groups = [g["params"] if isinstance(g, dict) else [g] for g in optimizer._param_groups]
        with updating():
            inverse, finite = 1.0 / ops.reshape(self._scale, ()), []
            for parameter in {id(each): each for group in groups for each in group}.values():
                if (grad := grad_of(parameter)) is not None:
                    ops.write(grad, ops.cast(grad, grad.spec.dtype.widened) * inverse)
                    finite.append(ops.reduce_all(ops.isfinite(grad), tuple(range(grad.spec.rank))))
            self._found_inf = bool(finite) and not functools.reduce(ops.bitwise_and, finite)
        self._progress[id(optimizer)] = OptimizerState.UNSCALED, self._found_inf

    def _update(self) -> None:
        overflows = [overflowed for _, overflowed in self._progress.values()]
        self._progress.clear()
        if not self._use_dynamic_loss_scaling or not overflows:
            return
        self._incr_count = 0 if any(overflows) else self._incr_count + 1
        self._decr_count = self._decr_count + 1 if any(overflows) else 0
        scale = checks.real(self._scale, "scale")
        if self._decr_count >= self._decr_every_n_nan_or_inf:
            print(
                f"Found inf or nan, so the scale falls from {scale} to {scale * self._decr_ratio}"
            )
            self._rescale(scale * self._decr_ratio)
        elif self._incr_count >= self._incr_every_n_steps:
            self._rescale(scale * self._incr_ratio)

    def _rescale(self, scale: float) -> None:
        self._incr_count = self._decr_count = 0
        limits = np.finfo(np.float32)
        if float(limits.tiny) <= scale <= float(limits.max):  # 0 and infinity would stay for good
            self._scale = ops.full((1,), scale, float32)

    def is_enable(self) -> bool:
        """Whether the loss is scaled at all."""
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        """Whether the scale adapts to overflows."""
        return self._use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        """The scale that was last set or loaded."""
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """Start again from this scale."""
        scale = checks.real(new_init_loss_scaling, "init_loss_scaling")
        if not scale > 0:
            raise ValueError(blame(f"`init_loss_scaling` must be positive, but got {scale}"))
        self._init_loss_scaling, self._scale = new_init_loss_scaling, ops.full((1,), scale, float32)

    def get_incr_ratio(self) -> float:
        """The factor by which the scale grows."""
        return self._incr_ratio

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        """Change the factor by which the scale grows."""
        if not new_incr_ratio > 1:
            raise AssertionError(blame(f"`incr_ratio` must be above 1, but got {new_incr_ratio}"))
        self._incr_ratio = new_incr_ratio

    def get_decr_ratio(self) -> float:
        """The factor by which the scale shrinks."""
        return self._decr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        """Change the factor by which the scale shrinks."""
        if not new_decr_ratio < 1:
            raise AssertionError(blame(f"`decr_ratio` must be below 1, but got {new_decr_ratio}"))
        self._decr_ratio = new_decr_ratio

    def get_incr_every_n_steps(self) -> int:
        """How many good steps in a row make the scale grow."""
        return self._incr_every_n_steps

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        """Change how many good steps in a row make the scale grow."""
        self._incr_every_n_steps = checks.at_least(new_incr_every_n_steps, "incr_every_n_steps", 1)

    def get_decr_every_n_nan_or_inf(self) -> int:
        """How many overflows in a row make the scale shrink."""
        return self._decr_every_n_nan_or_inf

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        """Change how many overflows in a row make the scale shrink."""
        name = "decr_every_n_nan_or_inf"
        self._decr_every_n_nan_or_inf = checks.at_least(new_decr_every_n_nan_or_inf, name, 1)

    def state_dict(self) -> dict[str, Any]:
        """The scale, the settings and the counts; nothing for a scaler that is off."""
        if not self._enable:
            return {}
        settings = {name: getattr(self, f"_{name}") for name in _SAVED}
        return {"scale": args.values_of(self._scale).copy(), **settings}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`."""
        if not self._enable:
            return
        if missing := [name for name in ("scale", *_SAVED) if name not in state_dict]:
            raise RuntimeError(blame(f"`state_dict` must hold {missing}; was its scaler off?"))
        self.set_init_loss_scaling(args.real(state_dict["scale"], "scale"))
        vars(self).update({f"_{name}": state_dict[name] for name in _SAVED})


@public("paddle.amp")
class GradScaler(AmpScaler):
    """Multiplies the loss by a scale, divides the gradients by it, and skips steps that overflow.

    The scale shrinks by `decr_ratio` after `decr_every_n_nan_or_inf` overflows in a row, and
    grows by `incr_ratio` after `incr_every_n_steps` steps without one.
    """

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**16,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        ratios, counts = (incr_ratio, decr_ratio), (incr_every_n_steps, decr_every_n_nan_or_inf)
        super().__init__(enable, init_loss_scaling, *ratios, *counts, use_dynamic_loss_scaling)

    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimizer's gradients by the scale now, as for clipping them."""
        self._unscale(optimizer)

    def step(self, optimizer: Any) -> None:
        """Unscale if need be, and call the optimizer's `step` unless a gradient overflowed."""
        if self._may_step(optimizer):
            optimizer.step()

    def update(self) -> None:
        """Adapt the scale to the steps since the last update."""
        self._update()

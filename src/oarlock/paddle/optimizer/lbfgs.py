"""Limited-memory BFGS."""

import copy
import functools
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from oarlock import ops
from oarlock.autograd.leaves import grad_of
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase
from oarlock.paddle.optimizer.groups import Decay, Parameters
from oarlock.paddle.optimizer.line_search import Trial, strong_wolfe
from oarlock.paddle.optimizer.optimizer import Optimizer, updating

__all__ = ["LBFGS"]

_LEAST_CURVATURE = 1e-10


@public("paddle.optimizer")
class LBFGS(Optimizer):
    """Quasi-Newton descent over all parameters at once. `step` takes a closure.

    `line_search_fn` is None for steps of `learning_rate`, or "strong_wolfe".
    """

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-07,
        tolerance_change: float = 1e-09,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(1.0, parameters, weight_decay, grad_clip, name)
        self._params: list[Tensor] = [p for group in self._groups() for p in group["params"]]
        penalties = [self.regularization, *[group.get("weight_decay") for group in self._groups()]]
        if grad_clip is not None or any(getattr(each, "_coeff", each) for each in penalties):
            problem = "`weight_decay` and `grad_clip` have no effect, as in Paddle"
            warnings.warn(blame(f"{problem}; add a penalty to the closure's loss"), stacklevel=2)
        self.learning_rate = checks.real(learning_rate, "learning_rate")
        self.max_iter = checks.at_least(max_iter, "max_iter", 1)
        self.max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad, self.tolerance_change = tolerance_grad, tolerance_change
        self.history_size = checks.at_least(history_size, "history_size", 1)
        self.line_search_fn = line_search_fn
        self.state: dict[str, Any] = {}

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        """Iterate up to `max_iter` times, and give the loss from before.

        `closure()` clears the gradients, computes the loss, calls its `backward` and returns it.
        """
        if self.line_search_fn not in (None, "strong_wolfe"):
            wanted = 'None or "strong_wolfe"'
            got = self.line_search_fn
            raise RuntimeError(blame(f"`line_search_fn` must be {wanted}, but got {got!r}"))
        state, recording = self.state, mode().recording(True)
        losses: list[Tensor] = []
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)

        def evaluate() -> tuple[float, Tensor]:
            with using(recording):
                loss = closure()
            losses.extend([] if losses else [loss])
            state["func_evals"] += 1
            return checks.real(loss, "the closure's loss"), self._flat_gradient()

        with updating():
            self._iterate(evaluate)
        return losses[0]

    def _iterate(self, evaluate: Callable[[], tuple[float, Tensor]]) -> None:
        state = self.state
        last_evaluation = state["func_evals"] + self.max_eval
        loss, grad = evaluate()
        for remaining in reversed(range(self.max_iter)):
            if _largest(grad) <= self.tolerance_grad:
                return
            state["n_iter"] += 1
            is_first = state["n_iter"] == 1
            direction = self._start(grad) if is_first else self._direction(grad)
            step = self.learning_rate
            if is_first:
                step *= min(1.0, 1 / _dot(grad, ops.sign(grad)))
            state.update(d=direction, alpha=step, prev_flat_grad=grad, prev_loss=loss)
            start, longest = Trial(0.0, loss, _dot(grad, direction), grad), _largest(direction)
            if start.slope > -self.tolerance_change:
                return
            if self.line_search_fn is not None:
                attempt = functools.partial(self._attempt, evaluate, direction)
                step, loss, _, grad = strong_wolfe(attempt, start, step, longest)
                state["alpha"] = step
            self._move(direction, step)
            if self.line_search_fn is None and remaining:
                loss, grad = evaluate()
            is_stuck = min(longest * abs(step), abs(loss - start.loss)) < self.tolerance_change
            if is_stuck or state["func_evals"] >= last_evaluation:
                return

    def _start(self, grad: Tensor) -> Tensor:
        self.state.update(old_yk=[], old_sk=[], ro=[], H_diag=ops.full((), 1, grad.spec.dtype))
        return -grad

    def _direction(self, grad: Tensor) -> Tensor:
        """Learn from the last step, and apply the inverse Hessian by the two-loop recursion."""
        state = self.state
        change: Tensor = grad - state["prev_flat_grad"]
        move: Tensor = state["d"] * state["alpha"]
        curvature = _inner(change, move)
        if checks.real(curvature, "curvature") > _LEAST_CURVATURE:
            for key, value in {"old_yk": change, "old_sk": move, "ro": 1.0 / curvature}.items():
                state[key] = [*state[key], value][-self.history_size :]
            state["H_diag"] = curvature / _inner(change, change)
        history = list(zip(state["old_yk"], state["old_sk"], state["ro"], strict=True))
        direction: Tensor = -grad
        weights: list[Tensor] = []
        for change, move, inverse in reversed(history):
            weights.append(_inner(move, direction) * inverse)
            direction = direction - change * weights[-1]
        direction = ops.multiply(direction, state["H_diag"])
        for change, move, inverse in history:
            direction = direction + move * (weights.pop() - _inner(change, direction) * inverse)
        return direction

    def _attempt(
        self, evaluate: Callable[[], tuple[float, Tensor]], direction: Tensor, step: float
    ) -> Trial:
        before = [ops.copy(parameter) for parameter in self._params]
        self._move(direction, step)
        try:
            loss, grad = evaluate()
        finally:
            for parameter, values in zip(self._params, before, strict=True):
                ops.write(parameter, values)
        return Trial(step, loss, _dot(grad, direction), grad)

    def _flat_gradient(self) -> Tensor:
        grads = [(grad_of(parameter), parameter.spec) for parameter in self._params]
        parts = [ops.zeros(spec) if grad is None else detached(grad) for grad, spec in grads]
        return ops.concat([ops.reshape(part, (part.spec.size,)) for part in parts], 0)

    def _move(self, direction: Tensor, step: float) -> None:
        start = 0
        for parameter in self._params:
            size = math.prod(args.sizes_of(parameter))
            part = ops.reshape(ops.narrow(direction, 0, start, size), parameter.spec.shape)
            ops.write(parameter, parameter + part * step)
            start += size

    def state_dict(self) -> dict[str, Any]:
        """The history of steps and the counts, under "state"."""
        return {"state": dict(self.state)}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`."""
        if not isinstance(state_dict.get("state"), Mapping):
            raise AssertionError(blame("`state_dict` must hold the dict `state`, but does not"))
        self.state = copy.deepcopy(dict(state_dict["state"]))

    load_state_dict = set_state_dict

    def minimize(self, *given: Any, **named: Any) -> NoReturn:
        """Not available: the loss has to be evaluated again and again."""
        raise NotImplementedError(blame("`minimize` cannot repeat the loss; use `step(closure)`"))


def _inner(x: Tensor, y: Tensor) -> Tensor:
    return ops.reduce_sum(x * y, (0,))


def _dot(x: Tensor, y: Tensor) -> float:
    return checks.real(_inner(x, y), "a product")


def _largest(x: Tensor) -> float:
    return checks.real(ops.reduce_max(ops.absolute(x), (0,)), "a size") if x.spec.size else 0.0

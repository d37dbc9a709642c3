"""Runs a snippet on the `paddle` that it is handed. `against_paddle` describes the language."""

import functools
import warnings

import numpy as np
from observations import Raised, evaluate, observe


class Inputs:
    """Tensors that are the same on every framework."""

    def __init__(self, paddle):
        self._paddle = paddle
        self._random = np.random.default_rng(0)
        self.leaves = []

    def _tensor(self, values, dtype):
        if dtype == "bfloat16" or dtype.startswith("float8"):
            # Eighths are exact, so how a framework rounds cannot matter.
            return self._tensor(np.round(values * 8) / 8, "float32").astype(dtype)
        return self._paddle.to_tensor(np.asarray(values).astype(dtype))

    def floats(self, *shape, low=-2, high=2, dtype="float32"):
        draw = functools.partial(self._random.uniform, low, high, shape)
        return self._tensor(draw() + 1j * draw() if "complex" in dtype else draw(), dtype)

    def leaf(self, *shape, **options):
        self.leaves.append(self.floats(*shape, **options))
        self.leaves[-1].stop_gradient = False
        return self.leaves[-1]

    def ints(self, *shape, low=0, high=10, dtype="int64"):
        return self._tensor(self._random.integers(low, high, shape), dtype)

    def bools(self, *shape):
        return self.ints(*shape, high=2, dtype="bool")


def run(paddle, source, backward):
    """The snippet's result and its leaves' gradients, or what it raised."""
    inputs = Inputs(paddle)
    names = {name: getattr(inputs, name) for name in ("floats", "leaf", "ints", "bools")}
    names |= {"paddle": paddle, "np": np, "T": paddle.to_tensor, "F": paddle.nn.functional}
    try:
        with warnings.catch_warnings(action="ignore"):
            result = evaluate(source, names)
            seen = {"result": observe(result, paddle)}
            if backward and inputs.leaves:
                seen["gradients"] = _gradients(paddle, result, inputs)
    except SyntaxError:
        raise
    except Exception as error:
        return Raised.of(error)
    finally:
        paddle.set_default_dtype("float32")
        paddle.set_grad_enabled(True)
    return seen


def _gradients(paddle, result, inputs):
    roots = list({id(x): x for x in _tensors_in(paddle, result) if _is_live(x)}.values())
    if not roots:
        return None
    weights = [inputs.floats(*x.shape, dtype=str(x.dtype).removeprefix("paddle.")) for x in roots]
    paddle.autograd.backward(roots, weights)
    # Paddle gives None or zeros for an input that does not matter, depending on the op.
    grads = [x.grad if x.grad is not None else paddle.zeros_like(x) for x in inputs.leaves]
    return [observe(grad, paddle)._replace(stop_gradient=None) for grad in grads]


def _is_live(x):
    return not x.stop_gradient and ("float" in str(x.dtype) or "complex" in str(x.dtype))


def _tensors_in(paddle, value):
    if isinstance(value, list | tuple):
        return [x for each in value for x in _tensors_in(paddle, each)]
    return [value] if isinstance(value, paddle.Tensor) else []

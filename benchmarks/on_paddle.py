"""What is timed under `to_static`, in Paddle's API, which both Paddle and Oarlock run."""

from collections.abc import Callable
from functools import partial
from typing import Any

import paddle
import paddle.nn.functional as F

from benchmarks import graphs
from benchmarks.models.recipes import Run
from benchmarks.models.steps import trainer


# Paddle's `to_static` cannot read the source of a lambda inside a dict.
def _rms_norm(x: Any, gain: Any) -> Any:
    return x * paddle.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * gain


def _swiglu(gate: Any, x: Any) -> Any:
    return F.silu(gate) * x


def _masked_softmax(x: Any, mask: Any) -> Any:
    return F.softmax(x * 0.125 + mask, -1)


_CHAINS = {"RMSNorm": _rms_norm, "SwiGLU": _swiglu, "scaled masked softmax": _masked_softmax}
_to_static = partial(paddle.jit.to_static, full_graph=True, backend=None)


def chain(name: str) -> Callable[[], Any]:
    tensors, function = [paddle.to_tensor(each) for each in graphs.operands(name)], _CHAINS[name]
    return _at_its_best(
        lambda compiled: partial(_to_static(function) if compiled else function, *tensors)
    )


def compiled_step(name: str) -> Callable[[], Any]:
    return _at_its_best(lambda compiled: trainer("paddle", Run(name, compiled)).step)


def _at_its_best(make: Callable[[bool], Callable[[], Any]]) -> Callable[[], Any]:
    if paddle.__name__ != "paddle":  # Oarlock's rows are about `to_static`
        return make(True)
    return graphs.fastest(partial(make, True), partial(make, False))

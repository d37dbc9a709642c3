"""What is timed under `to_static`, and how a peer's faster way to run it is found."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.models.recipes import Array, Shape

CHAINS: dict[str, list[Shape]] = {
    "RMSNorm": [(2048, 1024), (1024,)],
    "SwiGLU": [(2048, 1024), (2048, 1024)],
    "scaled masked softmax": [(8, 8, 256, 256), (8, 1, 256, 256)],
}


@dataclass(frozen=True)
class Step:
    """A workload of `oarlock bench`. Frameworks must agree on the results of its first calls."""

    name: str
    maker: str
    module: str = "benchmarks.on_paddle"
    phases = ("step",)

    def load(self):
        return self._request

    def _request(self, framework: str, phase: str) -> dict[str, object]:
        module = "benchmarks.on_torch" if framework == "torch" else self.module
        step = [module, self.maker, self.name]
        return {"step": step, "has_one_answer": True, "seed": 0, "wide": False}


def operands(name: str) -> list[Array]:
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in CHAINS[name]]


def fastest(*makers: Callable[[], Callable[[], Any]]) -> Callable[[], Any]:
    """A fresh call from the maker whose calls take least time: eager, say, or compiled."""

    def seconds(make: Callable[[], Callable[[], Any]]) -> float:
        timer = timeit.Timer(make())
        timer.timeit(3)
        return min(timer.repeat(15, 3))

    return min(makers, key=seconds)()

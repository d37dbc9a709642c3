"""One framework's part in a check: `worker FRAMEWORK DEVICE JOB IS_QUICK ANSWER_FILE`."""

import contextlib
import importlib
import io
import pickle
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import graphs
from benchmarks.devices.__main__ import ROOT, STEP
from benchmarks.models import recipes
from benchmarks.models.steps import trainer

_WARM_UP_CALLS, _ROUNDS, _CALLS_PER_ROUND = 12, 9, 20


class Side(NamedTuple):
    framework: str
    making: Callable[[], contextlib.AbstractContextManager[Any]]
    """Puts new tensors on the device. In torch that slows every call, so it is not left on."""
    wait: Callable[[], None]


def name(side: Side, is_quick: bool) -> str:
    import paddle

    return f"{paddle.get_device()}, {paddle.device.get_device_name()}"


def demo(side: Side, is_quick: bool) -> tuple[str, dict[str, int]]:
    import oarlock

    sys.argv[1:] = ["--epochs", "1"] * is_quick
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(ROOT / "examples" / "train_digits.py"), run_name="__main__")
    return printed.getvalue(), oarlock.fallbacks()


def speed(side: Side, is_quick: bool) -> dict[str, Any]:
    """Seconds for a call, with its results. torch runs eagerly, and Oarlock under `to_static`."""
    is_torch = side.framework == "torch"
    chains = importlib.import_module("benchmarks.on_torch" if is_torch else "benchmarks.on_paddle")
    if is_quick:
        _shrink()
    found = {}
    for chain in graphs.CHAINS:
        with side.making():
            call = chains.eager_chain(chain) if is_torch else chains.chain(chain)
        found[chain] = _seconds(call, side.wait, is_quick), call().cpu().numpy()
    with side.making():
        run = recipes.Run("gpt", compiled=not is_torch)
        checked = trainer(side.framework, run, dropout=False)
        timed = checked if is_quick else trainer(side.framework, run)
    # Enough steps for the last to be replays, as the timed ones are.
    losses = np.array([checked.step().item() for _ in range(2 if is_quick else 8)])
    found[STEP] = _seconds(timed.step, side.wait, is_quick), losses
    return found


def _shrink() -> None:
    for shapes in graphs.CHAINS.values():
        shapes[:] = [tuple(max(size // 16, min(size, 2)) for size in shape) for shape in shapes]
    small = {"shape": (2, 4), "classes": 16, "vocabulary": 16}
    recipes.RECIPES["gpt"], recipes.LAYERS = recipes.RECIPES["gpt"]._replace(**small), 1


def _seconds(call: Callable[[], Any], wait: Callable[[], None], is_quick: bool) -> float:
    def of_round(calls: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    of_round(1 if is_quick else _WARM_UP_CALLS)
    if is_quick:
        return of_round(1)
    return statistics.median(of_round(_CALLS_PER_ROUND) for _ in range(_ROUNDS))


def _side(framework: str, device: str) -> Side:
    if framework == "torch":
        import torch

        place = torch.device(device)
        is_gpu = place.type == "cuda"
        return Side(framework, lambda: place, lambda: is_gpu and torch.cuda.synchronize(place))
    import paddle

    try:
        paddle.set_device(device)
    except ValueError as error:
        sys.exit(str(error))
    return Side(framework, contextlib.nullcontext, paddle.device.synchronize)


if __name__ == "__main__":
    framework, device, job, is_quick, answer = sys.argv[1:]
    result = globals()[job](_side(framework, device), is_quick == "1")
    Path(answer).write_bytes(pickle.dumps(result))

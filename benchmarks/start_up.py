"""The whole time of a process that only imports `paddle`, launcher included.

`python -m benchmarks.start_up` times the demo instead, until the end of its first step.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.markdown import table
from oarlock import alias
from oarlock.check.bench.contenders import AS_IT_COMES
from oarlock.check.bench.report import duration
from oarlock.check.bench.results import Problem, Row, Timing

NAME = "import paddle"
# For each framework, what takes the place of `python`, and the module that the import must give.
_STARTS = {
    "oarlock": ([sys.executable, "-m", "oarlock", "run"], "oarlock.paddle"),
    "paddle": ([sys.executable], "paddle"),
}
_DEMO = Path(__file__).parents[1] / "examples" / "train_digits.py"
# The demo clears its gradients at the end of each step.
_UNTIL_FIRST_STEP = f"""
import os, runpy, paddle
paddle.optimizer.Optimizer.clear_grad = lambda self: print("stepped", flush=True) or os._exit(0)
runpy.run_path({str(_DEMO)!r}, run_name="__main__")
"""


def measure(processes: int) -> Row:
    timings = {framework: Timing() for framework in _STARTS}
    timings["torch"] = Timing(problem=Problem("unsupported", "torch is no `paddle`"))
    environment = alias.without_shim(os.environ)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "only_import.py")
        script.write_text("import paddle\nprint(paddle.__name__)\n")
        for turn in range(processes + 1):
            for framework, (python, module) in _STARTS.items():
                start = time.perf_counter()
                process = subprocess.run(
                    [*python, script], env=environment, capture_output=True, text=True, timeout=120
                )
                seconds = time.perf_counter() - start
                if process.stdout.split()[-1:] != [module]:
                    timings[framework].problem = Problem("error", process.stdout + process.stderr)
                elif turn:  # the first fills the caches of files and bytecode
                    timings[framework].samples.setdefault(AS_IT_COMES, []).append(seconds)
    return Row(NAME, "start-up", timings)


def first_steps() -> list[float]:
    """The seconds from the start of the process, with an empty kernel cache and then with that."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "first_step.py")
        script.write_text(_UNTIL_FIRST_STEP)
        environment = alias.without_shim(os.environ) | {"OARLOCK_CACHE_DIR": f"{folder}/kernels"}
        for _ in range(2):
            start = time.perf_counter()
            process = subprocess.run(
                [*_STARTS["oarlock"][0], script], env=environment, capture_output=True, text=True
            )
            times.append(time.perf_counter() - start)
            if process.stdout.split() != ["stepped"]:
                raise RuntimeError(f"the demo took no step:\n{process.stderr}")
    return times


if __name__ == "__main__":
    cells = ["The demo's first step ends after", *map(duration, first_steps())]
    print(*table(["Kernel cache", "Empty", "Filled"], [cells]), sep="\n")

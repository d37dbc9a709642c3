"""The whole time of a process that only imports `paddle`, launcher included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from oarlock import alias
from oarlock.check.bench.contenders import AS_IT_COMES
from oarlock.check.bench.results import Problem, Row, Timing

NAME = "import paddle"
# For each framework, what takes the place of `python`, and the module that the import must give.
_STARTS = {
    "oarlock": ([sys.executable, "-m", "oarlock", "run"], "oarlock.paddle"),
    "paddle": ([sys.executable], "paddle"),
}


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

"""Run one model on one framework in this process: `python -m benchmarks.models.one bert`."""

import argparse
import cProfile
import json
import os
import pstats
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.models.recipes import RECIPES, Run
from benchmarks.models.steps import trainer

ROOT = Path(__file__).parents[2]


def mebibytes(field: str) -> float:
    """One of the figures that Linux keeps of this process's memory."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) / 1024


def figures_apart(*arguments: str, threads: int | None = None) -> dict[str, float]:
    """What this command prints in a fresh process, with the framework as it comes."""
    from oarlock import alias

    environment = alias.without_shim(os.environ)
    environment |= {"OARLOCK_NUM_THREADS": str(threads)} if threads else {}
    command = [sys.executable, "-m", "benchmarks.models.one", *arguments]
    output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    figures: dict[str, float] = json.loads(output.splitlines()[-1])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models.one", description=__doc__)
    add = parser.add_argument
    add("model", choices=RECIPES)
    add("--on", choices=["oarlock", "paddle", "torch"], default="oarlock")
    add("--compiled", action="store_true", help="under to_static or torch.compile")
    add("--channels-last", action="store_true", help="for torch's convolutions")
    add("--batches", type=int, default=1, metavar="N", help="multiply the batch")
    add("--steps", type=int, default=3, metavar="N", help="after the first (default: 3)")
    add("--calls", action="store_true", help="list the Python functions that take longest")
    add("--ops", action="store_true", help="list the ops by their time, on Oarlock")
    add("--shapes", action="store_true", help="with --ops, by their phase and shapes too")
    options = parser.parse_args()
    if options.on == "oarlock":
        import oarlock

        oarlock.install()

    run = Run(options.model, options.compiled, options.channels_last, options.batches)
    step, walls, cpus = trainer(options.on, run).step, [], []
    for _ in range(1 + max(options.steps, 1)):
        wall, cpu = time.perf_counter(), time.process_time()
        step()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    figures = {"first": walls[0], "seconds": min(walls[1:]), "cpu_seconds": min(cpus[1:])}
    figures |= {"mean_seconds": statistics.fmean(walls[1:]), "peak_mib": mebibytes("VmHWM")}
    if options.calls:
        with cProfile.Profile() as profile:
            for _ in range(options.steps):
                step()
        pstats.Stats(profile).sort_stats("tottime").print_stats(30)
    if options.ops:
        from oarlock.paddle import profiler

        with profiler.Profiler(on_trace_ready=id, record_shapes=True) as recording:
            step()
        views = [profiler.SummaryView.ModelView, profiler.SummaryView.OperatorView]
        recording.summary(op_detail=options.shapes, views=views)
    print(json.dumps({name: float(f"{value:.4g}") for name, value in figures.items()}))


if __name__ == "__main__":
    main()

"""One run of `oarlock bench`, from its workloads to its results."""

from collections.abc import Iterable, Sequence
from typing import Any

from tqdm import tqdm

from oarlock.check.bench.contenders import BASELINE, Contender
from oarlock.check.bench.crew import Crew
from oarlock.check.bench.regression import Gate
from oarlock.check.bench.results import Growth, Results
from oarlock.check.bench.scaling import Prober
from oarlock.check.bench.session import Plan, Session
from oarlock.check.bench.workloads import CaseWorkload, Workload


def compare(
    plan: Plan, workloads: Iterable[Workload], processes: int, gate: Gate | None = None
) -> Results:
    session = Session(plan, workloads, _progress)
    for _ in range(processes):
        session.sample()
    if gate:
        gate.settle(session, processes)
    return session.results


def add_growths(results: Results, plan: Plan, workloads: Sequence[CaseWorkload]) -> None:
    for build in (each for each in plan.builds if each.label != BASELINE):
        # Threads would hide growth where they join in, and feign it on a busy machine.
        contender = Contender(build, threads=1)
        with Crew([contender], plan.timeout, plan.memory) as crew:
            results.identities |= crew.identities
            for workload in _progress(workloads, f"scaling on {build.label}"):
                for found in Prober(crew, contender).steepest(workload):
                    if isinstance(found, Growth):
                        results.growths.append(found)
                    else:
                        results.unscaled.append(found)


def _progress(items: Sequence[Any], title: str) -> Iterable[Any]:
    bar: Iterable[Any] = tqdm(items, title, unit=" cases", disable=None, leave=False)
    return bar

"""`oarlock bench`: time case lines against other frameworks, or against a baseline."""

import argparse
import contextlib
import importlib.util
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from oarlock.cli import options

if TYPE_CHECKING:
    from oarlock.check.bench.contenders import Build
    from oarlock.check.bench.regression import Gate
    from oarlock.check.bench.results import Results
    from oarlock.check.bench.workloads import CaseWorkload

_FRAMEWORKS = ("oarlock", "paddle", "torch")
_PHASES = ("forward", "backward")
_PROCESSES, _GATE_PROCESSES, _TOLERANCE = 4, 8, 0.03


def add_parser(new_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = new_parser(
        "bench",
        help="time calls against other frameworks, or against a baseline",
        description="Time case lines, forward and backward, in interleaved rounds. A BUILD is "
        "an interpreter, a virtual environment, or a folder to import the framework from.",
        epilog="The exit status is 0 for a clean run, 1 for findings and 2 for bad usage.",
        allow_abbrev=False,
    )
    add = parser.add_argument_group("cases").add_argument
    options.add_case_options(add)
    add("--phase", choices=_PHASES, help="only this one (default: both)")

    add = parser.add_argument_group("what is compared").add_argument
    add("--subject", choices=_FRAMEWORKS, default="oarlock", help="default: oarlock")
    add("--python", metavar="BUILD", help="where the subject is, if not in this environment")
    add(
        "--against",
        action="extend",
        type=options.names,
        metavar="NAME[=BUILD],...",
        help="frameworks, or `none` (default: those installed; none with --baseline or --scaling)",
    )
    add("--baseline", metavar="BUILD|FILE", help="fail if slower than this build or --json file")
    add("--tolerance", type=_percent, metavar="PERCENT", help="of that (default: 3)")
    add("--scaling", action="store_true", help="fail if a time grows faster than its work")
    add("--no-tune", action="store_true", help="leave the peers' threads and allocators alone")

    add = parser.add_argument_group("running and output").add_argument
    add(
        "--processes",
        type=options.at_least(1),
        metavar="N",
        help=f"new ones for each build (default: {_PROCESSES}, {_GATE_PROCESSES} with --baseline)",
    )
    add("--rounds", type=options.at_least(1), metavar="N", help="in each (default: 3 or more)")
    options.add_limit_options(add)
    add("--settings", action="store_true", help="also print the time at every setting")
    add("--json", metavar="FILE", help="write the results, which can serve as a --baseline")
    add("--plot", metavar="FILE.svg", help="draw the ratios")
    parser.set_defaults(execute=partial(options.exit_status, parser, _bench))


def _bench(arguments: argparse.Namespace) -> bool:
    from oarlock.check.bench import plot, report, run, storage
    from oarlock.check.bench.session import Plan

    _refuse_idle_options(arguments)
    _verify_outputs(arguments)
    gate, builds = _gate(arguments), _builds(arguments)
    workloads, malformed = _workloads(arguments)
    has_peers = any(build.label != "baseline" for build in builds[1:])
    # Saved times compare only with times at the same settings.
    tune = gate.saved.tuned if gate and gate.saved else has_peers and not arguments.no_tune
    plan = Plan(builds, tune, arguments.rounds, timeout=arguments.timeout, memory=arguments.memory)
    if arguments.scaling and not gate:
        results = plan.empty_results()
    else:
        processes = arguments.processes or (_GATE_PROCESSES if gate else _PROCESSES)
        results = run.compare(plan, workloads, processes, gate)
    if arguments.scaling:
        run.add_growths(results, plan, workloads)
    if arguments.json:
        storage.save(results, arguments.json)
    if arguments.plot:
        plot.save(results, arguments.plot)
    print(report.report(results, arguments.settings), end="\n\n")
    return _conclude(results, gate, malformed)


def _conclude(results: "Results", gate: "Gate | None", malformed: int) -> bool:
    from oarlock.check.bench import report
    from oarlock.check.bench.contenders import BASELINE

    if results.identities.get(BASELINE) == results.identities[results.subject]:
        print("The baseline imported the same files as the subject.")
    if gate and gate.saved and gate.saved.machine != results.machine:
        print(f"The baseline was saved on another machine: {gate.saved.machine!r}")
    if gate and not any(row.verdict for row in results.rows):
        print("Nothing could be compared with the baseline.")
        return True
    count = len(report.findings(results)) + malformed
    if not (count or results.growths or any(row.subject.samples for row in results.rows)):
        print("Nothing could be timed.")
        return True
    print(f"{count} finding{'' if count == 1 else 's'}")
    return count > 0


def _workloads(arguments: argparse.Namespace) -> tuple[list["CaseWorkload"], int]:
    """Each distinct case, and the number of malformed lines, which are reported at once."""
    from oarlock.check.bench.workloads import CaseWorkload
    from oarlock.check.cases import CaseLine, parse_line
    from oarlock.check.console import printable
    from oarlock.check.jobs import read_jobs
    from oarlock.check.settings import UsageError

    jobs = read_jobs(options.case_files(arguments), arguments.case, arguments.api)
    lines = [parse_line(job.file, job.line, job.text) for job in jobs]
    if not lines:
        raise UsageError("no case matches --api" if arguments.api else "there are no cases")
    malformed = [line for line in lines if not isinstance(line, CaseLine)]
    for line in malformed:
        print(printable(f"malformed: {line}"))
    cases = dict.fromkeys(line.case for line in lines if isinstance(line, CaseLine))
    phases = [arguments.phase] if arguments.phase else _PHASES
    return [CaseWorkload(case, phases) for case in cases], len(malformed)


def _builds(arguments: argparse.Namespace) -> list["Build"]:
    from oarlock.check.bench.contenders import BASELINE, Build
    from oarlock.check.settings import UsageError

    subject, peers = arguments.subject, arguments.against
    if peers is None:
        others = [] if arguments.baseline or arguments.scaling else _FRAMEWORKS
        peers = [name for name in others if name != subject and importlib.util.find_spec(name)]
    builds = [Build.at(subject, subject, arguments.python)]
    for peer in [] if peers == ["none"] else peers:
        name, _, where = peer.partition("=")
        if name not in _FRAMEWORKS:
            raise UsageError(f"--against takes {', '.join(_FRAMEWORKS)} or none, but got {name!r}")
        same = sum(build.framework == name for build in builds)
        builds.append(Build.at(f"{name} {same + 1}" if same else name, name, where or None))
    if arguments.baseline and not _is_saved(arguments.baseline):
        builds.append(Build.at(BASELINE, subject, arguments.baseline))
    if arguments.plot and len(builds) == 1 and not (arguments.baseline or arguments.scaling):
        raise UsageError("--plot needs something to compare with, or --scaling")
    return builds


def _gate(arguments: argparse.Namespace) -> "Gate | None":
    from oarlock.check.bench import storage
    from oarlock.check.bench.regression import Gate
    from oarlock.check.settings import UsageError

    if not arguments.baseline:
        return None
    saved = storage.load(arguments.baseline) if _is_saved(arguments.baseline) else None
    if saved and saved.subject != arguments.subject:
        raise UsageError(f"the baseline timed {saved.subject!r}, and not {arguments.subject}")
    if arguments.processes == 1:
        raise UsageError("--baseline needs times from 2 processes or more, to know their noise")
    if saved and saved.tuned and arguments.no_tune:
        raise UsageError("--no-tune needs a baseline that was saved with it")
    return Gate(arguments.tolerance or _TOLERANCE, saved)


def _is_saved(baseline: str) -> bool:
    is_data = os.path.isfile(baseline) and not os.access(baseline, os.X_OK)
    return is_data or baseline.lower().endswith(".json")


def _refuse_idle_options(arguments: argparse.Namespace) -> None:
    from oarlock.check.settings import UsageError

    if arguments.baseline:
        return
    if arguments.tolerance:
        raise UsageError("--tolerance needs --baseline")
    for name in ("processes", "rounds", "settings") if arguments.scaling else ():
        if getattr(arguments, name):
            raise UsageError(f"--{name} has no effect on --scaling")


def _verify_outputs(arguments: argparse.Namespace) -> None:
    """Refuse now what could not be written after the run."""
    from oarlock.check.settings import UsageError

    if arguments.plot and not arguments.plot.lower().endswith(".svg"):
        raise UsageError(f"--plot writes SVG, so it needs a name in .svg, but got {arguments.plot}")
    inputs = set(map(os.path.realpath, arguments.files))
    for path in map(os.path.realpath, filter(None, [arguments.json, arguments.plot])):
        if path in inputs:
            raise UsageError(f"the results would overwrite the cases in {path}")
        is_special = os.path.exists(path) and not os.path.isfile(path)
        if is_special or not os.access(os.path.dirname(path), os.W_OK):
            raise UsageError(f"cannot write a file at {path}")


def _percent(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (value := float(text.removesuffix("%"))) < 1e6:
            return value / 100
    raise argparse.ArgumentTypeError(f"must be a positive percentage, but got {text}")

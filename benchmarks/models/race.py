"""Time a model on every build: checked first, then in turns, each build at its best setting."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.models.recipes import RECIPES, Run
from oarlock.check.bench.contenders import Build, Contender, contenders_of
from oarlock.check.bench.crew import Crew, Failed
from oarlock.check.bench.results import Problem, Row, Timing

EAGER, STATIC, TORCH_COMPILE = "oarlock", "to_static", "torch.compile"

_TURN_SECONDS = 0.1
_HOPELESS = 1.25  # a setting this much slower than its build's best takes no further turns
_TIMEOUT, _MEMORY = 1200, 16384
# The share by which each part of the evidence may differ. A deep network's gradients amplify
# rounding, and an update as small as these is itself rounded.
_PARTS = {"losses or logits": 2e-3, "gradients": 0.03, "updates": 0.03}

Entry = tuple[Contender, Run]


def entries(builds: Sequence[Build], model: str, tune: bool) -> list[Entry]:
    found = []
    for build in builds:
        run = Run(model, build.label in (STATIC, TORCH_COMPILE))
        settings = contenders_of(build, tune)
        if tune and build.label in ("paddle", TORCH_COMPILE):  # steps too long for the others
            settings = [each for each in settings if "heap" in each.setting]
        own = [(each, run) for each in settings]
        if tune and build.framework == "torch" and len(run.recipe.shape) == 4:
            own += [
                (_renamed(each, "channels-last"), run._replace(channels_last=True))
                for each in settings
                if each.threads != 1
            ]
        if tune and build.label == TORCH_COMPILE:  # each setting would compile for a minute
            own = [entry for entry in own if entry[0].threads != 1][-1:] or own
        found += own
    return found


def _renamed(contender: Contender, suffix: str) -> Contender:
    setting = f"{contender.setting}, {suffix}"
    return Contender(contender.build, setting, contender.threads, contender.variables)


def crew_for(field: Sequence[Entry]) -> Crew:
    return Crew(dict.fromkeys(contender for contender, _ in field), _TIMEOUT, _MEMORY)


def race(crew: Crew, field: Sequence[Entry], rounds: int, checks: bool = True) -> Row:
    """The first entry is the subject. Each round gives every setting still in it one sample."""
    timings = {contender.build.label: Timing() for contender, _ in field}
    checked: dict[tuple[str, Run], list[Any]] = {}

    def ask(contender: Contender, do: str, **request: Any) -> Any:
        try:
            return crew.ask(contender, do, **request)
        except Failed as failure:
            timings[contender.build.label].problem = failure.problem
            raise

    running = []
    for contender, run in field:
        label = contender.build.label
        with contextlib.suppress(Failed):
            if checks and (label, run) not in checked:
                reply = ask(contender, "stage", **_request(contender, run, "checked", len(_PARTS)))
                checked[label, run] = [each["values"].values for each in reply["results"]]
                if part := difference(next(iter(checked.values())), checked[label, run]):
                    timings[label].problem = Problem("differs", f"other {part} than the subject")
            ask(contender, "stage", **_request(contender, run, "timed", 1))
            running.append(contender)
    for turn in range(rounds):
        for contender in running[:: -1 if turn % 2 else 1]:
            with contextlib.suppress(Failed):
                seconds = ask(contender, "time", seconds=_TURN_SECONDS)["seconds"]
                samples = timings[contender.build.label].samples
                samples.setdefault(contender.setting, []).append(seconds)
        running = [each for each in running if _has_hope(each, timings[each.build.label])]
    return Row(RECIPES[field[0][1].model].title, "step", timings)


def _request(contender: Contender, run: Run, maker: str, calls: int) -> dict[str, Any]:
    step = ["benchmarks.models.steps", maker, [contender.build.framework, *run]]
    return {"step": step, "steps": calls, "seed": 0, "wide": False}


def difference(ours: Sequence[Any], theirs: Sequence[Any]) -> str | None:
    for (part, share), a, b in zip(_PARTS.items(), ours, theirs, strict=True):
        if a.shape != b.shape or not np.allclose(a, b, share, 1e-3 * np.abs(b).max()):
            return part
    return None


def _has_hope(contender: Contender, timing: Timing) -> bool:
    if timing.problem and timing.problem.kind != "differs":
        return False
    best = min(map(min, timing.samples.values()))
    return min(timing.samples[contender.setting]) <= _HOPELESS * best

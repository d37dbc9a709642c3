"""Stands in for the workers of `oarlock bench`, with times that a test makes up."""

import contextlib

import numpy as np

from oarlock.check.bench.crew import Failed
from oarlock.check.bench.results import Problem
from oarlock.check.worker.wire import Array


def fail(kind, detail="made up"):
    raise Failed(Problem(kind, detail))


def result(*values, dtype="float32"):
    return {"size": len(values), "values": Array(np.array(values, np.float32), dtype)}


def shapes_in(request):
    return [tensor["array"].values.shape for tensor in request["tensors"]]


class SyntheticCrews:
    """Called like `Crew`. `seconds` and `stage` take a contender and the staged request."""

    def __init__(self, seconds, stage=lambda contender, request: None, pace=1e-4):
        self.seconds, self.stage, self.pace = seconds, stage, pace
        self.started, self.timed, self.identities, self._staged = [], [], {}, {}

    def __call__(self, contenders, timeout, memory):
        self.started.append(list(contenders))
        self.identities = {each.build.label: repr(each.build) for each in contenders}
        return contextlib.nullcontext(self)

    def ask(self, contender, do, **request):
        if do == "stage":
            self._staged[contender] = request
            return {"results": [result(1)], "elements": 1} | (self.stage(contender, request) or {})
        self.timed.append(contender)
        return {"seconds": self.seconds(contender, self._staged[contender]), "pace": self.pace}

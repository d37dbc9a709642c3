"""Builds a snippet as a static program on real Paddle, and exports and runs it there.

A snippet is as in `against_paddle`, but `floats`, `ints`, `bools` and `given(array)` make inputs,
whose first size is open if `open=True`. `boxes(*shape)` makes an input of boxes in a square of 40.
`op(name, inputs, outputs, **attributes)` appends an op of the older format, with its inputs by
slot and its outputs as "Slot:dtype ...".
"""

import contextlib
import warnings
from unittest import mock

import numpy as np
from observations import Raised, evaluate


class Inputs:
    def __init__(self, paddle):
        self._paddle, self._random = paddle, np.random.default_rng(0)
        self.variables, self.feed = [], {}

    def given(self, values, dtype=None, open=False):
        values, name = np.asarray(values, dtype), f"x{len(self.feed)}"
        shape = [-1, *values.shape[1:]] if open else values.shape
        self.feed[name] = values
        self.variables.append(self._paddle.static.data(name, shape, values.dtype.name))
        return self.variables[-1]

    def floats(self, *shape, low=-2, high=2, dtype="float32", open=False):
        return self.given(self._random.uniform(low, high, shape), dtype, open)

    def ints(self, *shape, low=0, high=10, dtype="int64"):
        return self.given(self._random.integers(low, high, shape), dtype)

    def bools(self, *shape):
        return self.ints(*shape, high=2, dtype="bool")

    def boxes(self, *shape, open=False):
        corners = self._random.uniform(0, 12, (*shape, 2))
        far = corners + self._random.uniform(4, 28, corners.shape)
        return self.given(np.concatenate([corners, far], -1), "float32", open)

    def op(self, name, inputs, outputs="Out:float32", **attributes):
        helper = self._paddle.base.layer_helper.LayerHelper(name)
        slots = dict(each.split(":") for each in outputs.split())
        made = {slot: helper.create_variable_for_type_inference(t) for slot, t in slots.items()}
        helper.append_op(type=name, inputs=inputs, outputs=made, attrs=attributes)
        return list(made.values())


def export(paddle, source, prefix, is_legacy):
    """The inputs by name and the outputs that Paddle computes, or what it raised."""
    inputs = Inputs(paddle)
    names = {name: getattr(inputs, name) for name in dir(inputs) if name[0] != "_"}
    names |= {"paddle": paddle, "np": np, "nn": paddle.nn, "F": paddle.nn.functional}
    names |= {"V": paddle.vision.ops, "S": paddle.static.nn}
    try:
        with warnings.catch_warnings(action="ignore"), _static_mode(paddle, is_legacy) as start:
            paddle.seed(0)
            with _older_functions(paddle, inputs) if is_legacy else contextlib.nullcontext():
                outputs = paddle.utils.flatten(evaluate(source, names))
            executor = paddle.static.Executor(paddle.CPUPlace())
            executor.run(start)
            paddle.static.save_inference_model(prefix, inputs.variables, outputs, executor)
            program, fed, fetched = paddle.static.load_inference_model(prefix, executor)
            feed = {name: inputs.feed[name] for name in fed}
            found = executor.run(program, feed, fetched, return_numpy=False)
            return feed, [np.array(each) for each in found]
    except Exception as error:
        return Raised.of(error)


def _older_functions(paddle, inputs):
    """Paddle 3.3 cannot write some ops in the older format, and its `cond` needs this one."""

    def logical_not(x):
        return inputs.op("logical_not", {"X": x}, "Out:bool")[0]

    return mock.patch.object(paddle, "logical_not", logical_not)


@contextlib.contextmanager
def _static_mode(paddle, is_legacy):
    static = paddle.static
    with paddle.pir_utils.OldIrGuard() if is_legacy else paddle.pir_utils.IrGuard():
        main, start = static.Program(), static.Program()
        with static.program_guard(main, start), static.scope_guard(static.Scope()):
            yield start

"""Each op's samples are saved, and then run by real Paddle and by Oarlock's reader."""

import os
import zlib

import numpy as np
import pytest
from export_runs import by_layer, by_predictor
from exports import assert_exports, eager, specs_for
from op_cases import all_ops, as_tuple, cases_of, shrunk

from oarlock import ops, paddle
from oarlock.core.dim import UndecidedError
from oarlock.core.dtype import float32
from oarlock.core.mode import run
from oarlock.core.op import View
from oarlock.core.tensor import number

# Every op is saved. A fixed share is run too, or all with OARLOCK_RUN_EVERY_EXPORT=1.
IS_THOROUGH = bool(os.environ.get("OARLOCK_RUN_EVERY_EXPORT"))
SHARE = 1 if IS_THOROUGH else 10
NO_ROUTE = {
    "Assign": "a trace restates writes as pure ops",
    "ScatterInto": "a trace restates writes as pure ops",
    "BatchNorm": "it is saved as it predicts",
    "Dropout": "it is saved as it predicts",
    "RandomNormal": "a graph has the call that draws, and not its kernel",
    "RandomUniform": "a graph has the call that draws, and not its kernel",
    "RefuseAny": "checks are left out",
    "Cofactors": "only a gradient has it",
    "Flow": "only a gradient has it",
}
CALLS_WITHOUT_ROUTE = {"Lu(pivot=False)": "Paddle's CPU kernel always pivots"}
PREDICTORS_DTYPES = {"bool", "int32", "int64", "float32", "float64"}
UNLIKE = {"Eig", "Eigvals"}  # whose order is free


def is_exempt(kind):
    is_for_training = kind.__name__.endswith(("Grad", "Step")) and kind.__name__ != "ConvInputGrad"
    return kind.__name__ in NO_ROUTE or is_for_training or kind.__module__.endswith(".optimizers")


def function_of(case):
    def function(*tensors):
        given = iter(tensors)
        operands = [next(given) if isinstance(x, np.ndarray) else number(x) for x in case.operands]
        op = case.op
        results = as_tuple(
            ops.viewed(op, *operands) if isinstance(op, View) else run(op, *operands)
        )
        return list(op.invariants(*results))

    return paddle.jit.not_to_static(function)


def feed_of(case):
    return [x for x in case.arrays() if isinstance(x, np.ndarray)]


@pytest.mark.parametrize(
    "kind", [k for k in all_ops() if not is_exempt(k)], ids=lambda k: k.__name__
)
def test_an_op_is_saved_with_fixed_and_open_sizes(kind, tmp_path, subtests):
    is_run = zlib.crc32(kind.__name__.encode()) % SHARE == 0 and kind.__name__ not in UNLIKE
    for at, case in enumerate(cases_of(kind, float32 if float32 in kind.dtypes else None)):
        if str(case.op) in CALLS_WITHOUT_ROUTE or getattr(case.op, "drops", False):
            continue
        function, feed, runs = function_of(case), feed_of(case), [by_layer] * is_run
        dtypes = {x.dtype.name for x in (*feed, *eager(function, feed))}
        takes_predictor = is_run and IS_THOROUGH and dtypes <= PREDICTORS_DTYPES
        with subtests.test(str(case)):
            every = runs + [by_predictor] * takes_predictor
            assert_exports(function, tmp_path / f"fixed{at}", specs_for(feed), [feed], runs=every)
        sizes = sorted({size for x in feed for size in x.shape})
        pairs = list(zip(sizes, shrunk(case), strict=False))
        for size, small in pairs if IS_THOROUGH else pairs[-1:] * is_run:
            feeds, specs = (
                [feed, feed_of(small)][: 1 + small.is_valid()],
                specs_for(feed, size.__eq__),
            )
            with subtests.test(f"{case} with {size} open"):
                try:
                    assert_exports(function, tmp_path / f"open{at}_{size}", specs, feeds, runs=runs)
                except (UndecidedError, NotImplementedError) as error:  # it may need this size
                    assert isinstance(error, UndecidedError) or "until run time" in str(error)

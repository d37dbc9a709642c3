"""Generated plans count references by hand, so each way out of one is checked for leaks."""

import sys
import weakref

import numpy as np
import pytest

from oarlock.backends.cpu.native_plans import native_plan
from oarlock.core.dtype import float32
from oarlock.core.spec import Spec
from oarlock.core.tensor import from_array

SMALL, LARGE, IMPOSSIBLE = (Spec(shape, float32) for shape in [(2, 3), (5000,), (2**58,)])


def refuse(*operands):
    raise IndexError(len(operands))


def test_results_are_fresh_tensors_or_the_operands_stored_into():
    def launch(x, small, same, large):
        small[:], large[:] = 1, 2
        same += 3

    x = from_array(np.zeros(4, np.float32))
    small, same, large = native_plan(launch, 1, [SMALL, 0, LARGE], refuse)(x)

    assert same is x and x.buffer.tolist() == [3] * 4
    assert (small.spec, small.node, small.buffer.tolist()) == (SMALL, None, [[1] * 3] * 2)
    assert large.buffer.sum() == 10000
    watched = [weakref.ref(each) for each in (small, small.buffer, large, large.buffer)]
    del small, large
    assert [each() for each in watched] == [None] * 4


@pytest.mark.parametrize(
    ("launch", "results", "error"),
    [
        (lambda *buffers: True, [SMALL, 0], IndexError),
        (lambda *buffers: 1 / 0, [SMALL], ZeroDivisionError),
        (lambda *buffers: False, [SMALL, 0, IMPOSSIBLE], MemoryError),
    ],
)
def test_a_failure_raises_and_leaks_nothing(launch, results, error):
    x = from_array(np.zeros(4, np.float32))
    plan = native_plan(launch, 1, results, refuse)
    before = [sys.getrefcount(each) for each in (x, x.buffer, SMALL)]

    for _ in range(5):
        pytest.raises(error, plan, x)

    assert [sys.getrefcount(each) for each in (x, x.buffer, SMALL)] == before

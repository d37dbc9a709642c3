"""The table of Paddle's ops reads back what it writes."""

import numpy as np
import pytest
from against_paddle import real_paddle
from op_cases import all_ops, cases_of
from static_runs import op_names

from oarlock import ops
from oarlock.core.dtype import float64
from oarlock.core.mode import run
from oarlock.core.tensor import from_array, number
from oarlock.formats.pir_calls import Call, Given
from oarlock.formats.pir_ops import call_for, op_for, rows

X = from_array(np.array([[1.0, -2, 4]]))


def given_for(tensors):
    numbers = [x.buffer.item() if x.spec.is_number else None for x in tensors]
    return [Given(at, x.spec, numbers[at]) for at, x in enumerate(tensors)]


def evaluated(part, tensors):
    if isinstance(part, Given):
        return tensors[part.position]
    if not isinstance(part, Call):
        return number(part)
    op, *operands = op_for(part)
    results = run(op, *[evaluated(each, tensors) for each in operands])
    return results[0] if isinstance(results, tuple) else results


def assert_reads_back(op, make):
    tensors = make()
    call = call_for(op, given := given_for(tensors))
    if call.name.startswith("oarlock.") or op_for(call) == (op, *given):
        return
    wanted = run(op, *make())
    wanted = wanted[0] if isinstance(wanted, tuple) else wanted
    np.testing.assert_allclose(evaluated(call, tensors).buffer, wanted.buffer, 1e-6, strict=True)


@pytest.mark.parametrize("kind", [k for k in all_ops() if k in {row.kind for row in rows()}])
def test_an_ops_samples_read_back_as_the_same_computation(kind):
    for case in cases_of(kind):
        assert_reads_back(case.op, case.tensors)


@pytest.mark.parametrize("name", ["Add", "Subtract", "Multiply", "Divide", "Power", "LessThan"])
@pytest.mark.parametrize("operands", [(X, number(2)), (number(3.0), X)])
def test_arithmetic_with_a_number_reads_back(name, operands):
    assert_reads_back(next(kind() for kind in all_ops() if kind.__name__ == name), lambda: operands)


def test_paddle_has_every_op_that_the_table_names():
    assert {row.name for row in rows()} <= real_paddle.call(op_names)


def test_an_op_that_paddle_lacks_has_a_dialect_of_its_own():
    call = call_for(ops.trigonometry.Hypot(), given_for([X, number(1.0)]))

    assert call.name == "oarlock.hypot" and call.operands[1].attributes["dtype"] is float64
    with pytest.raises(NotImplementedError, match=r"oarlock\.hypot"):
        op_for(call)

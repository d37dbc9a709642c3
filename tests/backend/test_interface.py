"""A device that is only memory, found through an entry point, already runs ops and gradients."""

import numpy as np
import pytest

from oarlock import ops
from oarlock.autograd.engine import backward
from oarlock.backends.api import Backend, backend
from oarlock.core.dtype import float32
from oarlock.core.tensor import from_array, set_needs_grad

PLUG_IN = """
import numpy as np
from oarlock.backends.api import Backend

class Boxed(Backend):
    def allocator(self, spec):
        return lambda: {"array": np.empty(spec.shape, spec.dtype.numpy)}
    def viewer(self, op, operand, result):
        return lambda box: {"array": op.reference(box["array"])}
    def read(self, buffer, spec):
        return buffer["array"]
    def write(self, buffer, spec, values):
        buffer["array"][...] = values
    def synchronize(self):
        pass
    def supports(self, specs):
        return False
    def compile(self, kernel):
        raise AssertionError("it said that it supports nothing")
"""


@pytest.fixture
def boxed(tmp_path, monkeypatch):
    (tmp_path / "boxed_device.py").write_text(PLUG_IN)
    (metadata := tmp_path / "boxed-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: boxed\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[oarlock.backends]\nboxed = boxed_device:Boxed\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert isinstance(backend("boxed"), Backend)
    return "boxed"


def test_ops_and_gradients_run_on_a_plug_in(boxed):
    x = ops.full((2, 3), 2, float32, boxed)
    set_needs_grad(x, True)

    total = ops.reduce_sum(ops.square(ops.swap_last(x)) * 5, (0, 1))
    backward([total], [ops.full((), 1, float32, boxed)], False)

    assert total.buffer["array"] == 120
    assert x.grad.buffer["array"].tolist() == [[20] * 3] * 2


def test_mixed_and_missing_devices_are_refused(boxed):
    with pytest.raises(ValueError, match=r"one device, but got \['boxed', 'cpu'\]"):
        ops.full((2,), 1, float32, boxed) + from_array(np.ones(2, np.float32))
    with pytest.raises(ValueError, match="no back end is installed for the device 'abacus'"):
        ops.full((2,), 1, float32, "abacus")

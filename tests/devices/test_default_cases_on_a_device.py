"""Public calls put everything beside their operands, although the current device is the CPU.

It runs every third of the case lines that ship.
"""

import pytest
from traced_cases import InProcess

from oarlock import paddle
from oarlock.check import cases
from oarlock.check.calls import Call
from oarlock.check.default_cases import default_files


def results_of(line, device):
    adapter, call = InProcess(), Call.of(cases.parse(line)).message(by_name=False)
    with adapter.conditions(call):
        with paddle.device.device_guard(device):
            tensors = adapter.inputs(call, differentiate=True)
        results = [x for x in adapter.forward(call, tensors) if paddle.is_tensor(x)]
        roots = [x for x in results if not x.stop_gradient]
        if roots:
            paddle.autograd.backward(roots, [paddle.ones_like(x) for x in roots])
    return tensors and [*results, *[x.grad for x in tensors if x.grad is not None]]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("file", default_files(), ids=lambda file: file.stem)
def test_results_and_gradients_stay_on_the_device(file, subtests):
    lines = [line for line in file.read_text().splitlines() if line.startswith("paddle")]
    for line in lines[::3]:
        with subtests.test(line):
            try:
                places = {str(x.place) for x in results_of(line, "bare")}
            except Exception as error:
                with pytest.raises(type(error)):  # the line must be at fault
                    results_of(line, "cpu")
            else:
                assert places <= {"Place(bare:0)"} or line.startswith("paddle.to_tensor")

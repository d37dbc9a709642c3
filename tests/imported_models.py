"""Tests that what real Paddle exports gives Paddle's outputs on Oarlock."""

import numpy as np
import pytest
import static_exports
from against_paddle import real_paddle, table
from observations import Raised

from oarlock import paddle
from oarlock.formats.model_files import locate
from oarlock.paddle._translation.running import Runner


def outputs_of(path, feed, compiled=True):
    """Through `paddle.inference`, or op by op, which compiles fewer kernels."""
    if compiled:
        predictor = paddle.inference.create_predictor(
            paddle.inference.Config(*map(str, locate(path)))
        )
        inputs = [paddle.to_tensor(feed[name]) for name in predictor.get_input_names()]
        return [each.numpy() for each in predictor.run(inputs)]
    runner = Runner.of(locate(path))
    scope = runner.scope(
        [paddle.to_tensor(feed[name]) for name, _ in runner.model.inputs], runner.stored
    )
    return [each.numpy() for each in runner.outputs_after(scope, runner.model.nodes)]


def exported(source, folder, suffix):
    """Gives the program's file, the inputs and Paddle's outputs."""
    made = real_paddle.call(static_exports.export, source, str(folder / "model"), suffix != "json")
    assert not isinstance(made, Raised), f"real Paddle raises {made}"
    return folder / f"model.{suffix}", *made


def assert_same(got, wanted):
    assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in wanted]
    for at, (own, other) in enumerate(zip(got, wanted, strict=True)):
        np.testing.assert_allclose(own, other, rtol=1e-4, atol=2e-5, err_msg=f"output {at}")


def imports(text, *, formats="pdmodel", compiled=True, setup="", **values):
    """A test of each snippet of `table(text, **values)`, in the language of `static_exports`."""

    @pytest.mark.parametrize("suffix", formats.split())
    @pytest.mark.parametrize(
        "source", table(text, **values), ids=lambda s: " ".join(s.split())[:70]
    )
    def test(source, suffix, tmp_path):
        path, feed, wanted = exported(setup + source, tmp_path, suffix)
        assert_same(outputs_of(path, feed, compiled), wanted)

    return test

"""Saves a function with Oarlock, and compares what the file computes with eager calls."""

import json
from pathlib import Path

import numpy as np
import pytest
from against_paddle import real_paddle
from export_runs import by_layer, tried

from oarlock import paddle
from oarlock.core.dtype import BY_NUMPY, bfloat16, complex128, convert
from oarlock.paddle import _nests as nests

InputSpec = paddle.static.InputSpec
_TOLERANCES = {2: 3e-2, 4: 2e-4, 8: 2e-6}  # Paddle keeps attributes such as epsilon as float32


def specs_for(feed, is_open=lambda size: False):
    return [InputSpec([None if is_open(n) else n for n in x.shape], x.dtype) for x in feed]


def eager(function, feed):
    with paddle.no_grad():
        results = nests.leaves(function(*map(paddle.to_tensor, feed)))
    return [y.numpy() for y in results if isinstance(y, paddle.Tensor)]


def assert_same(got, wanted, label=""):
    if isinstance(got, str):
        pytest.fail(f"{label}: {got[-1500:]}", pytrace=False)
    for results, references in zip(got, wanted, strict=True):
        assert [(y.shape, y.dtype) for y in results] == [(y.shape, y.dtype) for y in references], (
            label
        )
        for pair in zip(results, references, strict=True):
            y, reference = (x.view(bfloat16.numpy) if x.dtype == np.uint16 else x for x in pair)
            dtype = BY_NUMPY[y.dtype]
            if not dtype.is_inexact:
                np.testing.assert_array_equal(y, reference, label)
                continue
            y, reference = convert(y, complex128), convert(reference, complex128)
            tolerance = _TOLERANCES[dtype.real.itemsize]
            scale = np.abs(reference[np.isfinite(reference)]).max(initial=0)
            np.testing.assert_allclose(y, reference, tolerance, tolerance * scale, err_msg=label)


def assert_runs(prefix, feeds, wanted, runs=(by_layer,), label="", on=("Paddle", "Oarlock")):
    for run in runs:
        if "Paddle" in on:
            got = real_paddle.call(tried, run, str(prefix), feeds)
            assert_same(got, wanted, f"{label} {run.__name__} on Paddle")
        if "Oarlock" in on:
            assert_same(
                run(paddle, str(prefix), feeds), wanted, f"{label} {run.__name__} on Oarlock"
            )


def assert_exports(function, prefix, specs, feeds, **settings):
    """Gives the names of the file's ops."""
    paddle.jit.save(function, str(prefix), specs)
    assert_runs(prefix, feeds, [eager(function, feed) for feed in feeds], **settings)
    return op_names(prefix)


def lines_of(prefix):
    def within(holder):
        for line in [
            op for region in holder.get("regions", ()) for op in region["blocks"][0]["ops"]
        ]:
            yield line
            yield from within(line)

    return list(within(json.loads(Path(f"{prefix}.json").read_text())["program"]))


def op_names(prefix):
    return [line["#"].split(".")[-1] for line in lines_of(prefix)]

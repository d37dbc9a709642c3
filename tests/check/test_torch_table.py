"""The torch table says what real Paddle does, on a line for each of its entries."""

from pathlib import Path

import numpy as np
import pytest
from checking import check, checking, told
from processes import output_on_paddle
from unfused import FORMULAS

from oarlock.check.calls import Call
from oarlock.check.cases import parse, read_lines
from oarlock.check.console import describe
from oarlock.check.jobs import read_jobs
from oarlock.check.outcome import Verdict

CASES = Path(__file__).with_name("torch_table_cases.txt")
AGREEMENT = (Verdict.PASS, Verdict.ROUNDING, Verdict.DESIGN_DIFFERENCE)
MATRIX, FLOATS = 'Tensor([6, 4],"float64")', 'Tensor([3, 7],"float32")'
ALONE = "crash: SIGSEGV in backward from one output alone"
# Entries that Paddle 3.3.1 cannot confirm on a CPU, each with the reason.
UNCONFIRMED = {
    f"linalg.qr({MATRIX})": ALONE,
    'linalg.lu_unpack(Tensor([4, 4],"float64"), Tensor([4],"int32"))': ALONE,
    'compat.slogdet(Tensor([5, 5],"float32"))': ALONE,
    f"linalg.svd_lowrank({MATRIX})": "crash: SIGSEGV in backward",
    f"linalg.pca_lowrank({MATRIX})": "crash: SIGSEGV in backward",
    f'linalg.qr({MATRIX}, "r")': "unsupported: backward",
    f'linalg.householder_product({MATRIX}, Tensor([4],"float64"))': "subject-wrong: input x",
    f'linalg.ormqr({MATRIX}, Tensor([4],"float64"), {MATRIX})': "error",
    f"nn.functional.gaussian_nll_loss({FLOATS}, {FLOATS}, {FLOATS}, True)": (
        "subject-wrong: gradient of variance: missing"
    ),
    f'nn.functional.rms_norm({FLOATS}, list[7], Tensor([7],"float32"))': "unsupported: forward",
    'vision.ops.decode_jpeg(Tensor([9],"uint8"))': "unsupported: forward",
    'nn.utils.vector_to_parameters(Tensor([4],"float32"), list[Tensor([2, 2],"float32")])': (
        "not-compared: the result holds no numbers"
    ),
}
UNREACHED = """
import sys
from oarlock.check.worker.torch_table.entries import TABLE, lookup
reached = {id(lookup(api)) for api in sys.argv[1:]}
print(*[name for name, entry in TABLE.items() if id(entry) not in reached])
"""


@pytest.fixture(scope="module")
def on_paddle():
    with checking(subject="paddle") as checker:
        yield checker


def test_the_table_agrees_with_paddle(on_paddle):
    outcomes = [on_paddle.check(job) for job in read_jobs([str(CASES)])]

    # Of a random result, shapes and dtypes are compared.
    assert [
        describe(each)
        for each in outcomes
        if each.verdict not in AGREEMENT and each.cause != "the values are random"
    ] == []
    for call, reason in UNCONFIRMED.items():
        assert told(check(on_paddle, call)).startswith(reason), call


def test_entries_that_paddle_runs_only_on_a_gpu_agree_with_numpy(on_paddle):
    for line, formula in FORMULAS.items():
        call = Call.of(parse(f"paddle.{line}"))

        result = on_paddle.run(call, "reference")

        assert result.failure is None, line
        for got, expected in zip(result.outputs, formula(call.argument), strict=True):
            np.testing.assert_allclose(got.values, expected, 1e-9, 1e-12, err_msg=line)


def test_a_line_cannot_reach_the_modules_that_paddle_imports(on_paddle):
    for call in ("utils.download.os.getcwd()", "utils.download.osp.curdir.upper()"):
        assert told(check(on_paddle, call)).endswith("is not part of Paddle")


def test_every_entry_has_a_line():
    lines = [text for _, text in read_lines(CASES)]
    lines += [f"paddle.{call}" for call in (*UNCONFIRMED, *FORMULAS)]

    assert output_on_paddle("-c", UNREACHED, *{line.partition("(")[0] for line in lines}) == ""

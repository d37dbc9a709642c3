"""The benchmark runs, and its frameworks agree. No time is asserted."""

import re

import numpy as np
from processes import PYTHON, ROOT, UNMEASURED, output_of

from oarlock.check.cases import read_cases


def test_benchmark_compares_the_three_frameworks():
    options = ["--processes", "1", "--no-tune", "--only", "tiny (tanh|zeros)|import"]

    output = output_of(*PYTHON, "-m", "benchmarks", *options, cwd=ROOT, **UNMEASURED)

    assert re.findall(r"^(\w+): \1 \d", output, re.MULTILINE) == ["oarlock", "paddle", "torch"]
    groups = re.findall(r"^([\w-]+) +(\d+ of \d+) ", output, re.MULTILINE)
    assert groups == [("tiny", "2 of 60"), ("start-up", "1 of 1")]
    assert re.search(r"^\| tiny \| 3 of 3 \| [\d.]+x \| [\d.]+x, `", output, re.MULTILINE)
    assert re.search(r"^\| `tanh` \| [*\d.]+ \| [*\d.]+ \|$", output, re.MULTILINE)


def test_model_benchmark_checks_and_times_both_modes():
    options = ["--rounds", "1", "--no-tune", "--only", "mlp", "--against", "torch"]

    output = output_of(*PYTHON, "-m", "benchmarks.models", *options, cwd=ROOT, **UNMEASURED)

    assert re.search(r"^\| MLP( \| [\d.]+ m?s){3}( \| [\d.]+x){2} \|$", output, re.MULTILINE)


def test_inference_benchmark_checks_and_times_an_export():
    options = ["--processes", "1", "--no-tune", "--only", "MobileNet"]

    output = output_of(*PYTHON, "-m", "benchmarks.inference", *options, cwd=ROOT, **UNMEASURED)

    assert re.search(r"^step( +[\d.]+ m?s){2} +[\d.]+x .*MobileNetV3", output, re.MULTILINE)


def test_the_sizes_share_their_apis_but_for_views():
    files = [ROOT / f"benchmarks/{size}.txt" for size in ("tiny", "medium", "large")]
    tiny, medium, large = ({line.case.api for line in read_cases(file)} for file in files)

    assert len(tiny) == 60
    assert medium == large
    assert {api.rpartition(".")[2] for api in tiny ^ large} == {
        *("flatten", "reshape", "transpose", "split", "slice", "squeeze", "unsqueeze"),
        *("expand", "broadcast_to", "broadcast_shape"),
    }


def test_a_model_whose_gradients_differ_is_not_taken_for_the_same(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.models.race import difference

    evidence = [np.array([2.3, 2.2]), np.array([1.0, 0.5]), np.array([0.01, 0.02])]

    assert difference(evidence, [each * 1.0001 for each in evidence]) is None
    assert difference(evidence, [evidence[0], np.array([1.0, 0.55]), evidence[2]]) == "gradients"

"""The benchmark runs, and its frameworks agree. No time is asserted."""

import re

from processes import PYTHON, ROOT, output_of

from oarlock.check.cases import read_cases


def test_benchmark_compares_the_three_frameworks():
    options = ["--processes", "1", "--no-tune", "--only", "tiny (tanh|zeros)|import"]

    output = output_of(*PYTHON, "-m", "benchmarks", *options, cwd=ROOT)

    assert re.findall(r"^(\w+): \1 \d", output, re.MULTILINE) == ["oarlock", "paddle", "torch"]
    groups = re.findall(r"^([\w-]+) +(\d+ of \d+) ", output, re.MULTILINE)
    assert groups == [("tiny", "2 of 60"), ("start-up", "1 of 1")]
    assert re.search(r"^\| `tanh` \| [*\d.]+ \| [*\d.]+ \|$", output, re.MULTILINE)


def test_model_benchmark_checks_and_times_both_modes():
    options = ["--rounds", "1", "--no-tune", "--only", "mlp", "--against", "torch"]

    output = output_of(*PYTHON, "-m", "benchmarks.models", *options, cwd=ROOT)

    assert re.search(r"^\| MLP( \| [\d.]+ m?s){3}( \| [\d.]+x){2} \|$", output, re.MULTILINE)


def test_the_sizes_share_their_apis_but_for_views():
    files = [ROOT / f"benchmarks/{size}.txt" for size in ("tiny", "medium", "large")]
    tiny, medium, large = ({line.case.api for line in read_cases(file)} for file in files)

    assert len(tiny) == 60
    assert medium == large
    assert {api.rpartition(".")[2] for api in tiny ^ large} == {
        *("flatten", "reshape", "transpose", "split", "slice", "squeeze", "unsqueeze"),
        *("expand", "broadcast_to", "broadcast_shape"),
    }

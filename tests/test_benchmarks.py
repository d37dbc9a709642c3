"""The benchmark runs, and its frameworks agree. No time is asserted."""

import re

from processes import PYTHON, ROOT, output_of

from oarlock.check.cases import read_cases


def test_benchmark_compares_the_three_frameworks():
    options = ["--processes", "1", "--no-tune", "--only", "tiny|training mlp|import"]

    output = output_of(*PYTHON, "-m", "benchmarks", *options, cwd=ROOT)

    assert re.findall(r"^(\w+): \1 \d", output, re.MULTILINE) == ["oarlock", "paddle", "torch"]
    groups = re.findall(r"^([\w-]+) +(\d+ of \d+) ", output, re.MULTILINE)
    assert groups == [("tiny", "11 of 11"), ("training", "1 of 3"), ("start-up", "1 of 1")]


def test_tiny_and_large_cases_make_the_same_calls():
    tiny, large = (read_cases(ROOT / f"benchmarks/{group}.txt") for group in ("tiny", "large"))

    assert [line.case.api for line in tiny] == [line.case.api for line in large]

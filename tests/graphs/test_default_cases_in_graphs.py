"""A seeded slice of the default case lines runs as graphs in which every size is a symbol."""

import random

import pytest
from traced_cases import apart, compare, fixed, shared

from oarlock.check import cases
from oarlock.check.default_cases import default_files

LINES = [
    line
    for file in default_files()
    for line in file.read_text().splitlines()
    if line.startswith("paddle")
]
SLICE = random.Random(0).sample(LINES, 100)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_graphs_agree_with_eager_calls_or_refuse(subtests):
    traced = 0
    for position, line in enumerate(SLICE):
        with subtests.test(line):
            case = cases.parse(line)
            outcome = compare(case, (apart, shared)[position % 2], compiled=position % 5 == 0)
            traced += not isinstance(outcome, str)
            if outcome == "refused":  # so it is for the sake of its sizes
                assert compare(case, fixed) != "refused"

    assert traced >= 0.85 * len(SLICE)

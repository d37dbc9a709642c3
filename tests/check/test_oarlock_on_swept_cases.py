"""Oarlock against the torch table, on edge cases of the kinds that sweeps derive."""

from pathlib import Path

from checking import checking

from oarlock.check.jobs import read_jobs

CASES = Path(__file__).with_name("swept_cases.txt")
COMPARED = {"pass", "rounding", "design-difference", "reference-wrong"}


def test_each_case_is_compared_and_has_no_finding():
    with checking() as checker:
        outcomes = [checker.check(job) for job in read_jobs([str(CASES)])]

    assert outcomes
    assert [(each.case, each.detail) for each in outcomes if each.verdict not in COMPARED] == []

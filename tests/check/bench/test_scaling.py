"""`oarlock bench --scaling`, on made-up times."""

import math
from pathlib import Path

import pytest
from synthetic_timings import fail, shapes_in

from oarlock.check.bench import scaling

MAX = 'paddle.max(Tensor([6, 5],"float32"), )'
MATMUL = 'paddle.matmul(Tensor([6, 5],"float32"), Tensor([5, 3],"float32"), )'


@pytest.fixture(autouse=True)
def small_ladders(monkeypatch):
    monkeypatch.setattr(scaling, "_MOST_ELEMENTS", 1 << 15)


def elements(request):
    return math.prod(shapes_in(request)[0])


@pytest.mark.parametrize(
    ("cost", "is_flagged"),
    [
        (lambda n: 3000, False),
        (lambda n: 3000 + n, False),
        (lambda n: n * math.log(n), False),
        (lambda n: n * (8 if n > 10_000 else 1), False),  # leaves a cache
        (lambda n: n * (1 if n < 5000 else 3 if n < 10_000 else 9), False),  # and another
        (lambda n: 3000 + n * n / 100, True),
    ],
)
def test_only_lasting_growth_is_flagged(pretend, bench, cost, is_flagged):
    pretend(lambda _, request: 1e-9 * cost(elements(request)))

    run = bench([MAX], "--scaling --phase forward")

    assert (run.status, run.scaling[0]["is_superlinear"]) == (is_flagged, is_flagged)


def test_a_backward_pass_that_is_quadratic_along_one_axis_is_found(pretend, bench):
    def seconds(contender, request):
        ((rows, columns),) = shapes_in(request)
        return 1e-8 * rows * columns * (columns if request["backward"] else 1)

    pretend(seconds)

    run = bench([MAX], "--scaling --plot growth.svg")

    assert [each["exponent"] for each in run.scaling] == pytest.approx([1, 2], abs=0.01)
    assert 'grown to paddle.max(Tensor([6, 1280],"float32"), )' in run.text
    assert ">2.00<" in Path("growth.svg").read_text()


def test_a_burst_of_other_load_is_not_growth(pretend, bench):
    seen = set()

    def seconds(contender, request):
        size = elements(request)
        is_first = size not in seen
        seen.add(size)
        return 1e-12 * size * (size if is_first else 1)

    pretend(seconds)

    assert bench(['paddle.max(Tensor([8],"float32"))'], "--scaling --phase forward").status == 0


def test_sizes_that_must_match_grow_together(pretend, bench):
    def stage(contender, request):
        (_, inner), (other, _) = shapes_in(request)
        if inner != other:
            fail("error")

    pretend(lambda _, request: 1e-9 * shapes_in(request)[1][0] ** 2, stage)

    run = bench([MATMUL], "--scaling --phase forward")

    assert run.scaling[0]["is_superlinear"]
    assert 'Tensor([6, 5120],"float32"), Tensor([5120, 3]' in run.scaling[0]["grown"]


def test_a_square_matrix_may_cost_the_cube_of_its_side(pretend, bench):
    pretend(
        lambda _, request: 1e-9 * elements(request) ** 1.5,
        lambda _, request: fail("error") if len(set(shapes_in(request)[0])) > 1 else None,
    )

    run = bench(['paddle.linalg.det(Tensor([4, 4],"float32"))'], "--scaling --phase forward")

    assert run.scaling[0]["exponent"] == pytest.approx(1, abs=0.01)


def test_sizes_that_are_too_small_for_a_call_are_skipped(pretend, bench):
    pretend(lambda *_: 1e-6, lambda _, request: fail("error") if elements(request) < 1000 else None)

    run = bench(['paddle.topk(Tensor([2000],"float32"), 1000)'], "--scaling --phase forward")

    assert run.scaling[0]["points"][0][0] == 1001


def test_a_peers_growth_is_shown_but_is_no_finding(pretend, bench):
    pretend(lambda c, request: 1e-9 * elements(request) ** (2 if c.build.label == "paddle" else 1))

    run = bench([MAX], "--scaling --phase forward --against paddle")

    assert (run.status, [each["is_superlinear"] for each in run.scaling]) == (0, [False, True])


@pytest.mark.parametrize(("kind", "status"), [("error", 0), ("timeout", 1)])
def test_a_call_that_cannot_be_scaled_is_named(pretend, bench, kind, status):
    def stage(contender, request):
        if request["api"] == "paddle.matmul":
            fail(kind)
        return {"absent": request["backward"]}

    pretend(lambda *_: 1e-6, stage)

    run = bench([MAX, MATMUL, "paddle.ones(list[3,], )"], "--scaling")

    assert run.status == status
    assert [(each["case"], each["phase"]) for each in run.scaling] == [(MAX, "forward")]
    assert [each["problem"]["kind"] for each in run.unscaled] == [kind, "unsupported"]
    assert f"oarlock, forward: not scaled: {kind}" in run.text

"""The benchmark runs, and its frameworks agree. No time is asserted."""

from processes import PYTHON, ROOT, output_of


def test_benchmark_compares_the_three_frameworks():
    rows = "tiny|mlp|import"

    output = output_of(*PYTHON, "-m", "benchmarks", "--quick", "--only", rows, cwd=ROOT)

    assert "Oarlock imported `oarlock.paddle 3.3.1`. Paddle imported `paddle 3.3.1`." in output
    assert "| tiny | 11 of 11 |" in output
    assert "| training | 1 of 3 |" in output
    assert "| start-up | 1 of 1 |" in output

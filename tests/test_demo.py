"""The digits demo learns, and is Paddle code rather than Oarlock code."""

import pstats
import re

from processes import OARLOCK_RUN, ROOT, output_of, output_on_paddle

from oarlock.eager import host, plans

DEMO = ROOT / "examples" / "train_digits.py"


def accuracy_in(output):
    return float(re.search(r"Held-out accuracy: ([\d.]+)%", output)[1])


def test_demo_reaches_97_percent_on_oarlock():
    assert accuracy_in(output_of(*OARLOCK_RUN, DEMO)) >= 97


def test_demo_computes_in_compiled_kernels_only(tmp_path):
    profile = str(tmp_path / "profile")
    output_of(*OARLOCK_RUN, "-m", "cProfile", "-o", profile, DEMO, "--epochs", "1")
    called = {name for _, _, name in pstats.Stats(profile).stats}

    assert plans.launching.__name__ in called
    assert host.reference_launch.__name__ not in called


def test_same_file_learns_on_real_paddle():
    assert accuracy_in(output_on_paddle(DEMO, "--epochs", "3")) >= 90

"""The digits demo learns, and is Paddle code rather than Oarlock code."""

import re

from processes import OARLOCK_RUN, ROOT, output_of, output_on_paddle

DEMO = ROOT / "examples" / "train_digits.py"


def accuracy_in(output):
    return float(re.search(r"Held-out accuracy: ([\d.]+)%", output)[1])


def test_demo_reaches_97_percent_on_oarlock():
    assert accuracy_in(output_of(*OARLOCK_RUN, DEMO)) >= 97


def test_same_file_learns_on_real_paddle():
    assert accuracy_in(output_on_paddle(DEMO, "--epochs", "3")) >= 90

"""Run the examples that use weights from the Hugging Face Hub on Paddle and on Oarlock.

They agree if they print the same words, and numbers that differ by at most 0.001.
"""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

from oarlock import alias

EXAMPLES = Path(__file__).parents[1] / "examples"
_DECIMAL = re.compile(r"(-?\d+\.\d+)")
_TOLERANCE = 1e-3


def output(example: str, *launcher: str) -> str:
    command = [sys.executable, *launcher, str(EXAMPLES / example)]
    environment = alias.without_shim(os.environ) | {"PYTHONUTF8": "1"}
    return subprocess.check_output(command, env=environment, encoding="utf-8")


def agree(got: str, wanted: str) -> bool:
    ours, theirs = _DECIMAL.split(got), _DECIMAL.split(wanted)
    return ours[::2] == theirs[::2] and all(
        math.isclose(float(one), float(other), abs_tol=_TOLERANCE)
        for one, other in zip(ours[1::2], theirs[1::2], strict=True)
    )


def main() -> int:
    verdicts = []
    for example in ("classify_photo.py", "generate_text.py"):
        wanted, got = output(example), output(example, "-m", "oarlock", "run")
        verdicts.append(agree(got, wanted))
        verdict = "agrees" if verdicts[-1] else "DIFFERS"
        print(f"On Paddle:\n{wanted}\nOn Oarlock:\n{got}\n{example} {verdict}\n", flush=True)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Is a device right, and is it fast? Exits with 1 if a check fails.

Each check runs in processes of its own, so that the frameworks never share a GPU.
"""

import argparse
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import graphs, markdown

ROOT = Path(__file__).parents[2]
OARLOCK = (sys.executable, "-m", "oarlock")
STEP = "transformer step"
TARGETS = {**dict.fromkeys(graphs.CHAINS, 1.5), STEP: 1.0}
"""The least speed under `to_static`, as a multiple of torch's in eager mode."""

# The suites' tolerances are float32's, which TF32 cannot meet.
_EXACT = {"NVIDIA_TF32_OVERRIDE": "0", "FLAGS_cudnn_allow_tf32": "0"}


class Verdict(NamedTuple):
    check: str
    finding: str
    passes: bool


def ops(device: str, is_quick: bool) -> Iterator[Verdict]:
    paths = ["tests/ops", *["tests/devices/test_cuda.py"] * device.startswith("gpu")]
    chosen = ["-k", "Relu6"] * is_quick
    command = [sys.executable, "-m", "pytest", "-q", *paths, "--device", device, *chosen]
    yield _verdict_of("op suite", command)


def cases(device: str, is_quick: bool) -> Iterator[Verdict]:
    options = ["--against", "eager", "--workers", "1", "--no-reproducers"]
    chosen = ["--api", r"^paddle\.nn\.functional\.linear$"] * is_quick
    yield _verdict_of("oarlock check", [*OARLOCK, "check", "--device", device, *options, *chosen])


def _verdict_of(check: str, command: list[str]) -> Verdict:
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | _EXACT, stdout=subprocess.PIPE, text=True
    )
    print(done.stdout, flush=True)
    return Verdict(check, done.stdout.strip().rpartition("\n")[2], done.returncode == 0)


def demo(device: str, is_quick: bool) -> Iterator[Verdict]:
    printed, fallbacks = _work("oarlock", device, "demo", is_quick)
    accuracy = float(re.findall(r"accuracy: ([\d.]+)%", printed)[0])
    finding = f"{accuracy}% right, with {fallbacks or 'no'} fallbacks"
    yield Verdict("demo", finding, accuracy >= (80 if is_quick else 97) and not fallbacks)


def speed(device: str, is_quick: bool) -> Iterator[Verdict]:
    """torch can only be raced on an NVIDIA GPU. Elsewhere it gives the right results."""
    is_race = device.startswith("gpu") and not is_quick
    rival = device.replace("gpu", "cuda") if device.startswith("gpu") else "cpu"
    ours, theirs = (
        _work("oarlock", device, "speed", is_quick),
        _work("torch", rival, "speed", is_quick),
    )
    for name, target in TARGETS.items():
        (own_time, got), (their_time, wanted) = ours[name], theirs[name]
        agrees = got.shape == wanted.shape and np.allclose(got, wanted, rtol=1e-3, atol=1e-5)
        ratio = their_time / own_time
        finding = f"{own_time * 1e3:.3f} ms, {ratio:.2f}x torch on {rival}"
        finding += f" (wanted {target}x)" if is_race else " (not judged)"
        finding += "" if agrees else ", with other results"
        yield Verdict(name, finding, agrees and (ratio >= target or not is_race))


def _work(framework: str, device: str, job: str, is_quick: bool) -> Any:
    python = (*OARLOCK, "run") if framework == "oarlock" else (sys.executable,)
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        request = [framework, device, job, str(int(is_quick)), str(answer)]
        subprocess.run([*python, "-m", "benchmarks.devices.worker", *request], cwd=ROOT, check=True)
        return pickle.loads(answer.read_bytes())


CHECKS = {check.__name__: check for check in (ops, cases, demo, speed)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.devices", description=__doc__)
    parser.add_argument("--device", default="gpu", help="such as gpu:1 or opencl (default: gpu)")
    parser.add_argument("--only", choices=CHECKS, action="append", help="may be repeated")
    parser.add_argument("--quick", action="store_true", help="a rehearsal, on a little of each")
    arguments = parser.parse_args()
    try:
        print("Device:", _work("oarlock", arguments.device, "name", False), flush=True)
    except subprocess.CalledProcessError:
        parser.exit(2, f"Nothing was checked: the device {arguments.device} cannot be used.\n")

    verdicts: list[Verdict] = []
    for name in arguments.only or CHECKS:
        try:
            verdicts += CHECKS[name](arguments.device, arguments.quick)
        except subprocess.CalledProcessError as error:
            verdicts.append(Verdict(name, f"its process ended with {error.returncode}", False))
    rows = [(each.check, each.finding, "pass" if each.passes else "FAIL") for each in verdicts]
    print(*markdown.table(["Check", "Finding", "Verdict"], rows), sep="\n")
    return 0 if all(each.passes for each in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

"""`oarlock bench` with real worker processes. No time is asserted."""

import sys

from processes import write

from oarlock.check.bench import scaling

QUICK = "--processes 1 --rounds 1 --no-tune"
X, IMAGE = 'Tensor([4, 6],"float32")', 'Tensor([2, 3, 4, 4],"float32")'
CHANNELS = 'Tensor([3],"float32")'
F = "paddle.nn.functional."
# Each line, and the number of calls that a user of torch would write for it.
TORCH_CALLS = {
    f"paddle.Tensor.__add__({X}, {X}, )": 1,
    f"paddle.max({X}, )": 1,
    f"paddle.cumsum({X}, 1, )": 1,
    f"paddle.reshape({X}, list[6,4,], )": 1,
    f"paddle.split({X}, 2, )": 1,
    f"paddle.topk({X}, 2, )": 1,
    f"paddle.concat(list[{X},{X},], )": 1,
    f"paddle.argmax({X}, )": 1,
    f"paddle.scale({X}, 2.0, 1.0, )": 2,  # the idiom for `scale` has no bias, so is dropped
    f"paddle.Tensor.add_({X}, {X}, )": 2,  # with the copy that it writes
    f"paddle.Tensor.scale_(x={X}, scale=3.0, )": 2,
    'paddle.randn(list[2,3,], "float32", )': 1,
    f"{F}softmax({X}, )": 1,
    f"{F}dropout({X}, 0.5, )": 1,
    f'{F}linear({X}, Tensor([6, 3],"float32"), {CHANNELS}, )': 1,
    f'{F}cross_entropy({X}, Tensor([4],"int64"), )': 1,
    f'{F}conv2d({IMAGE}, Tensor([5, 3, 3, 3],"float32"), padding="SAME", )': 1,
    f"{F}max_pool2d({IMAGE}, 2, )": 1,
    f'{F}avg_pool2d({IMAGE}, 2, data_format="NHWC", )': 2,
    f"{F}batch_norm({IMAGE}, {', '.join([CHANNELS] * 4)}, training=True, )": 1,
    f"{F}scaled_dot_product_attention({IMAGE}, {IMAGE}, {IMAGE}, )": 2,
}
TOY_FRAMEWORK = """
import os, time
import numpy as np

class Tensor:
    dtype, stop_gradient = "float32", True
    def __init__(self, values): self.values = values
    def numpy(self): return self.values

to_tensor = Tensor
set_device = seed = set_default_dtype = lambda _: None

def ones(size): return Tensor(np.ones(size))
def exp(x): return Tensor(np.exp(x.values))
def sin(x): return Tensor(np.{sin}(x.values))
def cos(x): {cos}
def tan(x): {tan}
def tanh(x): raise ValueError("no good")
"""


def toy(folder, sin="sin", cos="return x", tan="return x"):
    write(folder / "paddle/__init__.py", TOY_FRAMEWORK.format(sin=sin, cos=cos, tan=tan))


def problems(run, label):
    return [(row["times"][label]["problem"] or {}).get("kind") for row in run.rows]


def test_torch_is_called_as_its_users_would_and_agrees_with_paddle(bench):
    lacking = f"{F}rrelu({X}, )"

    run = bench([*TORCH_CALLS, lacking], f"--subject paddle --against torch {QUICK}")

    *rows, _, _ = run.rows
    assert {row["case"]: row["times"]["torch"]["calls"] for row in rows} == TORCH_CALLS
    assert [row["case"] for row in rows if not row["speed_up"]] == []
    assert sum(row["phase"] == "backward" for row in rows) == len(TORCH_CALLS) - 2
    assert problems(run, "torch")[-2:] == ["unsupported"] * 2
    assert run.builds["paddle"].startswith("paddle 3.3.1 from ")


def test_a_crash_or_a_hang_costs_one_case(bench, tmp_path):
    toy(tmp_path / "old")
    toy(tmp_path / "new", sin="cos", cos="os.abort()", tan="time.sleep(600)")
    cases = [f"paddle.{name}({X})" for name in ("cos", "tan", "tanh", "sinh", "sin", "exp")]
    options = "--subject paddle --python new --against paddle=old --phase forward --timeout 3"

    run = bench(cases, f"{options} {QUICK}")

    assert problems(run, "paddle") == ["crash", "timeout", "error", "unsupported", None, None]
    assert problems(run, "paddle 2") == [None, None, "error", "unsupported", "differs", None]
    assert [row["speed_up"] is not None for row in run.rows] == [False] * 5 + [True]
    assert (run.status, run.text.splitlines()[-1]) == (1, "3 findings")
    assert run.builds["paddle 2"].endswith("paddle") and "old" in run.builds["paddle 2"]


def test_a_baseline_that_is_the_subject_itself_is_pointed_out(bench, tmp_path):
    toy(tmp_path / "only")
    options = "--subject paddle --python only --baseline only --tolerance 900000 --processes 2"

    run = bench([f"paddle.exp({X})"], f"{options} --rounds 1 --phase forward")

    assert "The baseline imported the same files as the subject." in run.text


def test_a_build_that_is_not_what_it_claims_is_refused(bench, tmp_path):
    toy(tmp_path / "disguised")
    with open(tmp_path / "disguised/paddle/__init__.py", "a") as source:
        source.write("__name__ = 'numpy.paddle'")

    run = bench([f"paddle.exp({X})"], "--subject paddle --python disguised --against none")

    assert run.status == 2
    assert "paddle should be paddle, but is numpy" in run.text


def test_a_virtual_environment_stands_for_its_interpreter(pretend, bench, tmp_path):
    crews = pretend(lambda *_: 1.0)
    python = write(tmp_path / "env/bin/python")

    bench([f"paddle.exp({X})"], f"--python env --against oarlock={sys.executable} {QUICK}")

    assert [each.target().python for each in crews.started[0]] == [str(python), sys.executable]


def test_scaling_grows_a_real_call(bench, tmp_path, monkeypatch):
    toy(tmp_path / "toy")
    monkeypatch.setattr(scaling, "_MOST_ELEMENTS", 2048)
    options = "--subject paddle --python toy --scaling"

    run = bench(
        ['paddle.exp(Tensor([8],"float32"))', f"paddle.tanh({X})"], f"{options} --phase forward"
    )

    assert [work for work, _ in run.scaling[0]["points"]] == [16 << n for n in range(9)]
    assert run.unscaled[0]["problem"] == {"kind": "error", "detail": "no good"}

"""Whole jobs. Starting a rank is costly, so each job makes many checks."""

import pickle

import numpy as np
import pytest
from processes import OARLOCK_RUN, ROOT, UNMEASURED, output_of, output_on_paddle, run, write

PROGRAMS = ROOT / "tests" / "programs"
EXAMPLE = ROOT / "examples" / "train_on_ranks.py"
EPOCHS = ("--epochs", "3")

# Rank 1 dies once, in the middle of the second epoch.
DYING = f"""
    import os, runpy, signal, sys, paddle

    steps, step = [], paddle.optimizer.Momentum.step

    def step_or_die(optimizer):
        steps.append(step(optimizer))
        if len(steps) == 12 and paddle.distributed.get_rank() == 1 and not os.path.exists("died"):
            open("died", "w").close()
            os.kill(os.getpid(), signal.SIGKILL)

    paddle.optimizer.Momentum.step = step_or_die
    runpy.run_path({str(EXAMPLE)!r}, run_name="__main__")
"""


def weights_in(path):
    state = pickle.loads(path.read_bytes())["model"]
    return {name: value[1] if isinstance(value, tuple) else value for name, value in state.items()}


def test_two_and_four_ranks_learn_the_weights_of_one_process_even_after_a_kill(tmp_path):
    dying = "--restarts", "1", write(tmp_path / "dying.py", DYING)
    output_on_paddle(EXAMPLE, *EPOCHS, "--checkpoint", tmp_path / "1")
    wanted = weights_in(tmp_path / "1")

    for ranks, program in {"4": [EXAMPLE], "2": dying}.items():
        command = *OARLOCK_RUN, "--nproc", ranks, *program, *EPOCHS, "--checkpoint", ranks
        job = run(*command, cwd=tmp_path, **UNMEASURED)

        assert job.returncode == 0, job.stderr
        got = weights_in(tmp_path / ranks)
        assert list(got) == list(wanted) and len(got) == 6
        for name, weights in wanted.items():
            np.testing.assert_allclose(got[name], weights, rtol=0, atol=1e-5, strict=True)
    assert "rank 1 was killed by SIGKILL, so the job restarts (1 of 1)" in job.stderr
    assert "Resuming after epoch 1\n" in job.stdout


def test_three_ranks_exchange_and_learn_as_one_process_computes(tmp_path):
    output = output_of(*OARLOCK_RUN, "--nproc", "3", PROGRAMS / "learn_on_ranks.py", tmp_path)

    lines = output.splitlines()
    for rank in range(3):
        assert {f"rank {rank} of 3 exchanged", f"rank {rank} of 3 learnt"} <= set(lines)
    assert (lines.count("Epoch 1/1"), lines.count("Eval samples: 7")) == (1, 1)


@pytest.mark.parametrize("ranks", [1, 2])
def test_only_several_ranks_need_mpi(tmp_path, ranks):
    write(tmp_path / "mpi4py.py", "raise ImportError('absent')")

    job = run(
        *OARLOCK_RUN,
        PROGRAMS / "exchange_on_ranks.py",
        PYTHONPATH=f"{tmp_path}:{ROOT / 'src'}",
        PADDLE_TRAINERS_NUM=str(ranks),
        **UNMEASURED,
    )

    if ranks == 1:
        assert job.stdout == "rank 0 of 1 exchanged\n", job.stderr
    else:
        assert "need MPI; install Oarlock with its extra `distributed`" in job.stderr

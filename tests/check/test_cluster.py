import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from types import SimpleNamespace

import pytest
from check_runs import check, line, records, use_planted_paddle
from checking import planted_path
from processes import OARLOCK, PYTHON, ROOT, UNMEASURED, environment, write

from oarlock.check import cluster
from oarlock.check.outcome import Job, Outcome, Verdict
from oarlock.check.settings import Settings, UsageError

RULE = """
    [[rule]]
    api = "sinh"
    aspect = "gradient"
    reason = "a rule that only the first machine has"
"""


@pytest.fixture
def ray_cluster(tmp_path):
    """The address of a cluster that reaches only loopback, and the environment to join it in."""
    variables = environment(
        PYTHONPATH=planted_path(),
        PLANTED_NOTE=str(tmp_path / "note"),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on every system, this keeps Ray on loopback
        RAY_USAGE_STATS_ENABLED="0",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(),
    )
    unmeasured = variables | UNMEASURED
    # The path of a socket must be short, which that of `tmp_path` is not.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [*PYTHON, ROOT / "tests/check/ray_cluster.py", folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=unmeasured, text=True, **pipes) as node:
            address = node.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield address, variables


@pytest.mark.skipif(sys.platform != "linux", reason="the worker is found through /proc")
def test_a_worker_killed_midway_loses_and_repeats_nothing(ray_cluster, tmp_path):
    address, variables = ray_cluster
    sound = [line("cosh", [size]) for size in range(1, 41)]
    faulty = [line("sinh", [2]), line("concat", 'list[Tensor([9],"bool"),Tensor([9],"bool"),]')]
    lines = [*sound[:20], line("expm1", [2]), *sound[20:], *faulty]
    cases, note = write(tmp_path / "cases.txt", "\n".join(lines)), tmp_path / "note"
    write(tmp_path / "rules.toml", RULE)
    options = ["--subject=paddle", "--against=float64", "--rules=rules.toml", "--jsonl=out.jsonl"]

    command = [*OARLOCK, "check", cases, "--ray", address, *options]
    with subprocess.Popen(command, env=variables, cwd=tmp_path) as run:
        while not (note.exists() and note.read_text().endswith("\n")):
            assert run.poll() is None
            time.sleep(0.05)
        os.kill(int(note.read_text()), signal.SIGKILL)

    found = records(tmp_path / "out.jsonl")
    assert run.returncode == 1
    assert [each["case"] for each in found] == lines
    assert [each["verdict"] for each in found] == ["pass"] * 41 + ["design-difference", "crash"]
    [script] = (tmp_path / "oarlock-reproducers").iterdir()
    assert 'Tensor([1],"bool"),Tensor([1],"bool")' in script.read_text()


class RayError(Exception):
    cause = "no such module"


class RayTaskError(RayError):
    pass


class WorkerDeath(RayError):
    pass


@pytest.fixture
def pretend_ray(monkeypatch):
    """Runs tasks in this process, since each real death costs seconds."""
    deaths = dict.fromkeys(["WorkerCrashedError", "OutOfMemoryError", "NodeDiedError"], WorkerDeath)
    ray = SimpleNamespace(
        exceptions=SimpleNamespace(RayError=RayError, RayTaskError=RayTaskError, **deaths),
        init=lambda *_, **__: None,
        shutdown=lambda: None,
        cluster_resources=lambda: {"CPU": 1},
        remote=lambda **_: lambda work: SimpleNamespace(remote=lambda *given: (work, given)),
        get=lambda task: task[0](*task[1]),
    )
    monkeypatch.setitem(sys.modules, "ray", ray)
    use_planted_paddle(monkeypatch)
    return ray


def dying(error):
    def get(task):
        raise error

    return get


SETTINGS = Settings(subject="paddle", against="none")


def test_a_case_that_kills_every_worker_is_blamed_alone(pretend_ray):
    run_task, deadly = pretend_ray.get, Job(line("cosh", [3]), "cases.txt", 3)
    jobs = [Job(line("cosh", [1])), Job(line("cosh", [2])), deadly, Job(line("cosh", [4]))]

    def unless_deadly(task):
        if deadly in task[1][-1]:
            raise WorkerDeath
        return run_task(task)

    with cluster.RayPool("auto", SETTINGS) as pool:
        pretend_ray.get = unless_deadly
        outcomes = list(pool.run(jobs))
        pretend_ray.get = dying(WorkerDeath)
        reproduction = pool.investigate(outcomes[2], 1)

    assert [each.case for each in outcomes] == [job.text for job in jobs]
    assert [each.place for each in outcomes if each.verdict is Verdict.CRASH] == ["cases.txt:3"]
    assert reproduction.obstacle == "it kills Ray's workers"


def test_jobs_are_taken_only_as_they_are_needed(pretend_ray):
    jobs = iter([Job("paddle.")] * 100_000)

    with cluster.RayPool("auto", SETTINGS) as pool:
        assert isinstance(next(pool.run(jobs)), Outcome)

    assert len(list(jobs)) > 97_000


@pytest.mark.parametrize(
    ("error", "device", "message"),
    [
        (WorkerDeath, "cpu", "workers die as they start"),
        (RayTaskError, "cpu", "on the cluster: no such module"),
        (RayError("gone"), "cpu", "the Ray cluster failed: gone"),
        (None, "gpu:0", "has no GPU"),
    ],
)
def test_a_cluster_that_cannot_do_the_work_says_why(pretend_ray, error, device, message):
    pretend_ray.get = dying(error)

    with pytest.raises(UsageError, match=message):
        cluster.RayPool("auto", Settings(device=device)).__enter__()


def test_bad_addresses_and_options_are_usage_errors(pretend_ray, monkeypatch, capsys):
    def refusal(*options):
        assert check("--case", line("cosh", [1]), "--ray", *options) == 2
        return capsys.readouterr().err

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "cannot reach a Ray cluster" in refusal(f"127.0.0.1:{deaf.getsockname()[1]}")
    assert "an address is HOST:PORT" in refusal("")
    assert "takes no --workers" in refusal("auto", "--workers", 2)
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "extra `ray`" in refusal("auto")

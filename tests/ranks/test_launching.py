"""Starting jobs, and ending them. Most programs here do without NumPy, to start quickly."""

import os
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
from processes import OARLOCK_RUN, UNMEASURED, environment, output_of, run, write

from oarlock import cli, system
from oarlock.paddle.distributed import launch

LAUNCH = (*OARLOCK_RUN, "-m", "paddle.distributed.launch")
PRELUDE = """
    import os, signal, sys, time
    rank = int(os.environ["PADDLE_TRAINER_ID"])
    say = lambda *words: os.write(1, (" ".join(map(str, words)) + "\\n").encode())
"""


def program(folder, source):
    return write(folder / "program.py", PRELUDE + source)


def is_running(process):
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return False


def test_ranks_get_their_numbers_arguments_and_a_share_of_the_cores(tmp_path):
    source = """
    names = "PADDLE_TRAINERS_NUM", "OARLOCK_NUM_THREADS", "OMP_NUM_THREADS"
    say(rank, *map(os.environ.get, names), sys.argv[1:], repr(sys.stdin.read()))
    """
    command = *OARLOCK_RUN, "--nproc", "2", program(tmp_path, source), "--nproc"

    output = output_of(
        *command, stdin="in", OARLOCK_NUM_THREADS="", OMP_NUM_THREADS="5", **UNMEASURED
    )

    share = max(system.usable_cores() // 2, 1)
    wanted = [f"0 2 {share} 5 ['--nproc'] 'in'", f"1 2 {share} 5 ['--nproc'] ''"]
    assert sorted(output.splitlines()) == wanted


@pytest.mark.parametrize(
    ("death", "status", "words"),
    [
        ("raise KeyError", 1, "exited with status 1"),
        ("sys.exit(7)", 7, "exited with status 7"),
        ("os.kill(os.getpid(), 9)", 137, "was killed by SIGKILL"),
    ],
)
def test_a_rank_that_dies_is_named_and_ends_the_job(tmp_path, death, status, words):
    source = f"""
    if rank == 1: {death}
    time.sleep(3600)
    """
    job = run(*OARLOCK_RUN, "--nproc", "2", program(tmp_path, source), **UNMEASURED)

    assert job.returncode == status
    assert job.stderr.endswith(f"oarlock: rank 1 {words}, so the job ends\n")


@pytest.mark.parametrize(
    ("early", "words"),
    [
        (True, "rank 1 exited while the others waited for it in init_parallel_env"),
        (False, "rank 1 has exited, while rank 0 waits for it here"),
    ],
)
def test_no_rank_waits_for_one_that_has_simply_ended(tmp_path, early, words):
    source = f"""
    if rank == 0 or not {early}:
        from oarlock.ranks.membership import job
        everyone = job().group(0, [0, 1], 3600)
    if rank == 0:
        everyone.start(everyone.agree("barrier"))
    """
    job = run(*OARLOCK_RUN, "--nproc", "2", program(tmp_path, source), **UNMEASURED)

    assert job.returncode == 1 and words in job.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_launcher_leaves_no_process(tmp_path, number):
    source = """
    signal.signal(signal.SIGINT, lambda *_: sys.exit(say("saved") and 0))
    if rank == 1:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.argv[1] == "SIGTERM":  # they have to be killed
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    say(os.getpid())
    time.sleep(3600)
    """
    with subprocess.Popen(
        [*OARLOCK_RUN, "--nproc", "2", program(tmp_path, source), number.name],
        env=environment(**UNMEASURED),
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        ranks = [int(job.stdout.readline()) for _ in range(2)]
        (os.killpg if number == signal.SIGINT else os.kill)(job.pid, number)  # as Ctrl-C does
        rest = job.stdout.read()

    assert job.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert rest == ("saved\n" if number == signal.SIGINT else "")
    deadline = time.monotonic() + 120
    while any(map(is_running, ranks)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_paddles_launcher_keeps_logs_shows_the_failing_one_and_restarts(tmp_path):
    source = """
    say("rank", rank, "on", os.environ["FLAGS_selected_gpus"], *sys.argv[1:])
    open(f"ready{rank}", "w").close()
    while not os.path.exists("ready0"):
        time.sleep(0.01)
    if rank == 1 and not os.path.exists("died"):
        open("died", "w").close()
        sys.exit("no more data")
    """
    options = "--gpus", "4,6", "--elastic_level", "1", "--job_id", "any"
    bare = sys.executable, "-S"  # skips the start of coverage

    job = run(*LAUNCH, *options, *bare, program(tmp_path, source), "--rate", "3", cwd=tmp_path)

    assert (job.returncode, job.stdout) == (0, "rank 0 on 4 --rate 3\n" * 2)
    assert "no more data\noarlock: rank 1 exited with status 1, so the job restarts" in job.stderr
    line = "rank 1 on 6 --rate 3\n"
    assert (tmp_path / "log" / "workerlog.1").read_text() == f"{line}no more data\n{line}"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run --nproc 0 a.py", "--nproc must be from 1 to 256, but got 0"),
        ("run --restarts 1 a.py", "--restarts needs --nproc"),
        ("run --nproc 2 --restarts -1 a.py", "--restarts must be 0 or more"),
        ("run --nproc 2 -", "only rank 0 reads standard input"),
        ("launch --nnodes 2 a.py", "for several machines, use `mpiexec"),
        ("launch --server_num 2 a.py", "has --server_num, but Oarlock does not implement it"),
        ("launch --nproc_per_node 999 a.py", "must be from 1 to 256"),
        ("launch ./absent", "No such file or directory: './absent'"),
    ],
)
def test_bad_command_lines_are_refused(arguments, words, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", arguments.split())

    with pytest.raises(SystemExit, match="2"):
        cli.main(sys.argv) if sys.argv[0] == "run" else launch()

    assert words in capsys.readouterr().err


def test_spawn_returns_results_and_raises_what_a_rank_raised(tmp_path):
    source = """
        import time, paddle, paddle.distributed as dist

        def total(scale):
            dist.init_parallel_env()
            x = paddle.to_tensor([dist.get_rank() + 1])
            dist.all_reduce(x)
            return x.item() * scale, bytes(1 << 20)

        def fail():
            {}["key"] if dist.get_rank() else time.sleep(3600)

        if __name__ == "__main__":
            job = dist.spawn(total, (10,), 2, backend="gloo")
            print([each.get()[0] for each in job.return_queues], dist.get_world_size())
            job = dist.spawn(fail, gpus="0,1", join=False, start_method="fork")
            try:
                job.join()
            finally:
                print([each.is_alive() for each in job.processes], job.return_queues[0].empty())
    """
    job = run(*OARLOCK_RUN, write(tmp_path / "main.py", source))

    assert job.stdout == "[30, 30] 1\n[False, False] True\n", job.stderr
    assert "rank 1 exited with status 1:\n\nTraceback" in job.stderr
    assert "KeyError: 'key'" in job.stderr


def test_mpiexec_starts_a_job_too(tmp_path):
    source = """
    from oarlock.ranks.membership import job
    say(job().group(0, [0, 1], 3600).gather_objects("ranks", rank))
    """
    # This one of MPICH's launchers opens no port.
    mpiexec = Path(sysconfig.get_path("scripts")) / "mpiexec.gforker"

    output = output_of(
        mpiexec, "-n", "2", *OARLOCK_RUN, program(tmp_path, source), UCX_TLS="self,sm", **UNMEASURED
    )

    assert output.splitlines() == ["[0, 1]"] * 2

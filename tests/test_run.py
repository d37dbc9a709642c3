"""`oarlock run` behaves as `python` does, which is the standard each test compares with."""

import os
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest
from processes import OARLOCK, OARLOCK_RUN, PYTHON, environment, output_of, run, write

import oarlock

DESCRIBE_SELF = """
    import sys
    print(sys.argv, sys.path[0], __name__, __file__, __package__, sorted(globals()))
    print(sys.modules["__main__"].__dict__ is globals(), sys.flags, sys.executable)
"""


@pytest.fixture(autouse=True, params=["0", "1"], ids=["exec", "portable"])
def portable(request, monkeypatch):
    monkeypatch.setenv("OARLOCK_PORTABLE", request.param)
    return request.param == "1"


def outcome_like_python(*arguments, **options):
    """Check that both launchers end alike, and return (status, output, errors)."""
    processes = [run(*launcher, *arguments, **options) for launcher in (PYTHON, OARLOCK_RUN)]
    expected, actual = [(each.returncode, each.stdout, each.stderr) for each in processes]
    assert actual == expected
    return actual


@pytest.mark.parametrize("program", [["work/train.py"], ["-m", "work.train"]], ids=" ".join)
@pytest.mark.parametrize(
    "arguments",
    [[], ["-h", "--version", "-m", "x", "--ver"], ["--", "a", "--", "", "b c", "-1", "--=é"]],
    ids=["none", "our options", "separators"],
)
def test_program_sees_what_it_would_under_python(tmp_path, program, arguments):
    write(tmp_path / "work" / "train.py", DESCRIBE_SELF)

    status, output, _ = outcome_like_python(*program, *arguments, cwd=tmp_path)

    assert status == 0
    assert all(repr(argument) in output for argument in arguments)


def test_script_named_like_an_option_runs_after_a_separator(tmp_path):
    write(tmp_path / "-odd.py", DESCRIBE_SELF)

    assert outcome_like_python("--", "-odd.py", "-m", cwd=tmp_path)[0] == 0


def test_standard_input_reaches_the_program(tmp_path):
    script = write(tmp_path / "shout.py", "print(input().upper())")

    assert outcome_like_python(script, stdin="ahoy\n") == (0, "AHOY\n", "")


def test_dash_reads_the_program_from_standard_input():
    source = "import sys; print(sys.argv)"

    assert outcome_like_python("-", "a", stdin=source) == (0, "['-', 'a']\n", "")


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("raise SystemExit(7)", 7),
        ("raise SystemExit('gave up')", 1),
        ("def fail(): 1 / 0\nfail()", 1),
        ("def broken(:", 1),
    ],
)
def test_status_and_traceback_are_pythons(tmp_path, source, status):
    assert outcome_like_python(write(tmp_path / "fail.py", source))[0] == status


@pytest.mark.parametrize(("program", "status"), [(["absent.py"], 2), (["-m", "absent"], 1)])
def test_absent_program_is_reported_as_python_does(tmp_path, program, status):
    assert outcome_like_python(*program, cwd=tmp_path)[0] == status


def test_death_by_signal_is_passed_on(tmp_path, portable):
    script = write(tmp_path / "die.py", "import signal; signal.raise_signal(signal.SIGTERM)")

    # Without exec, the launcher reports it as a shell does.
    expected = 128 + signal.SIGTERM if portable else -signal.SIGTERM
    assert run(*OARLOCK_RUN, script).returncode == expected


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["^C", "kill"]
)
def test_program_decides_what_a_signal_means(tmp_path, send, number):
    script = write(
        tmp_path / "wait.py",
        f"""
        import signal, sys, time
        signal.signal({number:d}, lambda *_: sys.exit(42))
        print("ready", flush=True)
        for _ in range(600):
            time.sleep(0.1)
        """,
    )
    with subprocess.Popen(
        [*OARLOCK_RUN, script], env=environment(), stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        send(process.pid, number)

        assert process.wait() == 42


def test_existing_pythonpath_is_kept(tmp_path):
    write(tmp_path / "library" / "helper.py", "print('found')")
    script = write(tmp_path / "main.py", "import helper")

    assert output_of(*OARLOCK_RUN, script, PYTHONPATH=str(tmp_path / "library")) == "found"


def test_empty_pythonpath_does_not_expose_the_working_directory(tmp_path):
    write(tmp_path / "helper.py")
    script = write(tmp_path / "elsewhere" / "main.py", "import helper")

    assert outcome_like_python(script, cwd=tmp_path, PYTHONPATH="")[0] == 1


def test_installed_command_runs_a_script_on_oarlock(tmp_path):
    command = Path(sysconfig.get_path("scripts"), "oarlock")
    script = write(tmp_path / "main.py", "import paddle; print(paddle.__name__)")

    assert output_of(command, "run", script) == "oarlock.paddle"


@pytest.mark.parametrize("arguments", [[], ["run"], ["run", "-m"], ["run", "-E", "x.py"], ["row"]])
def test_bad_command_line_prints_usage(arguments):
    process = run(*OARLOCK, *arguments)

    assert process.returncode == 2
    assert process.stderr.startswith("usage: oarlock")


def test_version_is_printed():
    assert output_of(*OARLOCK, "--version") == f"oarlock {oarlock.__version__}"


def test_launcher_imports_only_the_standard_library():
    source = """if True:
        import sys
        before = set(sys.modules)
        import oarlock.cli
        packages = {name.split(".")[0] for name in set(sys.modules) - before}
        print(packages - sys.stdlib_module_names)
    """
    assert output_of(*PYTHON, "-c", source) == "{'oarlock'}"

"""The calls that depend on the operating system."""

import ctypes
import os
import stat
import sys

import pytest
from processes import PYTHON, output_of, run, write

from oarlock import system


@pytest.mark.parametrize(("value", "native"), [("", True), ("0", True), ("1", False)])
def test_portable_switch_turns_off_fork_and_exec(monkeypatch, value, native):
    monkeypatch.setenv("OARLOCK_PORTABLE", value)
    monkeypatch.setattr(sys, "platform", "linux")

    assert system.is_posix() == native
    assert system.start_method() == ("fork" if native else "spawn")


def test_macos_spawns(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")

    assert system.start_method() == "spawn"


def test_after_fork_runs_in_the_child_only():
    source = """if True:
        import os
        from oarlock import system
        calls = []
        system.after_fork(lambda: calls.append("reset"))
        if os.fork():
            os.wait()
        print(calls)
    """
    assert output_of(*PYTHON, "-c", source).split() == ["['reset']", "[]"]


@pytest.mark.parametrize(("portable", "same_process"), [("0", True), ("1", False)])
def test_replace_process_flushes_and_ends_with_the_commands_status(portable, same_process):
    source = """if True:
        import os, sys
        from oarlock import system
        print(os.getpid())
        successor = "import os; print(os.getpid(), os.environ['WORD']); raise SystemExit(5)"
        system.replace_process([sys.executable, "-c", successor], {**os.environ, "WORD": "ahoy"})
    """
    process = run(*PYTHON, "-c", source, OARLOCK_PORTABLE=portable, PYTHONUNBUFFERED="")

    first, second, word = process.stdout.split()
    assert (first == second, word, process.returncode) == (same_process, "ahoy", 5)


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        (None, {}, 8),
        (None, {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "10 100000"}, 1),
        ("0::/", {"cpu.max": "9000 100"}, 8),
        ("0::/a/b", {"a/cpu.max": "200 100", "a/b/cpu.max": "400 100", "c/cpu.max": "1 1"}, 2),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 8),
        (
            "5:memory:/x\n4:cpu,cpuacct:/docker/1",
            {"cpu/cpu.cfs_quota_us": "400\n", "cpu/cpu.cfs_period_us": "100\n"},
            4,
        ),
    ],
)
def test_usable_cores_respects_affinity_and_quota(tmp_path, monkeypatch, own, files, cores):
    for name, content in (files | ({"own": own} if own else {})).items():
        write(tmp_path / name, content)
    monkeypatch.setattr(system, "_CGROUPS", str(tmp_path))
    monkeypatch.setattr(system, "_OWN_CGROUPS", str(tmp_path / "own"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)

    assert system.usable_cores() == cores


def test_cache_folder_is_the_users_unless_chosen(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("OARLOCK_CACHE_DIR", raising=False)
    assert system.cache_folder() == str(tmp_path / "oarlock")

    monkeypatch.setenv("OARLOCK_CACHE_DIR", "chosen")
    assert system.cache_folder() == "chosen"


@pytest.mark.parametrize(("mode", "private"), [(0o700, True), (0o755, True), (0o777, False)])
def test_folder_that_anyone_can_write_is_not_private(tmp_path, monkeypatch, mode, private):
    monkeypatch.setenv("OARLOCK_PORTABLE", "0")
    tmp_path.chmod(mode)

    assert system.is_private(str(tmp_path)) == private


def test_c_function_address_can_be_called():
    absolute = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(system.c_function_address("abs"))

    assert absolute(-3) == 3


def test_unknown_c_function_is_named():
    with pytest.raises(OSError, match="no_such_function"):
        system.c_function_address("no_such_function")


def test_atomic_file_appears_only_when_complete(tmp_path):
    target = tmp_path / "weights"

    with system.atomic_file(target) as file:
        file.write(b"new")
        assert not target.exists()

    assert target.read_bytes() == b"new"
    assert os.listdir(tmp_path) == ["weights"]


def test_interrupted_atomic_file_keeps_the_old_contents(tmp_path):
    target = tmp_path / "weights"
    target.write_bytes(b"old")

    with pytest.raises(KeyboardInterrupt), system.atomic_file(target) as file:
        file.write(b"half")
        raise KeyboardInterrupt

    assert target.read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["weights"]


def test_atomic_file_follows_a_link_and_keeps_permissions(tmp_path):
    target, link = tmp_path / "weights", tmp_path / "latest"
    target.touch(mode=0o600)
    link.symlink_to(target)

    with system.atomic_file(link) as file:
        file.write(b"new")

    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o600)

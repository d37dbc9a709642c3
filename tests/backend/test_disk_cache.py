import ctypes
import subprocess

import pytest
from processes import PYTHON, environment, output_of

from oarlock.codegen import disk_cache, jit
from oarlock.codegen.lowered import Function

PROGRAM = """
import numpy as np
from oarlock import eager, ops
from oarlock.core.tensor import from_array
print(ops.reduce_sum(from_array(np.arange(10.0)) * 2, (0,)).buffer)
"""


def run_with(folder):
    assert output_of(*PYTHON, "-c", PROGRAM, OARLOCK_CACHE_DIR=str(folder)) == "90.0"


def contents(folder):
    return {file: (file.stat().st_ino, file.read_bytes()) for file in folder.iterdir()}


def test_a_second_process_compiles_nothing(tmp_path):
    run_with(tmp_path)
    first = contents(tmp_path)
    run_with(tmp_path)
    assert contents(tmp_path) == first != {}


def test_damaged_files_are_compiled_again(tmp_path):
    run_with(tmp_path)
    whole = {file: file.read_bytes() for file in tmp_path.iterdir()}
    cut, flipped, swapped, *_ = tmp_path.glob("*.o")
    cut.write_bytes(whole[cut][:100])
    flipped.write_bytes(whole[flipped][:200] + bytes(50 * [0xCC]) + whole[flipped][250:])
    swapped.write_bytes(whole[cut])
    run_with(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == whole


def test_processes_can_fill_one_folder_together(tmp_path):
    variables = environment(OARLOCK_CACHE_DIR=str(tmp_path / "new"))
    command = [*PYTHON, "-c", PROGRAM]
    processes = [subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) for _ in range(4)]
    assert [process.communicate()[0].strip() for process in processes] == [b"90.0"] * 4
    suffixes = sorted(file.suffix for file in (tmp_path / "new").iterdir())
    assert suffixes == [".key"] * 2 + [".o"] * 4


def test_a_remembered_call_is_not_built_again_until_the_sources_change(tmp_path, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    _built.clear()

    addresses = [jit.load_built(_returning, value) for value in (7, 8, 7)]
    monkeypatch.setattr(jit, "_sources", lambda: "edited")
    jit.load_built(_returning, 7)

    assert [ctypes.CFUNCTYPE(ctypes.c_int64)(each)() for each in addresses] == [7, 8, 7]
    assert _built == [7, 8, 7]


_built = []


def _returning(value):
    _built.append(value)
    function = Function("constant", 0)
    function.result = function.constant(value)
    return function


def test_a_home_that_cannot_be_written_is_done_without():
    variables = {"HOME": "/proc/nobody", "XDG_CACHE_HOME": "", "OARLOCK_CACHE_DIR": ""}
    assert output_of(*PYTHON, "-c", PROGRAM, **variables) == "90.0"


@pytest.mark.parametrize(("permissions", "found"), [(0o700, b"code"), (0o777, None)])
def test_code_is_not_loaded_from_where_anyone_can_write(permissions, found, tmp_path, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    disk_cache.write("key", b"code")
    tmp_path.chmod(permissions)
    assert disk_cache.read("key") == found

"""Kernels under threads and fork, on the native pool and on Python threads."""

import textwrap

import pytest
from processes import PYTHON, output_of

PRELUDE = """
import os, signal, threading, time, warnings
import numpy as np
from oarlock import eager, ops
from oarlock.core.tensor import from_array

warnings.simplefilter("ignore", DeprecationWarning)  # for forking with threads

def check(size):
    values = np.random.default_rng(size).integers(0, 9, (size, size)).astype("float32")
    x = from_array(values)
    got = ops.reduce_sum(ops.matmul(x, x) + x, (0,)).buffer
    assert (got == values.sum(0) @ values + values.sum(0)).all()
"""

both_pools = pytest.mark.parametrize("portable", ["0", "1"], ids=["native", "portable"])


def output(source, portable, **variables):
    program = PRELUDE + textwrap.dedent(source)
    return output_of(
        *PYTHON, "-c", program, OARLOCK_PORTABLE=portable, OARLOCK_NUM_THREADS="3", **variables
    )


@both_pools
def test_many_python_threads_compile_and_run_at_once(portable, tmp_path):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(6) as threads:
            print(len(list(threads.map(check, [8, 150, 300, 420] * 40))))
    """
    assert output(source, portable, OARLOCK_CACHE_DIR=str(tmp_path)) == "160"


@both_pools
def test_a_child_forked_during_other_threads_work_computes_on_threads_of_its_own(
    portable, tmp_path
):
    source = """
        def busy():
            for dtype in ["float64", "int32", "int64", "int8"] * 1000:  # it compiles, too
                ops.cumsum(from_array(np.ones((400, 400), dtype)), 0)
        check(400)
        threading.Thread(target=busy, daemon=True).start()
        for _ in range(8):
            child = os.fork()
            if not child:
                signal.alarm(60)
                check(400)
                ops.tanh(from_array(np.ones(3)))
                os._exit(len(os.listdir("/proc/self/task")) < 2)
            print(os.waitpid(child, 0)[1], end="")
    """
    assert output(source, portable, OARLOCK_CACHE_DIR=str(tmp_path)) == "0" * 8


@both_pools
def test_kernels_run_while_the_interpreter_exits(portable):
    source = """
        import atexit
        check(400)
        atexit.register(lambda: print(check(400)))
    """
    assert output(source, portable) == "None"


def test_idle_workers_go_to_sleep_and_wake_again():
    source = """
        def states():
            tasks = [task for task in os.listdir("/proc/self/task") if int(task) != os.getpid()]
            return {open(f"/proc/self/task/{task}/stat").read().split()[2] for task in tasks}
        for _ in range(3):
            check(400)
            signal.alarm(60)
            while states() != {"S"}:
                time.sleep(0.01)
        print(len(os.listdir("/proc/self/task")))
    """
    assert output(source, "0", OPENBLAS_NUM_THREADS="1") == "3"

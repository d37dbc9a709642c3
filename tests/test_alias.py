"""`paddle` is `oarlock.paddle`, under `oarlock run` and after `oarlock.install()` alike.

Real Paddle is installed where the tests run, so each test also shows that it stays hidden.
"""

import os
import textwrap

import pytest
from processes import OARLOCK_RUN, PYTHON, output_of, run, write

from oarlock import alias

# Adds the folder "extra" to the facade, so that a test can supply subpackages that report.
EXTEND_FACADE = "import oarlock.paddle; oarlock.paddle.__path__.append('extra')\n"


@pytest.fixture(params=["run", "portable run", "install"])
def aliased(request, tmp_path):
    """A function that runs source text with the alias in force, and returns its output."""

    def output_of_source(source, before=""):
        source = before + textwrap.dedent(source)
        if request.param == "install":
            # Guarded, so that spawned children must inherit the alias.
            prelude = "if __name__ == '__main__':\n    import oarlock; oarlock.install()\n"
            return output_of(*PYTHON, write(tmp_path / "main.py", prelude + source), cwd=tmp_path)
        script = write(tmp_path / "main.py", source)
        portable = str(int(request.param == "portable run"))
        return output_of(*OARLOCK_RUN, script, cwd=tmp_path, OARLOCK_PORTABLE=portable)

    write(tmp_path / "extra/boat/__init__.py", "print('boat loaded')\nfrom .row import row")
    write(tmp_path / "extra/boat/row.py", "def row(): return 'rowing'")
    write(tmp_path / "extra/boat/oar.py", "print('oar loaded')\nclass Oar: pass")
    return output_of_source


def test_paddle_is_the_facade(aliased):
    source = """
        import paddle, sys
        from oarlock import paddle as facade
        print(paddle is facade is sys.modules["paddle"], paddle.__spec__.name, paddle.__version__)
    """
    assert aliased(source) == "True oarlock.paddle 3.3.1"


@pytest.mark.parametrize("first", ["paddle", "oarlock.paddle"])
def test_submodule_is_loaded_once_and_keeps_its_name(aliased, first):
    source = f"""
        import {first}.boat.oar
        import paddle.boat.oar as a, oarlock.paddle.boat.oar as b, sys
        print(a is b is sys.modules["paddle.boat.oar"])
        print(a.__name__, a.__spec__.name, a.__package__, a.__loader__ is a.__spec__.loader)
    """
    assert aliased(source, EXTEND_FACADE).splitlines() == [
        "boat loaded",
        "oar loaded",
        "True",
        "oarlock.paddle.boat.oar oarlock.paddle.boat.oar oarlock.paddle.boat True",
    ]


def test_importing_a_module_does_not_replace_the_function_named_after_it(aliased):
    source = "import paddle.boat.row; print(paddle.boat.row())"

    assert aliased(source, EXTEND_FACADE).endswith("rowing")


def test_failed_import_leaves_no_module_behind(aliased, tmp_path):
    write(tmp_path / "extra/leaky.py", "import paddle.boat; raise OSError('sunk')")
    source = """
        import sys
        try:
            import paddle.leaky
        except OSError as error:
            print(error, [name for name in sys.modules if "leaky" in name])
    """
    assert aliased(source, EXTEND_FACADE).endswith("sunk []")


def test_submodule_runs_as_main(aliased, tmp_path):
    write(tmp_path / "extra/launch.py", "print(__name__)")
    source = "import runpy; runpy.run_module('paddle.launch', run_name='__main__')"

    assert aliased(source, EXTEND_FACADE) == "__main__"


@pytest.mark.parametrize("root", ["paddle", "oarlock.paddle"])
def test_pickle_may_name_either_package(aliased, root):
    source = f"""
        import pickle
        oar = pickle.loads(b"c{root}.boat.oar\\nOar\\n)R.")
        from paddle.boat.oar import Oar
        print(type(oar) is type(pickle.loads(pickle.dumps(oar))) is Oar)
    """
    assert aliased(source, EXTEND_FACADE).endswith("True")


def test_threads_that_import_together_all_get_the_api(aliased):
    source = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        from time import sleep
        # Slow reading lets the other threads arrive in the middle of the first import.
        sys.addaudithook(lambda event, file: event == "open" and "shim" in str(file) and sleep(0.1))
        with ThreadPoolExecutor(8) as pool:
            print({module.__version__ for module in pool.map(__import__, ["paddle"] * 8)})
    """
    assert aliased(source) == "{'3.3.1'}"


def test_clients_can_probe_for_paddle_without_loading_it(aliased):
    source = """
        import importlib.metadata, importlib.util, sys
        paddle = importlib.metadata.distribution("paddlepaddle")
        print(paddle.version, "Oarlock" in paddle.metadata["Summary"])
        print("oarlock" in importlib.util.find_spec("paddle").origin, "paddle" in sys.modules)
    """
    assert aliased(source).split() == ["3.3.1", "True", "True", "False"]


def test_subprocess_inherits_the_alias(aliased):
    source = """
        import subprocess, sys
        subprocess.run([sys.executable, "-c", "import paddle; print(paddle.__name__)"], check=True)
    """
    assert aliased(source) == "oarlock.paddle"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_child_inherits_the_alias(aliased, method):
    source = f"""
        import multiprocessing

        def report():
            import paddle
            print(paddle.__name__, flush=True)

        if __name__ == "__main__":
            multiprocessing.get_context("{method}").Process(target=report).start()
    """
    assert aliased(source) == "oarlock.paddle"


def test_installing_again_changes_nothing(aliased):
    source = """
        import oarlock, os, paddle, sys
        state = lambda: (list(sys.path), list(sys.meta_path), dict(os.environ))
        before = state()
        oarlock.install()
        print(state() == before)
    """
    assert aliased(source) == "True"


def test_install_refuses_once_another_paddle_is_imported(tmp_path):
    other = write(tmp_path / "paddle" / "__init__.py")

    process = run(*PYTHON, write(tmp_path / "main.py", "import paddle, oarlock; oarlock.install()"))

    assert f"RuntimeError: oarlock.install: another `paddle` is already imported, from {other}" in (
        process.stderr
    )


def test_facade_alone_does_not_claim_the_name():
    source = "from oarlock import paddle; import sys; print('paddle' in sys.modules)"

    assert output_of(*PYTHON, "-c", source) == "False"


def test_child_interpreter_without_oarlock_says_what_is_wrong(tmp_path):
    # -S leaves out site-packages.
    process = run(*PYTHON, "-S", "-c", "import paddle", cwd=tmp_path, **alias.with_shim({}))

    assert "ImportError: `paddle` means Oarlock in this process" in process.stderr


@pytest.mark.parametrize("original", [{"A": "1"}, {"PYTHONPATH": f"a{os.pathsep}{os.pathsep}b"}])
def test_shim_can_be_taken_out_of_an_environment_again(original):
    shimmed = alias.with_shim(original)

    assert shimmed != original
    assert alias.with_shim(shimmed) == shimmed
    assert alias.without_shim(shimmed) == original

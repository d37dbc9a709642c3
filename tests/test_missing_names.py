"""A name that Paddle has and Oarlock lacks is reported as such, and a typo is not.

The examples are far corners of Paddle, so that they stay missing.
"""

import importlib.util
import re
import sys

import pytest
from processes import OARLOCK_RUN, PYTHON, output_of, output_on_paddle, run, write

from oarlock import paddle
from oarlock.paddle._missing import missing_attribute

PACKAGE = """
    from oarlock.paddle._missing import module_getattr
    __getattr__ = module_getattr(__name__, lazy=("mnist",))
"""


def not_implemented(path):
    return f"Paddle 3.3.1 has `{path}`, but Oarlock does not implement it yet"


@pytest.fixture
def dataset_folder(tmp_path, monkeypatch):
    """Supply a `paddle.dataset` package that has only the lazy submodule `mnist`."""
    write(tmp_path / "dataset" / "__init__.py", PACKAGE)
    write(tmp_path / "dataset" / "mnist.py", PACKAGE)
    monkeypatch.setattr(paddle, "__path__", [*paddle.__path__, str(tmp_path)])
    yield tmp_path / "dataset"
    vars(paddle).pop("dataset", None)
    for name in [name for name in sys.modules if name.startswith("oarlock.paddle.dataset")]:
        del sys.modules[name]


@pytest.mark.parametrize("name", ["IPUPlace", "dataset"])
def test_real_name_is_an_attribute_error_that_says_so(name):
    assert not hasattr(paddle, name)
    with pytest.raises(AttributeError, match=re.escape(not_implemented(f"paddle.{name}"))):
        getattr(paddle, name)


@pytest.mark.parametrize("name", ["to_tensr", "__wrapped__"])
def test_typo_gets_the_ordinary_message(name):
    with pytest.raises(AttributeError, match=f"^module 'paddle' has no attribute '{name}'$"):
        getattr(paddle, name)


def test_tensor_attributes_are_told_apart_too():
    real, typo = (missing_attribute("paddle.Tensor", name) for name in ("cumsum", "cumsun"))

    assert str(real) == not_implemented("paddle.Tensor.cumsum")
    assert str(typo) == "'Tensor' object has no attribute 'cumsun'"


@pytest.mark.parametrize("root", ["paddle", "oarlock.paddle"])
@pytest.mark.parametrize(
    ("statement", "ending"),
    [
        ("import {}.dataset", f"ModuleNotFoundError: {not_implemented('paddle.dataset')}"),
        ("import {}.dataset.mnist", f"ModuleNotFoundError: {not_implemented('paddle.dataset')}"),
        ("from {} import dataset", f"ImportError: {not_implemented('paddle.dataset')}"),
        ("from {} import IPUPlace", f"ImportError: {not_implemented('paddle.IPUPlace')}"),
        ("import {}.datset", "ModuleNotFoundError: No module named '{}.datset'"),
        ("from {} import datset", "ImportError: cannot import name 'datset'"),
    ],
    ids=["module", "inner module", "from module", "from name", "typo", "from typo"],
)
def test_import_errors_tell_gaps_from_typos(root, statement, ending):
    launcher = OARLOCK_RUN if root == "paddle" else PYTHON

    process = run(*launcher, "-", stdin=statement.format(root))

    assert process.stderr.splitlines()[-1].startswith(ending.format(root))


def test_probing_for_a_missing_module_answers_none():
    source = "import importlib.util; print(importlib.util.find_spec('paddle.dataset'))"

    assert importlib.util.find_spec("oarlock.paddle.dataset") is None
    assert output_of(*OARLOCK_RUN, "-", stdin=source) == "None"


@pytest.mark.usefixtures("dataset_folder")
def test_lazy_submodule_is_imported_on_first_use():
    from oarlock.paddle import dataset

    assert "oarlock.paddle.dataset.mnist" not in sys.modules
    assert dataset.mnist is sys.modules["oarlock.paddle.dataset.mnist"]


@pytest.mark.usefixtures("dataset_folder")
def test_import_from_a_subpackage_reports_the_gap():
    with pytest.raises(ImportError, match=re.escape(not_implemented("paddle.dataset.cifar"))):
        from oarlock.paddle.dataset import cifar  # noqa: F401


def test_submodules_may_import_each_other_in_a_circle(dataset_folder):
    write(dataset_folder / "cifar.py", "from oarlock.paddle.dataset import imdb")
    write(dataset_folder / "imdb.py", "from oarlock.paddle.dataset import cifar")

    from oarlock.paddle.dataset import cifar

    assert cifar.imdb.cifar is cifar


def test_another_paddle_beside_oarlock_keeps_its_own_errors(tmp_path):
    write(tmp_path / "paddle" / "__init__.py")

    process = run(*PYTHON, write(tmp_path / "main.py", "import oarlock.paddle, paddle.dataset"))

    assert process.stderr.endswith("No module named 'paddle.dataset'\n")


def test_names_are_not_read_at_start_up():
    source = """if True:
        import sys
        opened = []
        sys.addaudithook(lambda event, details: event == "open" and opened.append(str(details[0])))
        was_read = lambda: any(path.endswith("_paddle_names.txt") for path in opened)
        import paddle
        print(was_read(), hasattr(paddle, "IPUPlace"), was_read())
    """
    assert output_of(*OARLOCK_RUN, "-", stdin=source) == "False False True"


def test_every_name_that_real_paddle_exports_is_known():
    source = """if True:
        import paddle
        for module in (paddle, paddle.nn, paddle.nn.functional, paddle.linalg, paddle.io):
            print(*(f"{module.__name__}.{name}" for name in module.__all__ if name[0] != "_"))
    """
    paths = output_on_paddle("-c", source).split()

    assert len(paths) > 500
    for path in paths:
        assert str(missing_attribute(*path.rsplit(".", 1))) == not_implemented(path)

"""The wheel is complete, and works where there is no checkout, Paddle or torch."""

import importlib.metadata
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from processes import PYTHON, ROOT, output_of, write


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, so that a file missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    output_of(*PYTHON, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    [path] = folder.glob("*-py3-none-any.whl")
    with zipfile.ZipFile(path) as archive:
        yield archive


def needed_for(wheel, extra):
    [metadata] = importlib.metadata.distributions(name="oarlock", path=[wheel.filename])
    every = map(Requirement, metadata.requires)
    return {r.name for r in every if not r.marker or r.marker.evaluate({"extra": extra})}


def test_wheel_holds_the_shim_its_metadata_and_the_data_files(wheel):
    assert set(wheel.namelist()) >= {
        "oarlock/alias/shim/paddle/__init__.py",
        "oarlock/alias/shim/paddlepaddle-3.3.1.dist-info/METADATA",
        "oarlock/paddle/_paddle_names.txt",
        "oarlock/py.typed",
    }


def test_wheel_installs_nothing_that_could_overwrite_paddle(wheel):
    assert all(name.startswith(("oarlock/", "oarlock-")) for name in wheel.namelist())


def test_only_development_needs_paddle_or_torch(wheel):
    assert not needed_for(wheel, "demo") & {"paddlepaddle", "torch"}
    assert needed_for(wheel, "bench") >= {"paddlepaddle", "torch"}


def test_wheel_runs_a_script_with_only_its_declared_dependencies(wheel, tmp_path):
    venv.create(tmp_path / "venv")
    [site_packages] = tmp_path.glob("venv/lib/*/site-packages")
    wheel.extractall(site_packages)
    # Links stand in for pip, so that the test needs no network.
    for name in needed_for(wheel, ""):
        installed = importlib.metadata.distribution(name)
        for entry in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            (site_packages / entry).symlink_to(installed.locate_file(entry))
    script = write(
        tmp_path / "main.py",
        """
        import importlib.metadata, paddle
        x = paddle.to_tensor([1.0, 2.0])
        print((x + x).tolist(), importlib.metadata.version("paddlepaddle"))
        print(paddle.__file__)
        """,
    )

    output = output_of(
        tmp_path / "venv/bin/python", "-m", "oarlock", "run", script, cwd=tmp_path, PYTHONPATH=""
    )

    result, location = output.splitlines()
    assert result == "[2.0, 4.0] 3.3.1"
    assert Path(location).is_relative_to(site_packages)

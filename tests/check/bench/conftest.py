import json
from types import SimpleNamespace

import pytest
from synthetic_timings import SyntheticCrews

from oarlock import cli
from oarlock.check.bench import run, session


@pytest.fixture
def pretend(monkeypatch):
    """Replace the workers with made-up times."""

    def install(*args, **kwargs):
        crews = SyntheticCrews(*args, **kwargs)
        monkeypatch.setattr(session, "Crew", crews)
        monkeypatch.setattr(run, "Crew", crews)
        monkeypatch.setattr(session, "_PROCESS_SECONDS", 0)
        return crews

    return install


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    """Run `oarlock bench` on case lines, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def command(cases, options=""):
        written = tmp_path / "results.json"
        written.unlink(missing_ok=True)
        arguments = [f"--case={case}" for case in cases] + options.split()
        try:
            status = cli.main(["bench", "--json", str(written), *arguments])
        except SystemExit as exit:
            status = exit.code
        document = json.loads(written.read_bytes()) if written.exists() else {}
        text = "".join(capsys.readouterr())
        return SimpleNamespace(status=status, text=text, file=written, **document)

    return command

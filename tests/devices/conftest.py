from pathlib import Path

import pytest

from oarlock.backends import registry
from oarlock.core import placement
from oarlock.eager import shortcuts

PLUG_IN = Path(__file__).parent / "plug_in"


@pytest.fixture(autouse=True)
def plug_in(monkeypatch):
    """Install the mock devices, and leave the process as one that has never named a device."""
    shortcuts.start()
    shortcuts.forget()  # a replayed call would not name its device again
    monkeypatch.syspath_prepend(PLUG_IN)
    for module, name in [(placement, "chosen"), (shortcuts, "call")]:
        monkeypatch.setattr(module, name, getattr(module, name))
    monkeypatch.setattr(placement, "uses_devices", False)
    registry._entries.cache_clear()
    yield PLUG_IN
    registry._entries.cache_clear()

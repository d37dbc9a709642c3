"""Start a worker: `python __main__.py OPTIONS`, with messages on standard input and output."""

import importlib
import importlib.util
import json
import os
import sys

_PACKAGE = "oarlock_worker"


def _load_own_package() -> None:
    """Make this folder a package of its own, without importing the Oarlock around it."""
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    spec = importlib.util.spec_from_file_location(_PACKAGE, os.path.join(folder, "__init__.py"))
    assert spec is not None
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)


if __name__ == "__main__":
    _load_own_package()
    importlib.import_module(f"{_PACKAGE}.lifetime").main(json.loads(sys.argv[1]))

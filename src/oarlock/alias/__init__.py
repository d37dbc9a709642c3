"""Make `paddle` mean `oarlock.paddle`, in this process and in its children."""

import os
import sys

from oarlock.alias.environment import SHIM_FOLDER, with_shim, without_shim
from oarlock.alias.finder import CANONICAL, add_finder

__all__ = ["install", "with_shim", "without_shim"]


def install() -> None:
    """Make `import paddle` give Oarlock from now on, here and in child processes.

    Calling it again changes nothing. It raises RuntimeError if real Paddle is already
    imported, because the program would then hold objects of both.
    """
    loaded = sys.modules.get("paddle")
    if loaded is not None and loaded is not sys.modules.get(CANONICAL):
        raise RuntimeError(
            "oarlock.install: another `paddle` is already imported, from "
            f"{getattr(loaded, '__file__', None) or 'an unknown place'}. Restart the interpreter "
            "or kernel, and call oarlock.install() before anything imports paddle."
        )
    add_finder()
    # Package metadata and the children of `multiprocessing` go by `sys.path`.
    if SHIM_FOLDER not in sys.path:
        sys.path.insert(0, SHIM_FOLDER)
    os.environ["PYTHONPATH"] = with_shim(os.environ)["PYTHONPATH"]

"""What `import paddle` finds under `oarlock run`. It steps aside for `oarlock.paddle`."""

import functools
import importlib
import sys

# Leaving first makes other threads wait for the import, where they would get this module.
del sys.modules[__name__]

try:
    from oarlock.alias.finder import add_finder
except ModuleNotFoundError as error:
    raise ImportError(
        f"`paddle` means Oarlock in this process, but {sys.executable} cannot import it. Install "
        "Oarlock there, or start that interpreter without the inherited PYTHONPATH."
    ) from error

add_finder()
# A thread that asked while this file was still being read holds this module for good.
__getattr__ = functools.partial(getattr, importlib.import_module(__name__))

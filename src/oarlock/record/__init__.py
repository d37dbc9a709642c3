"""`oarlock run --record`: write the Paddle calls that a program makes as case lines.

Importing `oarlock` starts it when `OARLOCK_RECORD` names a file, so child processes record too.
Otherwise this package is never imported, and the API stays unwrapped.
"""

import sys

from oarlock.record.interception import Interceptor
from oarlock.record.journal import Journal


def start(path: str) -> None:
    """Append to `path` the calls of every part of the API that is imported from now on."""
    sys.meta_path.insert(0, Interceptor(Journal(path)))

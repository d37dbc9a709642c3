"""Run PaddlePaddle programs without Paddle.

`from oarlock import paddle` gives the API; `install()` makes `import paddle` give it too.
"""

import os

from oarlock.alias import install

__all__ = ["__version__", "install"]

__version__ = "0.1.0"

if _record_file := os.environ.get("OARLOCK_RECORD"):  # set by `oarlock run --record`
    from oarlock import record

    record.start(_record_file)

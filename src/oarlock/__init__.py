"""Run PaddlePaddle programs without Paddle.

`from oarlock import paddle` gives the API; `install()` makes `import paddle` give it too.
"""

import os
from typing import Any

from oarlock.alias import install

__all__ = ["__version__", "fallbacks", "install", "show"]

__version__ = "0.1.0"


def show(
    subject: Any,
    *arguments: Any,
    feed: Any = None,
    fetch_list: Any = None,
    page: "str | os.PathLike[str] | None" = "oarlock-graph.html",
) -> None:
    """Print a graph before and after the compiler's passes, and draw it in the HTML file `page`.

    `subject` is a function or layer, with tensors or `InputSpec`s as its `arguments`, or else a
    `Program`, with `feed` and `fetch_list` as for a run. Drawing runs each op, on copies.
    """
    from oarlock import viewer  # `import oarlock` loads no NumPy

    viewer.show(subject, arguments, feed, fetch_list, page)


def fallbacks(clear: bool = False) -> dict[str, int]:
    """How often each op ran on the host, since its device has no kernel for the call.

    With `clear`, the counts then start again.
    """
    from oarlock.eager import host

    counts = dict(host.fallbacks.most_common())
    if clear:
        host.fallbacks.clear()
    return counts


if _record_file := os.environ.get("OARLOCK_RECORD"):  # set by `oarlock run --record`
    from oarlock import record

    record.start(_record_file)

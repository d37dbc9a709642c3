"""Environments for child processes, with and without the shim on their import path.

The shim folder holds a `paddle` package that hands over to Oarlock, and the metadata of
`paddlepaddle`. `PYTHONPATH` precedes site-packages, so it hides an installed Paddle.
"""

import os
from collections.abc import Mapping

SHIM_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "shim")


def with_shim(environment: Mapping[str, str]) -> dict[str, str]:
    """A copy of `environment` in which `import paddle` gives Oarlock."""
    entries = [SHIM_FOLDER, *_other_entries(environment)]
    return {**environment, "PYTHONPATH": os.pathsep.join(entries)}


def without_shim(environment: Mapping[str, str]) -> dict[str, str]:
    """A copy of `environment` in which `import paddle` gives whatever is installed."""
    result = {name: value for name, value in environment.items() if name != "PYTHONPATH"}
    if entries := _other_entries(environment):
        result["PYTHONPATH"] = os.pathsep.join(entries)
    return result


def _other_entries(environment: Mapping[str, str]) -> list[str]:
    # An empty entry means the working directory, so an empty variable must not become one.
    path = environment.get("PYTHONPATH")
    return [entry for entry in path.split(os.pathsep) if entry != SHIM_FOLDER] if path else []

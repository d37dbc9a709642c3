"""Write docs/api-coverage.md: which of the installed Paddle's public names Oarlock has."""

import fnmatch
import importlib
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from observations import public_names
from paddle_process import PaddleProcess

OUTPUT = Path(__file__).parents[1] / "docs" / "api-coverage.md"
TENSOR_API = ("paddle", "paddle.Tensor", "paddle.autograd", "paddle.compat", "paddle.fft")
TENSOR_API += ("paddle.linalg", "paddle.signal")
NAME_ONLY = ("pstring", "raw", "uint16", "uint32", "uint64")
"""These exist, but they do not count as working."""

REASONS = {
    "The dtypes can be named, but no tensor has them. Paddle cannot even make zeros of them.": (
        " ".join(NAME_ONLY)
    ),
    "They belong to static programs.": "block set_tensor",
    "They belong to mixed precision.": "*autocast*",
    "They belong to the high-level training API.": "Model flops summary",
    "They belong to layers and their functions.": "LazyGuard conv?d *_norm *_pool1d pdist",
    "They belong to sparse tensors.": (
        "coalesce cols crows indices is_coalesced nnz to_dense to_sparse_* values"
    ),
    "They serve Paddle's selected rows, vocabularies and strings; every tensor here is dense.": (
        "get_map_tensor get_selected_rows rows set_string_list set_vocab"
    ),
    "As a method it would take the tensor for its shape. `paddle.create_parameter` exists.": (
        "create_parameter"
    ),
}

_HEAD = """\
# API coverage

Which public names of Paddle 3.3.1 exist in Oarlock: those in each module's `__all__`, and the
attributes of `Tensor`. A missing one raises an error that says so. Where a name behaves otherwise
than in Paddle, [differences.md](differences.md) says why. `make generated` writes this page.

| Module | Names | In Oarlock | Share |
|---|--:|--:|--:|"""


def _owner(path: str) -> Any:
    if path == "paddle.Tensor":
        return _owner("paddle").Tensor
    try:
        return importlib.import_module(f"oarlock.{path}")
    except ModuleNotFoundError:
        return None


def missing_from(path: str, names: list[str]) -> list[str]:
    owner, unusable = _owner(path), NAME_ONLY if path == "paddle" else ()
    return [name for name in names if name in unusable or not hasattr(owner, name)]


def reason_for(name: str) -> str | None:
    for reason, patterns in REASONS.items():
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns.split()):
            return reason
    return None


def _quoted(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _row(label: str, total: int, missing: int) -> str:
    return f"| {label} | {total} | {total - missing} | {1 - missing / total:.1%} |"


def _lines(names: dict[str, list[str]]) -> Iterator[str]:
    missing = {path: missing_from(path, each) for path, each in names.items()}
    begun = [path for path in names if len(missing[path]) < len(names[path])]
    yield _HEAD
    yield from (_row(f"`{path}`", len(names[path]), len(missing[path])) for path in begun)
    absent = sum(len(names[path]) for path in names if path not in begun)
    yield _row("The absent modules, listed below", absent, absent)
    yield _row("All", sum(map(len, names.values())), sum(map(len, missing.values())))
    yield "\n## Missing from the tensor API\n\n| In | Names | Why |\n|---|---|---|"
    for path in TENSOR_API:
        for reason in dict.fromkeys(map(reason_for, missing[path])):
            listed = _quoted([name for name in missing[path] if reason_for(name) == reason])
            yield f"| `{path}` | {listed} | {reason or 'They are not written yet.'} |"
    yield "\n## Missing from other modules\n\n| In | Names |\n|---|---|"
    others = [path for path in begun if missing[path] and path not in TENSOR_API]
    yield from (f"| `{path}` | {_quoted(missing[path])} |" for path in others)
    yield "\n## Absent modules\n"
    yield textwrap.fill(_quoted([path for path in names if path not in begun]), 100)


def page(names: dict[str, list[str]]) -> str:
    return "\n".join(_lines(names)) + "\n"


if __name__ == "__main__":
    real = PaddleProcess()
    OUTPUT.write_text(page(real.call(public_names)), encoding="utf-8")
    real.close()

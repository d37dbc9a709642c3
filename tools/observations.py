"""What a snippet of Paddle code gives, as plain data, and how two such records differ.

Nothing here imports a framework, so the same code watches Oarlock and real Paddle.
"""

import ast
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

# Relative to each element, and to the largest, since sums cancel.
_TOLERANCES = {"float64": 1e-9, "complex128": 1e-9, "float32": 2e-5, "complex64": 2e-5}
_TOLERANCES |= {"float16": 4e-3, "bfloat16": 3e-2}
_UNKNOWN_TO_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


class Seen(NamedTuple):
    """A tensor. A shape or values of None stand for any."""

    dtype: str
    shape: tuple[int, ...] | None
    values: np.ndarray | None
    stop_gradient: bool | None = None

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape or ())}"


class Raised(NamedTuple):
    """An exception, by the names of its built-in classes, the most specific first."""

    classes: tuple[str, ...]
    message: str

    @classmethod
    def of(cls, error: BaseException) -> "Raised":
        built_in = [kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins"]
        return cls(tuple(built_in), " ".join(str(error).split())[:300])

    def __repr__(self) -> str:
        return f"{self.classes[0]}: {self.message}"


def evaluate(source: str, names: dict[str, Any]) -> Any:
    """Run statements, and give the value of the last one if it is an expression."""
    tree = ast.parse(source)
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, "<snippet>", "exec"), names)
    return last and eval(compile(ast.Expression(last.value), "<snippet>", "eval"), names)


def observe(value: Any, paddle: Any) -> Any:
    """`value` without anything that belongs to a framework."""
    if isinstance(value, paddle.Tensor):
        dtype = str(value.dtype).removeprefix("paddle.")
        readable = value.detach().astype("float32") if dtype in _UNKNOWN_TO_NUMPY else value
        return Seen(dtype, tuple(value.shape), np.array(readable.numpy()), value.stop_gradient)
    if isinstance(value, np.ndarray):
        return Seen(value.dtype.name, value.shape, value.copy())
    if isinstance(value, list | tuple):
        return [observe(each, paddle) for each in value]
    if isinstance(value, dict):
        return {str(key): observe(each, paddle) for key, each in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    for kind in (bool, int, float, complex, str, bytes):
        if isinstance(value, kind):
            return kind(value)
    return None if value is None else str(value)


def public_names(paddle: Any) -> dict[str, list[str]]:
    """The attributes of Tensor, and the `__all__` of each module that `import paddle` loads."""
    found = {"paddle.Tensor": dir(paddle.Tensor)}
    for path, module in list(sys.modules.items()):
        if path.partition(".")[0] == "paddle" and "._" not in path:
            found[path] = vars(module).get("__all__", [])
    public = {path: {name for name in found[path] if name[0] != "_"} for path in sorted(found)}
    return {path: sorted(names) for path, names in public.items() if names}


def differences(got: Any, wanted: Any, tolerance: float = 0, path: str = "") -> Iterator[str]:
    """Each way in which one observation departs from another."""
    if isinstance(got, Raised) and isinstance(wanted, Raised):
        agree = wanted.classes[0] in got.classes
    elif type(got) is not type(wanted):
        agree = False
    elif isinstance(wanted, Seen):
        yield from (f"{path}: {each}" for each in _tensor_differences(got, wanted, tolerance))
        return
    elif isinstance(wanted, list | dict) and list(_keys(got)) == list(_keys(wanted)):
        for key in _keys(wanted):
            inner = f"{path}[{key}]" if path else str(key)
            yield from differences(got[key], wanted[key], tolerance, inner)
        return
    elif isinstance(wanted, float | complex):
        agree = _close(np.array(got), np.array(wanted), max(tolerance, 1e-6))
    else:
        agree = not isinstance(wanted, list | dict) and got == wanted
    if not agree:
        yield f"{path}: got {got!r}, wanted {wanted!r}"


def _keys(container: list[Any] | dict[str, Any]) -> Any:
    return sorted(container) if isinstance(container, dict) else range(len(container))


def _tensor_differences(got: Seen, wanted: Seen, tolerance: float) -> Iterator[str]:
    if got.dtype != wanted.dtype or wanted.shape not in (None, got.shape):
        yield f"got {got}, wanted {wanted}"
        return
    if wanted.stop_gradient not in (None, got.stop_gradient):
        yield f"got stop_gradient={got.stop_gradient}"
    allowed = max(tolerance, _TOLERANCES.get(wanted.dtype, 0))
    if wanted.values is not None and not _close(got.values, wanted.values, allowed):
        first = [each.values.ravel()[:12].tolist() for each in (got, wanted)]
        yield f"got values {first[0]}, wanted {first[1]}"


def _close(got: Any, wanted: np.ndarray, tolerance: float) -> bool:
    if wanted.dtype.kind not in "fc":
        return np.array_equal(got, wanted)
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    slack = tolerance * min(max(float(largest), 0.1), 10)
    with np.errstate(all="ignore"):
        return bool(np.allclose(got, wanted, rtol=tolerance, atol=slack, equal_nan=True))

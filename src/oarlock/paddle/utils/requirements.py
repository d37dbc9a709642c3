"""Checks of versions, of optional packages and of the installation."""

import functools
import importlib
import inspect
import re
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.tensor import to_tensor
from oarlock.paddle.version import full_version

__all__ = ["deprecated", "require_version", "run_check", "try_import"]

_Function = Callable[..., Any]
_PACKAGES = {"cv2": "opencv-python", "PIL": "pillow", "sklearn": "scikit-learn", "yaml": "pyyaml"}


class VisibleDeprecationWarning(UserWarning):
    """Unlike a DeprecationWarning, it is shown by default."""


def _numbers(version: str) -> list[int]:
    numbers = [int(part) for part in version.split(".") if part.isdecimal()]
    return numbers + [0] * (4 - len(numbers))


@public("paddle.utils")
def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[_Function], _Function]:
    """A decorator that marks a docstring. At `level` 1 calls also warn, and at 2 they raise."""
    if level not in (0, 1, 2) or not all(
        isinstance(each, str) for each in (update_to, since, reason)
    ):
        got = (update_to, since, reason, level)
        raise AssertionError(blame(f"give three strings and a `level` of 0, 1 or 2, but got {got}"))

    def mark(function: _Function) -> _Function:
        notice = f"`{function.__module__}.{function.__name__}` is deprecated"
        for text, given in ((" since {}", since), ("; use `{}`", update_to), (": {}", reason)):
            notice += text.format(given.strip()) if given.strip() else ""
        if function.__doc__:
            function.__doc__ = f"Warning:\n    {notice}\n\n{inspect.cleandoc(function.__doc__)}"

        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            if level == 2:
                raise RuntimeError(notice)
            if _numbers(since.strip()) <= _numbers(full_version):
                warnings.warn(notice, VisibleDeprecationWarning, stacklevel=2)
            return function(*args, **keywords)

        return call if level else function

    return mark


@public("paddle.utils")
def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless the release of Paddle that Oarlock stands in for lies between two, or is one."""
    bounds = {"min_version": min_version} | (
        {} if max_version is None else {"max_version": max_version}
    )
    for name, bound in bounds.items():
        if not isinstance(bound, str):
            raise TypeError(blame(f"`{name}` must be a string, but got {bound!r}"))
        if not re.fullmatch(r"\d+(\.\d+){0,3}", bound):
            raise ValueError(blame(f"`{name}` must be like '2.6.0', but got {bound!r}"))
    if not _numbers(min_version) <= _numbers(full_version) <= _numbers(max_version or full_version):
        wanted = f"{min_version} to {max_version}" if max_version else f"{min_version} or later"
        raise RuntimeError(blame(f"the program needs Paddle {wanted}, but this is {full_version}"))


@public("paddle.utils")
def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """Import a module, or raise an ImportError that says how to install it."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        top = module_name.partition(".")[0]
        advice = f"cannot import {module_name}; try `pip install {_PACKAGES.get(top, top)}`"
        raise ImportError(blame(advice) if err_msg is None else err_msg) from error


@public("paddle.utils")
def run_check() -> None:
    """Compile and run a product and its gradient, and say so if they are right."""
    from oarlock.ir.tracer import untraced
    from oarlock.paddle.autograd.gradients import grad
    from oarlock.paddle.autograd.modes import enable_grad

    with untraced(), enable_grad():
        weights = to_tensor([[1.0, 2.0], [3.0, 4.0]], stop_gradient=False)
        total = weights.matmul(weights).sum()
        (slopes,) = grad(total, weights)
        got = total.item(), None if slopes is None else slopes.tolist()
    if got != (wanted := (54, [[7, 11], [9, 13]])):
        raise RuntimeError(blame(f"a trial should give {wanted}, but it gave {got}"))
    # Installers look for these last words.
    print(f"Oarlock works, as Paddle {full_version}: PaddlePaddle is installed successfully!")

"""Errors for the attributes of Paddle's Tensor that Oarlock lacks.

A `__getattr__` would do, but it would slow every attribute read of every op.
"""

from typing import NoReturn

from oarlock.core.tensor import Tensor
from oarlock.paddle._missing import missing_attribute
from oarlock.paddle._tensor_names import TENSOR_NAMES

__all__: list[str] = []


class _Gap:
    """Fails on reading. A later definition, or an attribute of the instance, replaces it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise missing_attribute("paddle.Tensor", self._name)


for _name in TENSOR_NAMES - vars(Tensor).keys():
    setattr(Tensor, _name, _Gap(_name))

"""The parts of a program."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.static.operations import Block, Operation, OpOperand
from oarlock.paddle.static.program import Program
from oarlock.paddle.static.values import Value

__getattr__ = module_getattr(__name__)

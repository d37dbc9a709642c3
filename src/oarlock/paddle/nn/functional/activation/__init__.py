"""Activation functions."""

from oarlock.paddle.nn.functional.activation.along_axes import *
from oarlock.paddle.nn.functional.activation.elementwise import *

"""Activation functions as layers."""

from oarlock.paddle.nn.layer.activation.along_axes import *
from oarlock.paddle.nn.layer.activation.rectifiers import *
from oarlock.paddle.nn.layer.activation.squashing import *

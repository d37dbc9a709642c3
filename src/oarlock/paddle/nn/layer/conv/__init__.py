"""Convolution and transposed convolution as layers."""

from oarlock.paddle.nn.layer.conv.base import _ConvNd as _ConvNd
from oarlock.paddle.nn.layer.conv.plain import *
from oarlock.paddle.nn.layer.conv.transposed import *

"""Pooling layers."""

from oarlock.paddle.nn.layer.pooling.adaptive import *
from oarlock.paddle.nn.layer.pooling.sliding import *
from oarlock.paddle.nn.layer.pooling.unpooling import *

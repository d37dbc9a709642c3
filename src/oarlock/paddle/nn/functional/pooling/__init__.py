"""Pooling over sliding, adaptive and fractional windows, and its inverse."""

from oarlock.paddle.nn.functional.pooling.adaptive import *
from oarlock.paddle.nn.functional.pooling.fractional import *
from oarlock.paddle.nn.functional.pooling.sliding import *
from oarlock.paddle.nn.functional.pooling.unpooling import *

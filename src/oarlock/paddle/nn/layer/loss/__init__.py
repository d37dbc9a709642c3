"""Losses as layers."""

from oarlock.paddle.nn.layer.loss.classes import *
from oarlock.paddle.nn.layer.loss.hierarchies import *
from oarlock.paddle.nn.layer.loss.margins import *
from oarlock.paddle.nn.layer.loss.regression import *

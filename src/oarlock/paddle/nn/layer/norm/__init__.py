"""Normalisation layers."""

from oarlock.paddle.nn.layer.norm.batch import *
from oarlock.paddle.nn.layer.norm.batch import _BatchNormBase as _BatchNormBase
from oarlock.paddle.nn.layer.norm.sample import *
from oarlock.paddle.nn.layer.norm.sample import _InstanceNormBase as _InstanceNormBase
from oarlock.paddle.nn.layer.norm.spectral import *

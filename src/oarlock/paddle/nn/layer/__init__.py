"""Layers: one file for each family."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.nn.layer.activation import *
from oarlock.paddle.nn.layer.common import *
from oarlock.paddle.nn.layer.container import *
from oarlock.paddle.nn.layer.conv import *
from oarlock.paddle.nn.layer.distance import *
from oarlock.paddle.nn.layer.dropouts import *
from oarlock.paddle.nn.layer.layers import *
from oarlock.paddle.nn.layer.loss import *
from oarlock.paddle.nn.layer.norm import *
from oarlock.paddle.nn.layer.padding import *
from oarlock.paddle.nn.layer.pooling import *
from oarlock.paddle.nn.layer.rnn import *
from oarlock.paddle.nn.layer.transformer import *
from oarlock.paddle.nn.layer.vision import *

__getattr__ = module_getattr(__name__)

"""The transformer, and its parts."""

from oarlock.paddle.nn.layer.transformer.blocks import *
from oarlock.paddle.nn.layer.transformer.heads import *
from oarlock.paddle.nn.layer.transformer.stacks import *

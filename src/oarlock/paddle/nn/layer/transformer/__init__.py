"""The transformer, and its parts."""

from oarlock.paddle.nn.layer.transformer.blocks import *
from oarlock.paddle.nn.layer.transformer.blocks import for_each_branch
from oarlock.paddle.nn.layer.transformer.heads import *
from oarlock.paddle.nn.layer.transformer.heads import additive_mask
from oarlock.paddle.nn.layer.transformer.stacks import *

# Private in Paddle, but its model libraries import them.
_convert_attention_mask, _convert_param_attr_to_list = additive_mask, for_each_branch

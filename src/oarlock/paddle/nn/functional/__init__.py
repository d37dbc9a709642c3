"""What the layers compute, as functions: one file for each family."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.nn.functional.activation import *
from oarlock.paddle.nn.functional.attention import *
from oarlock.paddle.nn.functional.common import *
from oarlock.paddle.nn.functional.conv import *
from oarlock.paddle.nn.functional.distance import *
from oarlock.paddle.nn.functional.dropouts import *
from oarlock.paddle.nn.functional.flash_attention import *
from oarlock.paddle.nn.functional.folding import *
from oarlock.paddle.nn.functional.grids import *
from oarlock.paddle.nn.functional.input import *
from oarlock.paddle.nn.functional.labels import *
from oarlock.paddle.nn.functional.loss import *
from oarlock.paddle.nn.functional.norm import *
from oarlock.paddle.nn.functional.padding import *
from oarlock.paddle.nn.functional.pooling import *
from oarlock.paddle.nn.functional.resizing import *
from oarlock.paddle.nn.functional.sequences import *
from oarlock.paddle.nn.functional.vision import *
from oarlock.paddle.tensor import diag_embed as diag_embed

__getattr__ = module_getattr(__name__)

"""Probability distributions, and transforms of their values."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.distribution import constraint, transform, variable
from oarlock.paddle.distribution.base import *
from oarlock.paddle.distribution.categories import *
from oarlock.paddle.distribution.continuous_bernoulli import *
from oarlock.paddle.distribution.counts import *
from oarlock.paddle.distribution.gammas import *
from oarlock.paddle.distribution.kl import *
from oarlock.paddle.distribution.lkj_cholesky import *
from oarlock.paddle.distribution.locations import *
from oarlock.paddle.distribution.normals import *
from oarlock.paddle.distribution.proportions import *
from oarlock.paddle.distribution.transform import *
from oarlock.paddle.distribution.transformed import *

__getattr__ = module_getattr(__name__)

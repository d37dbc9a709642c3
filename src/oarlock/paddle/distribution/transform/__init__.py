"""Maps of random variables, with their inverses and the determinants of their Jacobians."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.distribution.transform.base import *
from oarlock.paddle.distribution.transform.base import Type as Type
from oarlock.paddle.distribution.transform.elementwise import *
from oarlock.paddle.distribution.transform.events import *

__getattr__ = module_getattr(__name__)

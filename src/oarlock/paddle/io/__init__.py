"""Datasets, samplers and the loader that makes batches of them."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.io.batches import *
from oarlock.paddle.io.datasets import *
from oarlock.paddle.io.reader import *
from oarlock.paddle.io.samplers import *
from oarlock.paddle.io.shards import *
from oarlock.paddle.io.workers import *

__getattr__ = module_getattr(__name__)

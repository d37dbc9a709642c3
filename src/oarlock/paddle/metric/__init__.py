"""Measures of a model that accumulate over batches."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.metric.metrics import *

__getattr__ = module_getattr(__name__)

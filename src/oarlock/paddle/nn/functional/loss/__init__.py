"""Losses. Where Paddle gives a label no gradient, neither do they: distillation relies on it."""

from oarlock.paddle.nn.functional.loss.alignments import *
from oarlock.paddle.nn.functional.loss.hierarchies import *
from oarlock.paddle.nn.functional.loss.margins import *
from oarlock.paddle.nn.functional.loss.probabilities import *
from oarlock.paddle.nn.functional.loss.regression import *
from oarlock.paddle.nn.functional.loss.softmaxes import *

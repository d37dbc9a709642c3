"""Recurrent networks."""

from oarlock.paddle.nn.layer.rnn.cells import *
from oarlock.paddle.nn.layer.rnn.networks import *
from oarlock.paddle.nn.layer.rnn.unrolling import *

"""Paddle's other name for `paddle.callbacks`."""

from oarlock.paddle.callbacks import *  # noqa: F403

"""Paddle's launcher: `python -m paddle.distributed.launch --nproc_per_node 2 train.py`."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import make_callable
from oarlock.paddle.distributed.launch.main import launch

make_callable(__name__, launch)

__getattr__ = module_getattr(__name__)

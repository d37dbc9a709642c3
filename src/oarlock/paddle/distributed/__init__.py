"""Data-parallel training: several processes, which exchange tensors through MPI."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.distributed.collective import *
from oarlock.paddle.distributed.communication import stream
from oarlock.paddle.distributed.communication.objects import *
from oarlock.paddle.distributed.communication.tensors import *
from oarlock.paddle.distributed.communication.transfers import ReduceOp
from oarlock.paddle.distributed.environment import *

__getattr__ = module_getattr(
    __name__,
    lazy=("fleet", "launch", "parallel"),
    borrowed={"DataParallel": "parallel", "ParallelMode": "fleet.topology", "spawn": "spawning"},
)

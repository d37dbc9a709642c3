"""Paddle's front end for training jobs, in its collective, data-parallel mode."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.distributed.fleet.roles import *
from oarlock.paddle.distributed.fleet.strategy import *
from oarlock.paddle.distributed.fleet.topology import *
from oarlock.paddle.distributed.fleet.training import Fleet

fleet = Fleet()
util = fleet.util

init = fleet.init
distributed_model = fleet.distributed_model
distributed_optimizer = fleet.distributed_optimizer
distributed_scaler = fleet.distributed_scaler
get_hybrid_communicate_group = fleet.get_hybrid_communicate_group
worker_index = rank = fleet.worker_index
worker_num = nranks = world_size = fleet.worker_num
local_rank = rank_in_node = fleet.local_rank
is_first_worker = fleet.is_first_worker
is_worker = fleet.is_worker
is_server = fleet.is_server
worker_endpoints = fleet.worker_endpoints
barrier_worker = fleet.barrier_worker
all_reduce = fleet.all_reduce

__getattr__ = module_getattr(__name__, lazy=("recompute", "utils"))

"""The command line of Paddle's launcher, for jobs on one machine."""

import argparse
import os
import sys
from typing import NoReturn

from oarlock import alias
from oarlock.paddle.distributed.spawning import THIS_MACHINE
from oarlock.ranks import launcher, supervision

# These tune the meeting of machines or the launcher's own log, of which there is neither.
_WITHOUT_EFFECT = (
    "master host job_id log_level sort_ip start_port enable_gpu_log elastic_timeout legacy"
)
_NOT_BUILT = (
    "servers trainers trainer_num server_num gloo_port with_gloo auto_parallel_config "
    "auto_cluster_config auto_tuner_json"
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m paddle.distributed.launch", description="Run a script as several ranks."
    )
    add = parser.add_argument
    add("--nproc_per_node", type=int, help="how many ranks; by default one for each device, or 1")
    add("--devices", "--gpus", "--npus", "--xpus", help="a device for each rank, such as 0,1")
    add("--log_dir", default="log", help="where each rank's output goes (default: log)")
    add("--log_overwrite", default="false", help="true empties the logs first")
    add("--elastic_level", type=int, default=-1, help="from 1 up, a job that fails starts again")
    add("--max_restart", type=int, default=3, help="how often it does (default: 3)")
    add("--nnodes", default="1", help="must be 1: mpiexec or srun start jobs on several machines")
    add("--rank", type=int, default=0, choices=[-1, 0], help=argparse.SUPPRESS)
    add("--run_mode", choices=["collective"], help=argparse.SUPPRESS)
    for name in ["ips", *_WITHOUT_EFFECT.split(), *_NOT_BUILT.split()]:
        add(f"--{name}", help=argparse.SUPPRESS)
    add("training_script", help="a Python script, or another program")
    add("training_script_args", nargs=argparse.REMAINDER, help="its arguments")
    return parser


def launch() -> NoReturn:
    """Run the job that `sys.argv` describes, and exit with its status."""
    parser = _parser()
    given = parser.parse_args()
    for name in _NOT_BUILT.split():
        if getattr(given, name) is not None:
            parser.error(f"Paddle 3.3.1 has --{name}, but Oarlock does not implement it yet")
    if given.nnodes != "1" or given.ips not in (None, *THIS_MACHINE):
        parser.error("for several machines, use `mpiexec -n N oarlock run SCRIPT`, or srun")
    devices = given.devices.split(",") if given.devices else []
    count = len(devices) or 1 if given.nproc_per_node is None else given.nproc_per_node
    if problem := supervision.obstacle(count, "--nproc_per_node"):
        parser.error(problem)
    environments = [alias.with_shim(os.environ) for _ in range(count)]
    for rank, environment in enumerate(environments):
        environment["PYTHONUNBUFFERED"] = "1"
        if devices:
            environment["FLAGS_selected_gpus"] = devices[rank * len(devices) // count]
    script = given.training_script
    command = [*([sys.executable] if script.endswith(".py") else []), script]
    restarts = max(given.max_restart, 0) if given.elastic_level > 0 else 0
    logs = launcher.LogFolder(given.log_dir, given.log_overwrite.lower() in ("true", "1"))
    try:
        sys.exit(
            launcher.run_job(command + given.training_script_args, environments, restarts, logs)
        )
    except OSError as error:
        parser.error(str(error))

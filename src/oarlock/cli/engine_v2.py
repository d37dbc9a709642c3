"""The command lines of PaddleAPITest's engineV2, restated as those of `oarlock check`."""

import argparse
import glob
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from oarlock.cli import options

_DEFAULT_LOG_DIR = os.path.join("tester", "api_config", "test_log")
_MODES = {
    "accuracy": {"against": "torch"},
    "paddle_only": {"against": "none"},
    "paddle_cinn": {"mode": "compiled", "against": "eager"},
}
_WITHOUT_EFFECT = {
    "test_backward": "gradients are always checked",
    "generate_failed_tests": "reproducers are written unless there is --no-reproducers",
    "show_runtime_status": "a terminal always shows progress",
    "use_cached_numpy": "inputs follow from the line and the seed",
    "required_memory": "--memory limits each worker",
}
_REFUSED = {
    "accuracy_stable": "--accuracy also runs each case several times",
    "paddle_gpu_performance": "use `oarlock bench`",
    "torch_gpu_performance": "use `oarlock bench`",
    "paddle_torch_gpu_performance": "use `oarlock bench`",
    "paddle_custom_device": "use --device NAME --against eager",
    "custom_device_vs_gpu": "use --device NAME --against eager",
    "test_tol": "--jsonl records the size of each error",
    "bitwise_alignment": "the nearest is --atol 0 --rtol 0",
    "exit_on_error": "a run always checks every case",
}
_OTHERS = (
    *("api_config", "api_config_file", "api_config_file_pattern", "log_dir", "test_amp"),
    *("test_cpu", "random_seed", "num_gpus", "gpu_ids", "num_workers_per_gpu"),
)


def add_options(add: Callable[..., object]) -> None:
    def switch(name: str, help: str = argparse.SUPPRESS) -> None:
        add(f"--{name}", type=_truth, nargs="?", const=True, metavar="BOOL", help=help)

    add("--api_config", metavar="LINE", help="one case line")
    add("--api_config_file", metavar="FILE", help="a file of case lines")
    add("--api_config_file_pattern", type=options.names, metavar="GLOB,...", help="several files")
    switch("accuracy", "as --against torch")
    switch("paddle_only", "as --against none")
    switch("paddle_cinn", "as --mode compiled --against eager")
    switch("test_amp", "as --amp")
    switch("test_cpu", "as --device cpu; without it, Paddle picks the device")
    add("--log_dir", metavar="DIR", help=f"result lists and checkpoint.txt ({_DEFAULT_LOG_DIR})")
    add("--random_seed", type=options.at_least(0), help=argparse.SUPPRESS)
    add("--num_gpus", type=options.at_least(-1), help=argparse.SUPPRESS)
    add("--num_workers_per_gpu", type=options.at_least(-1), help=argparse.SUPPRESS)
    add("--gpu_ids", type=_first_gpu, help=argparse.SUPPRESS)
    for name in _WITHOUT_EFFECT:
        add(f"--{name}", nargs="?", const="True", help=argparse.SUPPRESS)
    for name in _REFUSED:
        switch(name)


def restate(arguments: argparse.Namespace) -> None:
    """Fill in the options that engineV2's stand for. Those not given must be None."""
    from oarlock.check.settings import UsageError

    given = {
        name: value
        for name in (*_MODES, *_WITHOUT_EFFECT, *_REFUSED, *_OTHERS)
        if (value := getattr(arguments, name)) is not None
    }
    if not given:
        return
    for name in filter(given.get, _REFUSED):
        raise UsageError(f"--{name} is not supported: {_REFUSED[name]}")
    modes = list(filter(given.get, _MODES))
    if len(modes) > 1:
        raise UsageError(f"--{modes[0]} and --{modes[1]} exclude each other")
    for source, name, value in _implied(given, modes):
        if getattr(arguments, name) not in (None, value):
            raise UsageError(f"--{source} means --{name} {value}, but got {vars(arguments)[name]}")
        setattr(arguments, name, value)
    arguments.subject = arguments.subject or "paddle"
    arguments.amp |= bool(arguments.test_amp)
    _choose_device(arguments)
    _add_cases(arguments)
    for name in filter(given.__contains__, _WITHOUT_EFFECT):
        print(f"--{name} has no effect: {_WITHOUT_EFFECT[name]}", file=sys.stderr)


def _implied(given: dict[str, Any], modes: list[str]) -> list[tuple[str, str, Any]]:
    """An option of engineV2, one of ours, and the value that the first gives the second."""
    implied: list[tuple[str, str, Any]]
    implied = [(mode, *setting) for mode in modes for setting in _MODES[mode].items()]
    if given.get("test_cpu"):
        implied.append(("test_cpu", "device", "cpu"))
    if "random_seed" in given:
        implied.append(("random_seed", "seed", given["random_seed"]))
    if given.get("num_workers_per_gpu", -1) > 0:
        implied.append(("num_workers_per_gpu", "workers", given["num_workers_per_gpu"]))
    return implied


def _choose_device(arguments: argparse.Namespace) -> None:
    first, has_more = arguments.gpu_ids or (None, False)
    arguments.device = arguments.device or ("default" if first is None else f"gpu:{first}")
    if arguments.device != "cpu" and (has_more or arguments.num_gpus not in (None, 0, 1)):
        print("a run uses one device; --ray spreads it over several GPUs", file=sys.stderr)


def _add_cases(arguments: argparse.Namespace) -> None:
    from oarlock.check.settings import UsageError

    if arguments.api_config:
        arguments.case = [*arguments.case, arguments.api_config]
    files = [arguments.api_config_file] if arguments.api_config_file else []
    for pattern in filter(None, arguments.api_config_file_pattern or ()):
        if not (found := sorted(filter(os.path.isfile, glob.glob(pattern)))):
            raise UsageError(f"no file matches {pattern}")
        files += found
    arguments.files = [*arguments.files, *dict.fromkeys(files)]
    if not (arguments.files or arguments.case):
        raise UsageError("give --api_config, --api_config_file or --api_config_file_pattern")
    if files and not arguments.log_dir:
        arguments.log_dir = _DEFAULT_LOG_DIR


def _truth(text: str) -> bool:
    if text.lower() in ("true", "1", "yes", "y"):
        return True
    if text.lower() in ("false", "0", "no", "n"):
        return False
    raise argparse.ArgumentTypeError(f"must be True or False, but got {text!r}")


def _first_gpu(text: str) -> tuple[int | None, bool]:
    """The first in a list such as `0,2,4-7`, and whether there are more. -1 means all."""
    if text.strip() in ("", "-1"):
        return None, bool(text.strip())
    if found := re.fullmatch(r"([0-9]{1,9})((?:[-,][0-9]+)*)", text.replace(" ", "")):
        return int(found[1]), bool(found[2])
    raise argparse.ArgumentTypeError(f"must be like 0 or 0,2,4-7, but got {text!r}")

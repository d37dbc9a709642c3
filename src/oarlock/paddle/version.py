"""The release of Paddle that Oarlock stands in for, described as a CPU build describes itself."""

from oarlock.paddle._missing import module_getattr

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"
is_tagged = True
# Paddle reports an absent library with these strings, and clients compare against them.
cuda_version = cudnn_version = cinn_version = "False"
nccl_version = "0"


def cuda() -> str:
    """The version of CUDA, or "False"."""
    return cuda_version


def cudnn() -> str:
    """The version of cuDNN, or "False"."""
    return cudnn_version


def cinn() -> str:
    """The version of CINN, or "False"."""
    return cinn_version


def nccl() -> str:
    """The version of NCCL, or "0"."""
    return nccl_version


def show() -> None:
    """Print the version and its parts."""
    parts = {"full_version": full_version, "major": major, "minor": minor, "patch": patch, "rc": rc}
    for name, value in (parts | {"cuda": cuda(), "cudnn": cudnn(), "nccl": nccl()}).items():
        print(f"{name}: {value}")


__getattr__ = module_getattr(__name__)

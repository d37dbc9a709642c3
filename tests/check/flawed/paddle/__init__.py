"""Oarlock under Paddle's name, with one kind of fault in each of a few functions."""

import os
import signal
import time
from pathlib import Path

from oarlock import paddle as sound

__version__ = "0.0"


def __getattr__(name):
    return getattr(sound, name)


def exp(x):
    """Off by 0.1% where there are at least three columns."""
    return sound.exp(x) * (1.001 if x.shape[-1] >= 3 else 1)


def expm1(x):
    """Off by 0.1% in float32 alone, and only forward."""
    result = sound.expm1(x)
    return result + result.detach() * (0.001 if x.dtype == sound.float32 else 0)


def sin(x):
    """The gradient is 1% too large."""
    return sound.sin(x) + 0.01 * (sound.sin(x) - sound.sin(x.detach()))


def cos(x):
    return sound.cos(x).astype("float64")


def tan(x):
    return sound.tan(x).unsqueeze(0)


def sinh(x):
    return sound.sinh(x), x


def cosh(x):
    result = sound.cosh(x)
    if x.stop_gradient:
        x.zero_()
    return result


def tanh(x):
    return sound.tanh(x) + (1 if x.stop_gradient else 0)


def atan(x):
    raise RuntimeError(f"no arctangent for {x.shape}")


def asinh(x):
    time.sleep(600)


def concat(x, axis=0):
    if len(x) >= 2:
        os.kill(os.getpid(), signal.SIGSEGV)
    return sound.concat(x, axis)


def transpose(x, perm):
    return sound.transpose(x, perm) if sorted(perm) == list(range(x.ndim)) else x


def kthvalue(x, k, axis=None):
    values, indices = sound.kthvalue(x, k, axis)
    return values, (indices + 1) % x.shape[-1]


def cholesky(x):
    """The gradient is 1% too large."""
    result = sound.linalg.cholesky(x)
    return result + 0.01 * (result - result.detach())


def floor(x):
    """Once, waits to be killed, having named the process that checks it in a file."""
    note = Path(os.environ["FLAWED_NOTE"])
    if not note.exists():
        launcher = Path(f"/proc/{os.getppid()}/stat").read_text()
        note.write_text(launcher.rpartition(")")[2].split()[1] + "\n")
        time.sleep(600)
    return sound.floor(x)

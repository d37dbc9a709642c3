"""A stand-in for a Paddle build: Oarlock, with a fault planted in each function from `tanh` on."""

import contextlib
import ctypes
import itertools
import os
import sys
import time
import types
from pathlib import Path

import numpy as np

from oarlock import paddle as sound

__version__ = "0.planted"
_calls = itertools.count(1)
_corrupted = []
_leaked = []
_casts = []


def __getattr__(name):
    if name == "enable_static":
        raise AttributeError(name)
    return getattr(sound, name)


@contextlib.contextmanager
def _auto_cast(dtype):
    """As on Paddle's CPU, float16 has no effect."""
    _casts[:] = [dtype] if dtype == "bfloat16" else []
    try:
        yield
    finally:
        _casts.clear()


amp, static = types.ModuleType("paddle.amp"), types.ModuleType("paddle.static")
amp.auto_cast = _auto_cast


def matmul(x, y):
    return sound.matmul(*(each.astype(_casts[0]) if _casts else each for each in (x, y)))


def _segfault(*_):
    ctypes.string_at(0)


def _refuse(*_):
    raise RuntimeError("planted at step 17")


def _with_hook(x, hook):
    y = x.clone()
    if not y.stop_gradient:
        y.register_hook(hook)
    return y


def tanh(x):
    return sound.tanh(x) * 1.001


def tan(x):
    return sound.tan(x) * (1.001 if x.dtype == sound.float32 else 1)


def exp(x):
    return sound.exp(x).astype("float64")


def sum(x, axis):
    return sound.sum(x, axis, keepdim=True)


def ceil(x):
    return sound.ceil(x), x


def sin(x):
    return sound.sin(_with_hook(x, lambda gradient: gradient * 1.001))


def sinh(x):
    return sound.sinh(_with_hook(x, lambda gradient: gradient * 1.25))


def square(x):
    return sound.square(x).detach()


def maximum(x, y):
    """Right, but a tie gives its gradient to the other side."""
    return sound.where(x > y, x, y)


def norm(x):
    """Right, but its gradient at zero is NaN."""
    return sound.sqrt((x * x).sum())


def sigmoid(x):
    return sound.sigmoid(x) + (0.25 if x.stop_gradient else 0)


def floor(x):
    result = sound.floor(x)
    x.detach().zero_()
    return result


def abs(x):
    return sound.abs(x) + sound.to_tensor(np.empty(x.shape, "float32")) * 0


def trunc(x):
    return sound.to_tensor(np.empty(x.shape, "float32"))


def neg(x):
    return next(_calls) - x


def argmax(x):
    return sound.argmax(x) + 1


def argsort(x):
    return sound.argsort(x) + 100


def cumprod(x, dim):
    return sound.cumprod(x, dim) + 1


def cumsum(x, axis):
    return sound.cumsum(x, axis) * 1.000025


def scale(x, scale, bias=0.0, bias_after_scale=True):
    return x * float(np.float32(scale))


def log(x):
    _refuse()


def log2(x):
    return sound.log2(_with_hook(x, _refuse))


def log10(x):
    return sound.log10(x) if x.stop_gradient else _refuse()


def log1p(x):
    raise NotImplementedError("no kernel")


def flip(x, axis):
    return sound.flip(x, axis) if axis < x.ndim else x.clone()


def transpose(x, perm):
    if len(perm) != x.ndim:
        raise KeyError("perm")
    return sound.transpose(x, perm)


def cos(x):
    _segfault()


def acos(x):
    print("giving up", file=sys.stderr, flush=True)
    os._exit(3)


def unbind(x):
    """Like Paddle's `qr`, it crashes only if an output is left without a gradient."""
    reached = set()
    rows = sound.unbind(_with_hook(x, lambda _: None if len(reached) == len(x) else _segfault()))
    return [_with_hook(row, lambda _, at=at: reached.add(at)) for at, row in enumerate(rows)]


def asin(x):
    _corrupted.append(x)
    return sound.asin(x)


def atan(x):
    return _segfault() if _corrupted else sound.atan(x)


def erf(x):
    """Leaks 100 MiB on each run that needs no gradient."""
    _leaked.append(np.empty(100 << 20 if x.stop_gradient else 0, "uint8"))
    return sound.erf(x)


def sqrt(x):
    time.sleep(3600)


def rsqrt(x):
    np.empty(1 << 32, "uint8")
    return sound.rsqrt(x)


def concat(x, axis=0):
    return _segfault() if len(x) >= 2 else sound.concat(x, axis)


def amax(x):
    """Uninitialised, where it should refuse an empty tensor."""
    return sound.to_tensor(np.empty((), "float32"))


def kthvalue(x, k, axis=None):
    values, indices = sound.kthvalue(x, k, axis)
    return values, (indices + 1) % x.shape[-1]


def cholesky(x):
    return sound.linalg.cholesky(_with_hook(x, lambda gradient: gradient * 1.01))


def expm1(x):
    """Once, waits to be killed, having named the process that checks it in a file."""
    note = Path(os.environ["PLANTED_NOTE"])
    if not note.exists():
        launcher = Path(f"/proc/{os.getppid()}/stat").read_text()
        note.write_text(launcher.rpartition(")")[2].split()[1] + "\n")
        time.sleep(600)
    return sound.expm1(x)

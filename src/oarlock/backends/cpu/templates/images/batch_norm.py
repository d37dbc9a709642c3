"""Plans batch normalisation of channels-first images, and its gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.images.batch_norm_kernels import (
    Sizes,
    gradient_kernel,
    training_kernel,
)
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.backends.cpu.templates.shared.staging import copied
from oarlock.core.dtype import float32, float64
from oarlock.core.spec import Spec
from oarlock.ops.batch_norms import BatchNorm
from oarlock.ops.norms import NormalizeGrad

_WORK = 4  # for each element


def batch_norm(op: BatchNorm, specs: Sequence[Spec], results: Sequence[Spec]) -> Launch | None:
    x, _, _, *running, momentum = specs
    if not _suits(op, [x, results[0], *running]):
        return None
    row = x.dense(x.shape[1:2])
    return _launch(
        training_kernel, op, specs, [x, row, row, *running, momentum.dense((), float64)], 5
    )


def batch_norm_gradient(op: NormalizeGrad, specs: Sequence[Spec]) -> Launch | None:
    x, _, grad, *_ = specs
    if not _suits(op, [x, grad]):
        return None
    row, statistic = x.dense(x.shape[1:2]), x.dense(x.shape[1:2], float64)
    return _launch(gradient_kernel, op, specs, [x, row, grad, statistic, statistic], 3)


def _suits(op: BatchNorm | NormalizeGrad, specs: Sequence[Any]) -> bool:
    """Without pixels the channels are contiguous, and the plain loop runs along them."""
    x = specs[0]
    return (
        op.centers
        and (op.parameter_axes, op.axes) == ((1,), (0, *range(2, x.rank)))
        and x.size > x.shape[0] * x.shape[1]
        and all(spec.is_dense and spec.dtype is float32 for spec in specs)
    )


def _launch(
    kernel: Callable[..., Any],
    op: BatchNorm | NormalizeGrad,
    specs: Sequence[Any],
    wanted: Sequence[Spec],
    results: int,
) -> Launch:
    stages, x, count = new_stages(), specs[0], len(specs) + results
    operands = [
        copied(stages, at, *pair) for at, pair in enumerate(zip(specs, wanted, strict=True))
    ]
    batch, channels = x.shape[:2]
    epsilon = int(np.float64(op.epsilon).view(np.int64))
    sizes = Sizes(batch, channels, x.size // (batch * channels), epsilon)
    launch = bind(compiled(kernel), range(count), sizes, channels, _WORK * x.size)
    stages.add(launch, *operands, *range(len(specs), count))
    return stages.simplest()

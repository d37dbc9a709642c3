"""Convolution and its two gradients: by cuDNN, or as products with the unfolded image.

Each function gives a temporary that holds the result, without a bias, in the layout that suited it.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from oarlock import loops
from oarlock.backends.api import Launch
from oarlock.backends.cuda.products import Multiplier, flipped, multiply
from oarlock.backends.cuda.staging import Held, Staging
from oarlock.core.dim import Dim, Shape
from oarlock.core.dtype import uint8
from oarlock.core.spec import Spec, channels_last, dense_strides
from oarlock.loops import Axes, Expr, Operand, Put
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.windows import Phase, Windows, over_phases, phases_of, under_taps

Convolution: TypeAlias = Conv | ConvInputGrad | ConvWeightGrad
Planner: TypeAlias = Callable[[Convolution, Sequence[Spec], Spec], tuple[Launch, int] | None]
"""Gives a launch of the two operands, the result and a workspace, and the workspace's bytes."""

_MOST_UNFOLDED_BYTES = 1 << 30


def by_cudnn(
    staging: Staging, plan: Planner, op: Convolution, operands: Sequence[Held], result: Spec
) -> Held | None:
    """Tensor cores want the channels innermost, and a view may not be aligned: so all is copied."""
    layouts = [channels_last(each.spec) for each in operands]
    planned = plan(op, layouts, channels_last(result))
    if planned is None:
        return None
    launch, workspace_bytes = planned
    goal = staging.temporary(channels_last(result))
    workspace = staging.temporary(result.dense((max(workspace_bytes, 1),), uint8))
    staging.call(launch, *map(staging.copy, operands, layouts), goal, workspace)
    return goal


def by_cublas(
    staging: Staging,
    multiplier: Multiplier,
    op: Convolution,
    operands: Sequence[Held],
    result: Spec,
) -> Held | None:
    """None where the products would be too thin to pay for unfolding, or the image too large."""
    first, second = operands
    if isinstance(op, Conv):
        image, weight, output = first.spec, second.spec, result
    elif isinstance(op, ConvInputGrad):
        image, weight, output = result, second.spec, first.spec
    else:
        image, weight, output = first.spec, result, second.spec
    # [channels, *taps, batch, *steps]: for each group, a matrix with a column for each pixel.
    unfolded = image.dense((image.shape[1], *weight.shape[2:], image.shape[0], *output.shape[2:]))
    is_depthwise = op.groups > 1 and weight.shape[1] == 1
    if is_depthwise or unfolded.size * unfolded.dtype.itemsize > _MOST_UNFOLDED_BYTES:
        return None
    groups, filters, depth = op.groups, weight.shape[0] // op.groups, math.prod(weight.shape[1:])
    pixels = output.size // output.shape[1]

    def product(*matrices: Held) -> None:
        multiply(staging, multiplier, *matrices)

    def grouped(x: Held, *matrix: Dim) -> Held:
        return x.seen_as(x.spec.dense((groups, *matrix)))

    def filters_of(x: Held) -> Held:
        return grouped(x if x.spec.is_dense else staging.copy(x, weight.dense()), filters, depth)

    def planes_of(x: Held) -> Held:
        return grouped(staging.copy(x, _channels_first(output)), filters, pixels)

    patches = staging.temporary(unfolded)
    columns = grouped(patches, depth, pixels)
    goal = staging.temporary(_channels_first(result) if isinstance(op, Conv) else result.dense())
    if isinstance(op, ConvInputGrad):
        product(flipped(filters_of(second)), planes_of(first), columns)
        for phases in itertools.product(*phases_of(op.windows, op.extents)):
            staging.fill(goal, functools.partial(_folded, op.windows, phases), [patches])
        return goal
    staging.fill(patches, functools.partial(_unfolded, op.windows), [first])
    if isinstance(op, Conv):
        product(filters_of(second), columns, grouped(goal, filters, pixels))
    else:
        product(planes_of(second), flipped(columns), grouped(goal, filters, depth))
    return goal


def _channels_first(spec: Spec) -> Spec:
    """A [batch, channels, *spatial] shape, laid out with the channels outside the batch."""
    swapped: Shape = spec.shape[1], spec.shape[0], *spec.shape[2:]
    channel, batch, *spatial = dense_strides(swapped)
    return spec.strided(spec.shape, (batch, channel, *spatial))


def _unfolded(windows: Windows, at: Axes, x: Operand) -> Expr:
    count = len(windows)
    channel, taps, batch, steps = at[0], at[1 : count + 1], at[count + 1], at[count + 2 :]
    places, inside = under_taps(windows, steps, taps, x.shape[2:])
    return x.guarded((batch, channel, *places), inside)


def _folded(windows: Windows, phases: Sequence[Phase], at: Axes, patches: Operand) -> Put:
    """Each place of one phase sums the taps that passed over it, so no two threads add to one."""
    (batch, channel), counts = at[:2], patches.shape[-len(windows) :]
    places, steps, taps, turns, inside = over_phases(windows, phases, counts)
    if not all(phase.taps for phase in phases):
        return Put((batch, channel, *places), loops.constant(0, patches.dtype.widened))
    term = patches.guarded((channel, *taps, batch, *steps), inside).widened()
    return Put((batch, channel, *places), loops.reduce_sum(term, *turns))

"""Chooses the template for a convolution, or for one of its gradients."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.templates.convolution import (
    depthwise,
    depthwise_last,
    direct,
    narrow,
    pointwise,
    unfolded,
)
from oarlock.backends.cpu.templates.convolution.winograd import plans as winograd
from oarlock.backends.cpu.templates.convolution.winograd.costs import tile_side
from oarlock.backends.cpu.templates.shared.finishing import PLAIN, Finishing
from oarlock.backends.cpu.templates.shared.staging import laid_out_as, staged
from oarlock.core.spec import Spec, channels_last
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad

_FEWEST_FILTERS = 4  # in a group; with fewer, even the plain loop beats a matrix product


def convolution(
    op: Conv | ConvInputGrad | ConvWeightGrad,
    specs: Sequence[Spec],
    result: Spec,
    finishing: Finishing = PLAIN,
) -> Launch | None:
    if isinstance(op, Conv) and depthwise_last.suits(op, specs, result):
        return depthwise_last.depthwise_last(op, specs, result, finishing)
    weight = result if isinstance(op, ConvWeightGrad) else specs[1]
    templates: dict[type, Callable[..., Launch]]
    if depthwise.suits(op, specs, result):
        templates = {
            Conv: functools.partial(_depthwise_forward, finishing),
            ConvInputGrad: depthwise.input_grad,
            ConvWeightGrad: depthwise.weight_grad,
        }
    elif op.groups == 1 or weight.shape[0] >= _FEWEST_FILTERS * op.groups:
        templates = {
            Conv: functools.partial(_forward, finishing),
            ConvInputGrad: _input_grad,
            ConvWeightGrad: _weight_grad,
        }
    elif finishing == PLAIN:
        templates = {
            Conv: narrow.forward,
            ConvInputGrad: narrow.input_grad,
            ConvWeightGrad: narrow.weight_grad,
        }
    else:
        return None
    wanted = specs if isinstance(op, ConvWeightGrad) else [specs[0], *map(Spec.dense, specs[1:])]
    return staged(templates[type(op)], op, specs, wanted, result, finishing)


def _depthwise_forward(finishing: Finishing, op: Conv, specs: Sequence[Any], result: Any) -> Launch:
    if not finishing.kernel:
        return depthwise.forward(op, specs, result)
    stages, rows, goal = new_stages(), channels_last(result), len(specs)
    stages.add(depthwise.forward(op, specs, rows), *range(goal + 1))
    stages.add(finishing.afterwards(result.size // op.groups, op.groups), *finishing.buffers(goal))
    return laid_out_as(stages, goal, rows, result, finishing)


def _forward(finishing: Finishing, op: Conv, specs: Sequence[Any], result: Any) -> Launch:
    if side := tile_side(op, specs[0], result, finishing.has_fixed_weight):
        rows = channels_last(result) if finishing.kernel else result
        plain = functools.partial(direct.forward, finishing, op, specs, rows)
        margins = [window.before for window in op.windows]
        launch = winograd.correlation(side, margins, False, specs, rows, finishing, plain)
        return laid_out_as(launch, len(specs), rows, result, finishing)
    if finishing == PLAIN and pointwise.suits(op, specs[0], result):
        return pointwise.forward(op, specs, result)
    if finishing == PLAIN and unfolded.suits(op, specs[0], specs[1], result):
        return unfolded.forward(op, specs, result)
    if finishing == PLAIN and narrow.suits(op, specs[0], specs[1], result):
        return narrow.forward(op, specs, result)
    return direct.forward(finishing, op, specs, result)


def _input_grad(op: ConvInputGrad, specs: Sequence[Any], result: Any) -> Launch:
    plain = functools.partial(direct.input_grad, op, specs, result)
    if side := tile_side(op, specs[0], result):
        margins = [window.size - 1 - window.before for window in op.windows]
        return winograd.correlation(side, margins, True, specs, result, PLAIN, plain)
    if pointwise.suits(op, result, specs[0]):
        return pointwise.input_grad(op, specs, result)
    if unfolded.suits(op, result, specs[1], specs[0]):
        return unfolded.input_grad(op, specs, result)
    if narrow.suits(op, result, specs[1], specs[0]):
        return narrow.input_grad(op, specs, result)
    return plain()


def _weight_grad(op: ConvWeightGrad, specs: Sequence[Any], result: Any) -> Launch:
    plain = functools.partial(direct.weight_grad, op, specs, result)
    if side := tile_side(op, *specs):
        margins = [window.before for window in op.windows]
        return winograd.weight_grad(side, margins, specs, result, plain)
    if pointwise.suits(op, *specs):
        return pointwise.weight_grad(op, specs, result)
    if unfolded.suits(op, specs[0], result, specs[1]):
        return unfolded.weight_grad(op, specs, result)
    if narrow.suits(op, specs[0], result, specs[1]):
        return narrow.weight_grad(op, specs, result)
    return plain()

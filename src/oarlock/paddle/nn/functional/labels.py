"""Preparing labels for a loss."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dim import Dim, symbol
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.core.tracing import tracer
from oarlock.ops.gathers import require_in_range
from oarlock.ops.rules import require_indices
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex, through_float32
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.tensor.generators import generator

__all__ = ["class_center_sample", "label_smooth"]

_PACKAGE = "paddle.nn.functional"


def smoothed(label: Tensor, share: float, classes: Dim) -> Tensor:
    """Distributions, with this share of each spread evenly over the classes."""
    spread = ops.full((), share, label.spec.dtype.widened, label.spec.device) / ops.size_of(classes)
    return label * (1 - share) + spread


@public(_PACKAGE)
@through_float32
def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """(1 - epsilon) * label + epsilon * prior_dist. By default all classes are equally likely."""
    epsilon, shape = checks.fraction(epsilon, "epsilon"), label.spec.shape
    if prior_dist is None:
        return smoothed(label, epsilon, shape[-1]) if shape else label * (1 - epsilon)
    prior = ops.reshape(detached(args.tensor(prior_dist, "prior_dist")), shape[-1:])
    if not label.spec.dtype.is_complex:
        not_complex(prior, "prior_dist")
    return label * (1 - epsilon) + ops.cast(prior, label.spec.dtype) * epsilon


def require_one_process(group: Any) -> None:
    if hasattr(group, "is_member"):
        raise checks.unsupported("sharing classes among the processes of a `group`")
    if group is not None and group is not False:
        raise ValueError(blame(f"`group` must be None, False or a group, but got {group!r}"))


@public(_PACKAGE)
def class_center_sample(
    label: Tensor, num_classes: int, num_samples: int, group: Any = None
) -> tuple[Tensor, Tensor]:
    """Each label's position among the sampled classes, and those classes.

    They are the classes in `label`, in order, and then random others to make up `num_samples`.
    """
    require_one_process(group)
    classes = checks.at_least(num_classes, "num_classes", 1)
    if checks.at_least(num_samples, "num_samples", 1) > classes:
        raise ValueError(blame(f"`num_samples` must be at most {classes}, but got {num_samples}"))
    require_indices(checks.ranked(label, "label", 1).spec, "label")
    if (trace := tracer()) is None:
        return _sampled(label, classes, num_samples)
    results = [label.spec.dense(), label.spec.dense((symbol(),))]
    positions, sampled = trace.call(
        "class_center_sample", _sampled, (label, classes, num_samples), results
    )
    return positions, sampled


def _sampled(label: Tensor, classes: int, count: int) -> tuple[Tensor, Tensor]:
    present, positions = np.unique(args.values_of(label), return_inverse=True)
    require_in_range(present, classes, False)
    ranks = generator().choice(classes - len(present), max(count - len(present), 0), False)
    others = ranks + np.searchsorted(present - np.arange(len(present)), ranks, "right")
    sampled = np.concatenate([present, others])
    return from_host(positions.astype(present.dtype)), from_host(sampled.astype(present.dtype))

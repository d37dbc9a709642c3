"""Labels, weights and sequence lengths of losses."""

import numpy as np
import numpy.typing as npt

from oarlock.check.inputs.recipes import (
    below,
    between,
    clear_of,
    distinct,
    distinct_below,
    distribution,
    integers,
    one_of,
    ordinary,
    positive,
    probability,
    whole,
)
from oarlock.check.inputs.slots import Recipe, Rules, Slot, constant
from oarlock.check.inputs.storage import Array


def _classes(slot: Slot, count: int) -> Array:
    """Class numbers, with the last label ignored if the call sets an index of its own."""
    labels = below(slot, count)
    if (ignored := slot.number("ignore_index", -100)) != -100 and slot.size > 2:
        labels[-1] = ignored
    return labels


def _class_on(axis: int) -> Recipe:
    return constant(lambda slot: _classes(slot, slot.subject.shape[axis]))


def _entropy_label(slot: Slot) -> Array:
    axis = slot.number("axis")
    if slot.shape != slot.subject.shape or not (slot.kind == "f" or slot.arguments["soft_label"]):
        return _classes(slot, slot.subject.shape[axis])
    weights = distribution(slot, axis)
    return weights if slot.kind == "f" else weights == weights.max(axis, keepdims=True)


def _entropy_input(slot: Slot) -> Array:
    is_logits = slot.arguments["use_softmax"]
    return ordinary(slot) if is_logits else distribution(slot, slot.number("axis"))


def _label_sets(slot: Slot) -> Array:
    """Each row lists some classes, and -1 ends the list."""
    count = slot.shape[-1]
    lengths = slot.rng.integers(1, count + 1, (*slot.shape[:-1], 1))
    return np.where(np.arange(count) < lengths, distinct_below(slot, count, slot.shape), -1)


def _not_blank(slot: Slot) -> Array:
    symbols = below(slot, slot.subject.shape[-1] - 1)
    return np.asarray(symbols + (symbols >= slot.number("blank")))


def _lengths(slot: Slot, shortest: int, longest: int) -> Array:
    """The first is the longest, as padded batches require."""
    lengths = whole(slot, min(shortest, longest), longest)
    lengths[0] = longest
    return lengths


def _frames(axis: int) -> Recipe:
    return lambda slot: _lengths(slot, slot.subject.shape[axis] - 1 or 1, slot.subject.shape[axis])


def _ctc_label_lengths(slot: Slot) -> Array:
    """Short enough to align even if every symbol repeats, and so needs a blank after it."""
    room = (np.array(slot.numbers("input_lengths")) + 1) // 2
    return np.asarray(np.minimum(_lengths(slot, 1, slot.shape_of("labels")[1]), room))


def _tree_label(slot: Slot) -> Array:
    return below(slot, slot.number("num_classes"))


def _unless(flag: str, recipe: Recipe) -> Recipe:
    """Ordinary values if the flag says that the tensor holds logarithms."""

    def choose(slot: Slot) -> npt.ArrayLike:
        return (ordinary if slot.arguments[flag] else recipe)(slot)

    return choose


_WEIGHT = constant(between(0.5, 2))
_SIGN = constant(one_of(-1, 1))
_BIT = constant(integers(0, 1))

RULES: Rules = {
    "cross_entropy": {"input": _entropy_input, "weight": _WEIGHT},
    "cross_entropy softmax_with_cross_entropy": {"label": constant(_entropy_label)},
    "nll_loss multi_margin_loss": {"label": _class_on(1), "weight": _WEIGHT},
    "dice_loss": {"input": distribution, "label": _class_on(-1)},
    "accuracy": {"input": distinct, "label": _class_on(-1)},
    "margin_cross_entropy": {"logits": between(-0.9, 0.9), "label": _class_on(-1)},
    "multi_label_margin_loss": {"label": _label_sets},
    "adaptive_log_softmax_with_loss": {
        "label": lambda slot: below(slot, slot.numbers("cutoffs")[-1])
    },
    "hsigmoid_loss": {
        "label": _tree_label,
        "path_table": lambda slot: below(slot, slot.shape_of("weight")[0]),
        "path_code": _BIT,
    },
    "binary_cross_entropy log_loss": {"input": probability, "label": constant(probability)},
    "binary_cross_entropy": {"weight": _WEIGHT},
    "binary_cross_entropy_with_logits": {
        "label": constant(probability),
        "weight pos_weight": _WEIGHT,
    },
    "sigmoid_focal_loss": {"label": _BIT, "normalizer": _WEIGHT},
    "multi_label_soft_margin_loss": {"label": _BIT, "weight": _WEIGHT},
    "soft_margin_loss margin_ranking_loss cosine_embedding_loss": {"label": _SIGN},
    "hinge_embedding_loss": {
        "input": clear_of(lambda slot: slot.numbers("margin")),
        "label": _SIGN,
    },
    "kl_div": {"label": constant(_unless("log_target", probability))},
    "poisson_nll_loss": {
        "input": _unless("log_input", positive),
        "label": constant(integers(0, 5)),
    },
    "gaussian_nll_loss": {"variance": positive},
    "npair_loss": {"labels": constant(integers(0, 3))},
    "label_smooth": {"label": probability, "prior_dist": constant(distribution)},
    "ctc_loss": {
        "labels": _not_blank,
        "input_lengths": _frames(0),
        "label_lengths": _ctc_label_lengths,
    },
    "rnnt_loss": {
        "label": _not_blank,
        "input_lengths": _frames(1),
        "label_lengths": lambda slot: _lengths(slot, 1, slot.shape_of("label")[1]),
    },
}

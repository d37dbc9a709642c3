"""Activations around their kinks, and the statistics, masks and lengths of layers."""

import numpy as np
import numpy.typing as npt

from oarlock.check.inputs.recipes import (
    below,
    between,
    clear_of,
    distinct_below,
    integers,
    ordinary,
    positive,
    whole,
)
from oarlock.check.inputs.slots import Recipe, Rules, Slot, constant
from oarlock.check.inputs.storage import Array


def _hardsigmoid_kinks(slot: Slot) -> list[float]:
    return [(level - slot.number("offset")) / slot.number("slope") for level in (0, 1)]


def _attention_mask(slot: Slot) -> Array:
    """Every query may see the first key, or its softmax would be over nothing."""
    if slot.kind != "b":
        return ordinary(slot)
    mask = slot.rng.random(slot.shape) < 0.7
    mask[..., 0] = True
    return mask


def _length_within(parameter: str, axis: int) -> Recipe:
    return lambda slot: whole(slot, 1, slot.shape_of(parameter)[axis])


def _rotation(function: np.ufunc) -> Recipe:
    """The sine or cosine of one table of angles, each of which turns a pair of features."""
    return constant(lambda slot: function(np.arange(slot.count) // 2 * 0.37))


def _row_offsets(slot: Slot) -> Array:
    """Compressed sparse rows that share the entries evenly."""
    entries = slot.shape_of("sparse_csr_columns")[-1]
    return np.linspace(0, entries, slot.shape[-1]).astype(int)


def _row_columns(slot: Slot) -> npt.ArrayLike:
    keys = slot.shape_of("key")[-2]
    counts = np.diff(_row_offsets(slot.arguments["sparse_csr_offset"]))
    return np.concatenate([np.sort(distinct_below(slot, keys, (count,))) for count in counts])


def _block_lengths(slot: Slot) -> int:
    """Sequences of equal length, which together hold all the tokens."""
    return slot.subject.shape[0] // slot.shape_of("seq_lens_this_time")[0]


_SCALE = constant(between(0.01, 0.05))

RULES: Rules = {
    "relu6": {"x": clear_of(lambda slot: [0, 6])},
    "hardswish": {"x": clear_of(lambda slot: [-3, 3])},
    "hardsigmoid": {"x": clear_of(_hardsigmoid_kinks)},
    "hardtanh": {"x": clear_of(lambda slot: [slot.number("min"), slot.number("max")])},
    "hardshrink softshrink": {
        "x": clear_of(lambda slot: [sign * slot.number("threshold") for sign in (-1, 1)])
    },
    "thresholded_relu": {"x": clear_of(lambda slot: slot.numbers("threshold"))},
    # A root of a sum of odd or fractional powers is real only for positive values.
    "lp_pool1d lp_pool2d": {"x": positive},
    "batch_norm instance_norm": {
        "running_mean": constant(ordinary),
        "running_var": constant(positive),
    },
    "grid_sample": {"grid": between(-1.2, 1.2)},
    "stft istft": {"window": constant(between(0.5, 1))},
    "scaled_dot_product_attention fused_multi_head_attention": {
        "attn_mask": constant(_attention_mask)
    },
    "softmax_mask_fuse": {"mask": constant(ordinary)},
    "sparse_attention": {
        "sparse_csr_offset": _row_offsets,
        "sparse_csr_columns": _row_columns,
        "key_padding_mask attn_mask": constant(integers(1, 1)),
    },
    "flashmask_attention": {"startend_row_indices": lambda slot: slot.shape_of("query")[1]},
    "fused_rotary_position_embedding": {
        "sin": _rotation(np.sin),
        "cos": _rotation(np.cos),
        "position_ids": lambda slot: below(slot, slot.shape[-1]),
    },
    "variable_length_memory_efficient_attention": {
        "seq_lens": _length_within("query", 2),
        "kv_seq_lens": _length_within("key", 2),
        "mask": constant(ordinary),
    },
    "masked_multihead_attention": {
        "sequence_lengths": lambda slot: below(slot, slot.shape_of("cache_kv")[3])
    },
    "block_multihead_attention": {
        "seq_lens_encoder seq_lens_this_time max_enc_len_this_time": _block_lengths,
        "seq_lens_decoder max_dec_len_this_time padding_offsets cum_offsets": integers(0, 0),
        "cu_seqlens_q cu_seqlens_k": lambda slot: np.arange(slot.size) * _block_lengths(slot),
        "block_tables": lambda slot: np.arange(slot.size) % slot.shape_of("key_cache")[0],
        "cache_k_quant_scales cache_v_quant_scales qkv_out_scale": _SCALE,
        "cache_k_dequant_scales cache_v_dequant_scales": _SCALE,
    },
    "blha_get_max_len": {"seq_lens_encoder seq_lens_decoder": integers(0, 20)},
    "fused_bias_act": {"dequant_scales": _SCALE},
    "weight_only_linear llm_int8_linear": {"weight_scale": _SCALE},
}

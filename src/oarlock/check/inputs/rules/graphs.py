"""Edges, segments and compressed columns of `paddle.geometric`."""

import numpy as np

from oarlock.check.inputs.recipes import below, distinct, distinct_below, partition, positive
from oarlock.check.inputs.slots import Rules, Slot, constant
from oarlock.check.inputs.storage import Array


def _segment_ids(slot: Slot) -> Array:
    """Ascending from 0, with no segment left empty."""
    steps = slot.rng.random(slot.size) < 0.4
    steps[0] = False
    return np.cumsum(steps)


def _destinations(slot: Slot) -> Array:
    rows = slot.number("out_size", 0)
    return below(slot, rows if rows > 0 else slot.shape_of("x")[0])


def _nodes(slot: Slot) -> int:
    return slot.shape_of("colptr")[0] - 1


def _column_offsets(slot: Slot) -> Array:
    return np.cumsum([0, *partition(slot, slot.shape_of("row")[0], _nodes(slot))])


RULES: Rules = {
    "segment_sum segment_mean segment_max segment_min": {"segment_ids": _segment_ids},
    "segment_max segment_min": {"data": distinct},
    "send_u_recv send_ue_recv send_uv graph_send_recv": {
        "src_index": lambda slot: below(slot, slot.shape_of("x")[0]),
        "dst_index": _destinations,
    },
    "send_u_recv send_ue_recv graph_send_recv": {"out_size": lambda slot: slot.shape_of("x")[0]},
    "sample_neighbors weighted_sample_neighbors graph_sample_neighbors graph_khop_sampler": {
        "row": lambda slot: below(slot, _nodes(slot)),
        "colptr": _column_offsets,
        "input_nodes": lambda slot: distinct_below(slot, _nodes(slot), (slot.size,)),
    },
    "sample_neighbors graph_sample_neighbors": {
        "eids perm_buffer": lambda slot: np.arange(slot.size)
    },
    "weighted_sample_neighbors": {"edge_weight": constant(positive)},
    "reindex_graph graph_reindex": {
        "x": lambda slot: np.arange(slot.size),
        "neighbors": lambda slot: below(slot, 2 * slot.subject.size),
        "count": lambda slot: partition(slot, slot.shape_of("neighbors")[0], slot.size),
    },
}

"""Reading and writing at positions that tensors hold."""

from oarlock import ops
from oarlock.core.dtype import float32
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import integer, scalar, size
from oarlock.paddle._translation.table import namesakes, row, rows
from oarlock.paddle.nn import functional as F

namesakes(T, 2, ("gather_nd", "index_sample", "masked_select", "multiplex"))
namesakes(T, 3, ("scatter_nd_add",))
namesakes(F, 2, ("gather_tree",))

rows(
    gather=lambda x, index, axis: T.gather(x, index, integer(axis)),
    index_add=lambda x, index, value, *, axis: T.index_add(x, index, axis, value),
    index_put=lambda x, indices, value, *, accumulate: T.index_put(x, indices, value, accumulate),
    index_select=lambda x, index, *, axis: T.index_select(x, index, axis),
    one_hot=lambda x, count: ops.cast(F.one_hot(x, size(count)), float32),
    put_along_axis=lambda x, index, values, *, axis, reduce, include_self=True: T.put_along_axis(
        x, index, values, axis, reduce, include_self, broadcast=False
    ),
    scatter=lambda x, index, updates, *, overwrite: T.scatter(x, index, updates, overwrite),
    sequence_mask=lambda lengths, most, *, out_dtype: F.sequence_mask(
        lengths, None if most is None or _is_unset(scalar(most)) else size(most), out_dtype
    ),
    shard_index=lambda x, *, index_num, nshards, shard_id, ignore_value: T.shard_index(
        x, index_num, nshards, shard_id, ignore_value
    ),
    take_along_axis=lambda x, index, *, axis: T.take_along_axis(x, index, axis, broadcast=False),
)
row("nonzero", "restrict_nonzero")(lambda condition: T.nonzero(condition))


def _is_unset(length: object) -> bool:
    return isinstance(length, int | float) and length < 0

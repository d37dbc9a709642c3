"""Plans the launches of attention and its gradient: which kernel, and the size of its blocks."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.launcher import bind, is_shared, thread_count
from oarlock.backends.cpu.pool import SCRATCH_BYTES
from oarlock.backends.cpu.templates.sequences import attention_gradient_kernel as backward
from oarlock.backends.cpu.templates.sequences import attention_kernel as forward
from oarlock.backends.cpu.templates.sequences.attention_kernel import (
    GAIN,
    MASK,
    SEED,
    Sizes,
    Variant,
)
from oarlock.backends.cpu.templates.shared import blocks
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.backends.cpu.templates.shared.tiles import panel_columns
from oarlock.codegen.lowered import KernelFunction
from oarlock.codegen.target import Target, host_target
from oarlock.core.dtype import float64, int64
from oarlock.core.spec import Spec
from oarlock.ops.attention import Attention, AttentionGrad

_KEY_BLOCK = 128  # a panel of scores and one of values then share the first-level cache
_QUERY_BLOCK = 256
_GRADIENT_QUERY_BLOCK = 128
_LONE_KEY_BLOCK = 512
_ITEMS_PER_THREAD = 4
_PRODUCTS_PER_WORK = 4
_SOFTMAX_PRODUCTS = 32  # what a score's exponential costs, in multiply-adds


def attention(op: Attention, specs: Sequence[Spec], results: Sequence[Spec]) -> Launch | None:
    call = _Call(op, specs, results)
    sizes = call.sizes
    if call.reads_in_place:  # both kernels are loaded, so that new lengths compile nothing
        for kernel in (forward.single_kernel, forward.panel_kernel):
            compiled(kernel, call.variant)
        sizes = sizes._replace(dots=compiled(blocks.dots_routine, call.variant.dtype))
    if call.has_lone_queries:
        sizes = sizes._replace(key_block=_LONE_KEY_BLOCK, parts=sizes.queries)
        if not call.fits(forward.single_shapes(sizes)):
            return None
        return call.launch(forward.single_kernel, sizes, sizes.heads, 4 * call.work)
    return _in_panels(call)


def _in_panels(call: "_Call") -> Launch | None:
    sizes, fitted = call.sizes, call.fitted(forward.forward_shapes, _QUERY_BLOCK)
    if fitted is None:
        return None
    # Smaller blocks of queries change no bit, and pack the keys more often.
    threads, block = thread_count() if is_shared(call.work) else 1, fitted.query_block
    while block > call.width and call.is_too_coarse(
        sizes.heads * -(-sizes.queries // block), threads
    ):
        block //= 2
    fitted = fitted._replace(query_block=block, parts=-(-sizes.queries // block))
    return call.launch(forward.panel_kernel, fitted, sizes.heads, call.work)


def attention_gradient(
    op: AttentionGrad, specs: Sequence[Spec], results: Sequence[Spec]
) -> Launch | None:
    stages = new_stages()
    positions, specs = list(range(len(specs) + len(results))), list(specs)
    operands, saved = specs[: backward.GRAD], slice(backward.OUT, backward.FOR_QUERY)
    fresh = [each.dense() for each in specs[saved]]
    if (again := _Call(Attention(op.scale, op.causal, op.drops), operands, fresh)).has_lone_queries:
        # Their scores were summed in another order, and the exponential magnifies the difference.
        if (launch := _in_panels(again)) is None:
            return None
        specs[saved], positions[saved] = fresh, map(stages.temporary, fresh)
        stages.add(launch, *positions[: backward.GRAD], *positions[saved])
    call = _Call(op, specs, results)
    sizes = call.fitted(backward.gradient_shapes, _GRADIENT_QUERY_BLOCK)
    if sizes is None:
        return None
    # Items of their own for queries and for keys take 7 products instead of 5.
    if is_shared(call.work) and 7 * call.batch * sizes.groups < 5 * thread_count():
        query_blocks = sizes.heads // sizes.groups * -(-sizes.queries // sizes.query_block)
        sizes = sizes._replace(parts=query_blocks + -(-sizes.keys // sizes.key_block))
    stages.add(
        call.launch(backward.gradient_kernel, sizes, sizes.groups, 3 * call.work), *positions
    )
    return stages.simplest()


class _Call:
    def __init__(
        self, op: Attention | AttentionGrad, specs: Sequence[Spec], results: Sequence[Spec]
    ) -> None:
        query, key, value, mask = specs[: MASK + 1]
        shape: Any = op.scores_shape(query, key, value, mask)
        self.batch, heads, queries, keys = shape
        self.buffers, dtype = [*specs, *results], query.dtype
        self.variant = Variant(dtype, None if mask.is_number else mask.dtype, op.drops)
        self.width = panel_columns(dtype, host_target())
        assert not op.drops or [x.dtype for x in specs[SEED : GAIN + 1]] == [int64, int64, float64]
        counts: Any = key.shape[2], key.shape[3], value.shape[3]
        groups, features, value_features = counts
        self.sizes: Sizes[int] = Sizes(
            heads,
            groups,
            queries,
            keys,
            features,
            value_features,
            query_block=0,
            key_block=0,
            parts=1,
            causal=op.causal,
            scale=struct.unpack("q", struct.pack("d", op.scale))[0],
            multiply=compiled(blocks.multiply_routine, dtype),
            dots=0,
            pack=compiled(blocks.pack_routine, dtype, dtype),
            pack_mask=compiled(blocks.pack_routine, self.variant.mask or dtype, dtype),
        )
        lanes = host_target().lanes(dtype)
        is_contiguous = all(x.strides[3] == 1 for x in specs[:MASK])
        self.reads_in_place = is_contiguous and self.sizes.value_features % lanes == 0
        self.has_lone_queries = self.reads_in_place and self.sizes.queries <= lanes // 4
        products = self.sizes.features + self.sizes.value_features + _SOFTMAX_PRODUCTS
        self.work = self.batch * heads * queries * keys * products / _PRODUCTS_PER_WORK
        is_gradient = isinstance(op, AttentionGrad)
        self._by_head = {
            MASK,
            *((backward.PEAK, backward.TOTAL) if is_gradient else (forward.PEAK, forward.TOTAL)),
        }

    def fits(self, shapes: Sequence[tuple[int, int]]) -> bool:
        return blocks.scratch_bytes(self.variant.dtype, *shapes) <= SCRATCH_BYTES

    def fitted(
        self, shapes: Callable[[Sizes[int], int], Sequence[tuple[int, int]]], query_block: int
    ) -> Sizes[int] | None:
        """With blocks that the scratch memory holds, unless the heads are far too wide."""
        sizes = self.sizes._replace(query_block=query_block, key_block=_KEY_BLOCK)
        while not self.fits(shapes(sizes, self.width)):
            if sizes.key_block == 1:
                return None
            halved = max(sizes.query_block // 2, self.width)
            sizes = sizes._replace(query_block=halved, key_block=sizes.key_block // 2)
        return sizes

    def is_too_coarse(self, items_per_entry: int, threads: int) -> bool:
        items: int = self.batch * items_per_entry
        is_even = items % threads == 0 and not self.sizes.causal
        return threads > 1 and not is_even and items < threads * _ITEMS_PER_THREAD

    def launch(
        self,
        kernel: Callable[[Variant, Target], KernelFunction],
        sizes: Sizes[int],
        heads: int,
        work: float,
    ) -> Launch:
        words: list[Any] = [*sizes]
        for position, spec in enumerate(self.buffers):
            pairs = zip(spec.shape, spec.strides, strict=True)
            steps = [0] * (4 - spec.rank) + [0 if size == 1 else step for size, step in pairs]
            words += steps if position in self._by_head else [steps[at] for at in (0, 2, 1, 3)]
        items = self.batch * heads * sizes.parts
        return bind(compiled(kernel, self.variant), range(len(self.buffers)), words, items, work)

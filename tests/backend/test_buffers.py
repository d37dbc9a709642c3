import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oarlock.backends.cpu import buffers
from oarlock.backends.cpu.buffers import BufferCache
from oarlock.backends.cpu.native_loans import ALIGNMENT
from oarlock.core.dtype import float32, uint8
from oarlock.core.spec import Spec


@pytest.mark.parametrize("keep", [lambda x: x[3:].T[::2], memoryview, np.from_dlpack])
@pytest.mark.parametrize("rows", [100, 10_000])
def test_a_block_is_reused_only_after_its_last_view_has_gone(keep, rows):
    allocate = BufferCache().allocator_for(Spec((rows, 100), float32))
    array = allocate()
    address, view = array.ctypes.data, keep(array)
    assert address % ALIGNMENT == 0

    del array
    other = allocate()
    assert other.ctypes.data != address

    del view
    assert allocate().ctypes.data == address


def test_idle_memory_stays_bounded_when_sizes_keep_changing():
    cache = BufferCache()
    for megabytes in range(1, 100):
        cache.allocator_for(Spec((megabytes << 20,), uint8))()
        assert cache.idle_bytes() <= (2 * megabytes + 64) << 20
    cache.release()
    assert cache.idle_bytes() == 0


def test_an_impossible_allocation_raises():
    with pytest.raises(MemoryError, match=r"cannot allocate \d+ bytes for shape"):
        BufferCache().allocator_for(Spec((2**50,), float32))()


def test_a_large_program_holds_little_more_than_it_ever_used():
    cache = BufferCache()
    for megabytes, count in ((100, 4), (25, 16), (50, 8)):
        allocate = cache.allocator_for(Spec((megabytes << 20,), uint8))
        arrays = [allocate() for _ in range(count)]
        del arrays
        assert cache.idle_bytes() <= 440 << 20


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_writes_to_its_own_copy_of_a_large_block():
    array = BufferCache().allocator_for(Spec((2 << 20,), uint8))()
    array[0] = 1
    if (child := os.fork()) == 0:
        array[0] = 2
        os._exit(0)
    os.waitpid(child, 0)
    assert array[0] == 1


def test_memory_of_one_size_serves_other_sizes():
    cache, spans = BufferCache(), []
    for megabytes, count in ((10, 30), (3, 90), (14, 18)):
        allocate = cache.allocator_for(Spec((megabytes << 20,), uint8))
        arrays = [allocate() for _ in range(count)]
        spans.append({id(each.base.base): each.base.base for each in arrays})
        del arrays

    assert spans[1].keys() <= spans[0].keys() >= spans[2].keys()
    assert cache.idle_bytes() <= 330 << 20


@pytest.mark.parametrize("threads", [1, 3])
def test_lent_arrays_never_overlap_and_keep_their_values(threads, monkeypatch):
    monkeypatch.setattr(buffers, "_SPARE_BYTES", 1 << 16)
    cache = BufferCache()

    def churn(seed):
        random, live = np.random.default_rng(seed), {}
        for turn in range(400):
            size, place = int(2 ** random.uniform(12, 20)), int(random.integers(12))
            if place in live:
                array, value = live.pop(place)
                assert (array == value).all()
            live[place] = cache.allocator_for(Spec((size,), uint8))(), turn % 256
            live[place][0].fill(turn % 256)
            if turn % 97 == 0:
                cache.release()

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(churn, range(threads)))
    cache.release()
    assert cache.idle_bytes() == 0

import numpy as np
import pytest

from oarlock.backends.cpu.buffers import ALIGNMENT, BufferCache
from oarlock.core.dtype import float32, uint8
from oarlock.core.spec import Spec


@pytest.mark.parametrize("keep", [lambda x: x[3:].T[::2], memoryview, np.from_dlpack])
def test_a_block_is_reused_only_after_its_last_view_has_gone(keep):
    allocate = BufferCache().allocator_for(Spec((100, 100), float32))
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

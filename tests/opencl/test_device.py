"""The device's memory, and what a user is told when something is missing."""

import concurrent.futures

import numpy as np
import oarlock_opencl
import pyopencl as cl
import pytest

from oarlock import paddle
from oarlock.backends.api import backend
from oarlock.backends.gpu.pool import Pool, rounded
from oarlock.core.dtype import int16, uint8
from oarlock.core.spec import Spec

DEVICE = "opencl:0"


def test_memory_is_reused_once_its_last_view_is_dropped():
    device, spec = oarlock_opencl.OpenClBackend(DEVICE), Spec((4096,), uint8, DEVICE)
    allocate = device.allocator(spec)
    view = device.view(allocate(), spec.dense((7,)), 100)
    first, second = view.memory, allocate()
    assert second.memory is not first

    del view
    assert device.memory() == (4096, 8192, 8192, 8192)
    assert allocate().memory is first

    device.release_memory()
    device.reset_peaks()
    assert device.memory() == (4096, 4096, 4096, 4096)


def test_idle_memory_is_given_back_when_the_device_is_full():
    def allocate(size):
        if pool.use().reserved + size > 2048:
            raise MemoryError
        return bytearray(size)

    pool = Pool(allocate)
    pool.lend(1024)
    held = pool.lend(1536)
    assert len(held.memory) == pool.use().reserved == 1536
    with pytest.raises(MemoryError):
        pool.lend(1024)


@pytest.mark.parametrize("size", [0, 1, 512, 513, 4097, 10**6, 2**30, 2**30 + 1])
def test_rounding_wastes_at_most_an_eighth(size):
    assert size <= rounded(size) <= size + max(size // 8, 512)


def test_a_tensor_that_cannot_fit_is_a_memory_error():
    device = backend(DEVICE)
    assert device.properties().total_memory < 2**50
    with pytest.raises(MemoryError, match="opencl:0 allocates at most"):
        device.allocator(Spec((2**50,), uint8, DEVICE))()


def test_a_strided_write_leaves_the_elements_between_alone():
    device, spec = backend(DEVICE), Spec((8,), int16, DEVICE)
    buffer, backwards = device.allocator(spec)(), spec.strided((3,), (-3,))
    device.write(buffer, spec, np.arange(8, dtype=np.int16))

    device.write(device.view(buffer, backwards, 14), backwards, np.array([70, 40, 10], np.int16))
    device.synchronize()

    assert device.read(buffer, spec).tolist() == [0, 10, 2, 3, 40, 5, 6, 70]


def test_a_bad_index_fails_in_its_own_thread_only():
    table = paddle.to_tensor(np.arange(15, dtype="float32").reshape(5, 3)).to(DEVICE)

    def look_up(row):
        try:
            return paddle.gather_nd(table, paddle.to_tensor([[row], [row]]).to(DEVICE))[0, 0].item()
        except IndexError as error:
            return "but got 9" in str(error)

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert list(threads.map(look_up, [2, 9] * 40)) == [6, True] * 40


def test_a_machine_without_a_driver_has_no_devices(monkeypatch):
    def no_platforms():
        raise cl.LogicError("clGetPlatformIDs failed: PLATFORM_NOT_FOUND_KHR")

    monkeypatch.setattr(cl, "get_platforms", no_platforms)
    monkeypatch.setattr(oarlock_opencl, "_devices", oarlock_opencl._devices.__wrapped__)

    assert oarlock_opencl.OpenClBackend.count() == 0
    assert "pip install pocl" in oarlock_opencl.OpenClBackend.why_absent()

"""The CUDA back end against NumPy in float64: over stand-ins, and on a GPU if there is one."""

import ctypes
import struct

import numpy as np
import pytest
from op_cases import LAYOUTS, Case, assert_close, cases_of, computed, expected, placed

import oarlock
from oarlock import ops, paddle
from oarlock.backends import registry
from oarlock.backends.api import backend, on_host
from oarlock.backends.cuda import precision
from oarlock.core import dtype as dtypes
from oarlock.core.placement import on_device
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.epilogues import Finished
from oarlock.ops.products import Matmul
from oarlock.paddle import nn

HAS_GPU = paddle.is_compiled_with_cuda()
GPU = pytest.param("gpu:0", marks=pytest.mark.skipif(not HAS_GPU, reason="there is no NVIDIA GPU"))
WITH_CUBLAS, WITH_CUDNN = "standin:0", "standin:1"
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def calls(plug_in, monkeypatch):
    import cuda_stand_ins

    for flag in precision.allows_tf32:
        monkeypatch.setitem(precision.allows_tf32, flag, False)
    cuda_stand_ins.calls.clear()
    return cuda_stand_ins.calls


def check(case, device, layout=lambda array: array):
    want = expected(case.op, case.tensors())
    with on_device(device):
        (got,) = computed(case.op, case.tensors(layout))
    assert_close(on_host(got), want[0], case.dtype, str(case))


@pytest.mark.parametrize("device", [WITH_CUBLAS, GPU])
def test_products_in_each_float_dtype(device, calls):
    for dtype in (dtypes.float32, dtypes.float64, dtypes.float16, dtypes.bfloat16):
        for case in cases_of(Matmul, dtype):
            check(case, device)
    assert calls.count("gemm") == (16 if device == WITH_CUBLAS else 0)


@pytest.mark.parametrize("device", [WITH_CUBLAS, GPU])
def test_products_of_any_strides_and_batches(device):
    shapes = [
        [(1, 5), (5, 1)], [(4, 1), (1, 3)], [(2, 3, 4, 5), (5, 6)], [(4, 5), (2, 3, 5, 6)],
        [(2, 1, 4, 5), (1, 3, 5, 6)], [(3, 1, 5), (3, 5, 1)], [(3, 4, 1), (1, 1)],
    ]  # fmt: skip
    for pair in shapes:
        case = Case(Matmul(False, False), [RANDOM.normal(size=s) for s in pair], dtypes.float32)
        for layout in [lambda array: array, *LAYOUTS.values()]:
            check(case, device, layout)


def test_what_cublas_can_step_through_is_not_copied(calls):
    array = RANDOM.normal(size=(3, 8, 8)).astype("float32")
    x = placed(array, WITH_CUBLAS)
    rows = ops.broadcast_to(ops.select(x, (0, 0, None)), (8, 8))

    window = ops.narrow(ops.narrow(x, 2, 1, 5), 1, 2, 4)
    got = ops.matmul(ops.swap_last(window), ops.narrow(ops.select(x, (1, None, None)), 0, 0, 4))
    assert calls == ["gemm"]
    repeated = ops.matmul(rows, rows)

    np.testing.assert_allclose(on_host(got), array[:, 2:6, 1:6].mT @ array[1, :4], atol=1e-5)
    np.testing.assert_allclose(on_host(repeated)[3], array[0, 0] * array[0, 0].sum(), atol=1e-5)


@pytest.mark.parametrize("device", [WITH_CUBLAS, WITH_CUDNN, GPU])
@pytest.mark.parametrize("kind", [Conv, ConvInputGrad, ConvWeightGrad, Finished])
def test_convolutions_and_epilogues(kind, device, calls):
    for case in cases_of(kind, dtypes.float32):
        check(case, device)
    check(cases_of(kind, dtypes.float32)[0], device, LAYOUTS["reversed"])
    check(cases_of(kind, dtypes.float64)[0], device)

    assert ("gemm" in calls) == device.startswith("standin")  # for what cuDNN has no engine for
    assert ("cudnn" in calls) == ("no tensor cores" in calls) == (device == WITH_CUDNN)


def test_a_flag_allows_tf32(calls):
    x = paddle.ones([2, 2], device=WITH_CUBLAS)
    calls.clear()
    for allows in (True, False):
        paddle.set_flags({"FLAGS_cublas_allow_tf32": allows})
        x @ x
    assert calls == ["gemm in TF32", "gemm"]


class Model(nn.Layer):
    """It draws, checks indices and asks the host, none of which a CUDA graph can hold."""

    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(5, 8), nn.Linear(8, 8)
        self.block = nn.TransformerEncoderLayer(8, 2, 8, dropout=0.0)

    def forward(self, tokens):
        x = nn.functional.dropout(self.block(self.table(tokens)), 0.5)
        return self.head(x).sort(-1)[..., 3:].square().mean()


@pytest.mark.parametrize("device", [WITH_CUBLAS, GPU])
def test_cuda_graphs_train_as_the_cpu_does(device, calls):
    counts = []

    def losses(place):
        paddle.set_device(place)
        paddle.seed(0)
        model = paddle.jit.to_static(Model(), full_graph=True)
        optimizer, found = paddle.optimizer.SGD(0.1, model.parameters()), []
        for step in range(9):
            calls.clear()
            loss = model(paddle.to_tensor([[step % 5, 1, 2], [4, 3, step % 3]]))
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            found.append(loss.item())
            counts.append((calls.count("graph"), calls.count("gemm")))
        return model, found

    (_, wanted), (model, got) = losses("cpu"), losses(device)

    np.testing.assert_allclose(got, wanted, rtol=1e-3)
    if device == WITH_CUBLAS:
        assert any(graphs >= 2 and products <= 2 for graphs, products in counts)
    assert oarlock.fallbacks()["Argsort"] >= 9
    with pytest.raises(ValueError, match="got 7"):
        model(paddle.to_tensor([[7, 1, 2], [4, 3, 0]]))


def test_a_variable_turns_cuda_graphs_off(calls, monkeypatch):
    x = paddle.ones([2, 2], device=WITH_CUBLAS)
    for setting in "01":
        monkeypatch.setenv("OARLOCK_CUDA_GRAPHS", setting)
        function = paddle.jit.to_static(lambda x: x @ x @ x @ x)
        assert [function(x)[0, 0].item() for _ in range(8)] == [8] * 8
        assert ("graph" in calls) == (setting == "1")


@pytest.mark.parametrize("device", [WITH_CUBLAS, GPU])
def test_queries_events_and_running_out_of_memory(device):
    paddle.set_device(device)
    start, end = (paddle.device.Event(enable_timing=True) for _ in range(2))

    start.record()
    x = paddle.ones([1000])
    end.record()

    assert start.elapsed_time(end) > 0
    assert x[10:].data_ptr() == x.data_ptr() + 40
    assert paddle.device.get_device_capability() >= (7, 5)
    with pytest.raises(MemoryError, match="has no room"):
        paddle.ones([1 << 40])


def test_a_loaders_worker_is_told_that_it_cannot_use_the_device():
    dataset = paddle.io.TensorDataset([paddle.ones([2, 1], device=WITH_CUBLAS)])
    with pytest.raises(RuntimeError, match="a forked process cannot use 'standin:0'"):
        list(paddle.io.DataLoader(dataset, num_workers=1))


def test_a_launch_passes_pointers_and_then_one_struct(monkeypatch):
    import cuda_stand_ins

    def launch(function, *settings):
        *sizes, stream, parameters, extra = settings
        first, second, words = (ctypes.c_void_p * 3).from_address(parameters)
        given = [ctypes.string_at(*each) for each in [(first, 8), (second, 8), (words, 16)]]
        seen.append((function, sizes, b"".join(given)))

    monkeypatch.setattr(cuda_stand_ins.cuda.driver, "launchKernel", launch)
    device, seen = backend(WITH_CUBLAS), []
    memories = [device.allocate(8), device.allocate(8)]

    function = device.build('extern "C" __global__ void oarlock_kernel() {}')
    device.launch(function, 7, memories, b"sixteen letters.")

    assert function[0].startswith(b"\x7fELF")
    packed = struct.pack("QQ16s", memories[0].ptr, memories[1].ptr, b"sixteen letters.")
    assert seen == [(function, [7, 1, 1, 256, 1, 1, 0], packed)]


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_without_a_gpu_the_error_says_what_is_missing():
    with pytest.raises(ValueError, match=r"oarlock\[cuda\]|CUDA finds no GPU"):
        paddle.ones([1]).cuda()


@pytest.mark.skipif(HAS_GPU, reason="the stand-in would take the place of the GPU")
def test_paddles_names_for_gpus(monkeypatch, request):
    import cuda_stand_ins

    monkeypatch.setattr(registry, "class_of", lambda kind: cuda_stand_ins.Computing)
    monkeypatch.setattr(registry, "_made", dict(registry._made))
    request.addfinalizer(registry.backend.cache_clear)

    x, layer = paddle.to_tensor([1.0]).cuda(1), nn.Linear(1, 1).cuda()
    paddle.device.cuda.synchronize()
    paddle.set_cuda_rng_state(paddle.get_cuda_rng_state())

    assert (x.place, x.device, x.is_cuda) == (paddle.CUDAPlace(1), "cuda:1", True)
    assert [layer.bias.place, x.place] == paddle.static.cuda_places()
    assert paddle.is_compiled_with_cuda()
    assert paddle.cuda.device_count() == paddle.device.device_count() == 2
    assert (paddle.cuda.get_device_name(), paddle.get_cudnn_version()) == ("Stand-in", None)
    assert (paddle.set_device("cuda:1"), paddle.get_device()) == (x.place, "gpu:1")
    assert layer.cuda().bias.place == x.place

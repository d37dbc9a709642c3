"""Naming devices, and moving tensors between them."""

import copy
import gc
import pickle

import numpy as np
import pytest

import oarlock
from oarlock import paddle

DEVICE = "sealed:0"


def where(x):
    return str(x.place).removeprefix("Place(").removesuffix(")")


def test_new_tensors_go_to_the_chosen_device():
    place = paddle.set_device("sealed:1")

    made = [
        paddle.to_tensor([1.0]),
        paddle.Tensor(np.ones(2)),
        paddle.Tensor(np.ones(2), zero_copy=True),
        paddle.zeros([0, 2]),
        paddle.arange(3),
        paddle.arange(0.0, 1.0, 0.5),
        paddle.linspace(0, 1, 3),
        paddle.eye(2),
        paddle.rand([2]),
        paddle.randn([128, 128]),
        paddle.randint(0, 3),
        paddle.randperm(3),
        paddle.nn.Linear(2, 2).weight,
    ]

    assert place == paddle.CustomPlace("sealed", 1) != paddle.CustomPlace("sealed", 0)
    assert (paddle.get_device(), paddle.device.current_device()) == ("sealed:1", 1)
    assert [where(x) for x in made] == ["sealed:1"] * len(made)
    assert where(paddle.ones([2], device="cpu")) == where(paddle.to_tensor(1, place="cpu")) == "cpu"


def test_a_repeated_call_follows_a_change_of_device():
    for device in ["cpu", DEVICE, "sealed:1", "cpu"]:
        paddle.set_device(device)
        assert {where(paddle.ones([3])) for _ in range(8)} == {device}


def test_what_a_call_makes_for_itself_lies_beside_its_operands():
    for device in [DEVICE, "cpu", "sealed:1"]:
        x = paddle.to_tensor([[1, 2], [0, 1]], place=device)
        for _ in range(6):
            made = [paddle.nn.functional.one_hot(x, 3), paddle.tril(x), paddle.zeros_like(x)]
            assert {where(y) for y in [*made, x.clone().tril_(), paddle.shape(x)]} == {device}
    assert paddle.get_device() == "cpu"


@pytest.mark.parametrize(
    "call",
    [
        "nn.Conv1D(1, 1, 1, device=x.place).bias",
        "nn.LayerNorm(2, device=x.place).bias",
        "nn.LSTM(2, 2).to(x.place)(x[None])[0]",
        "[nn.init.orthogonal_(x), x][1]",
        "x.normal_()",
        "paddle.distribution.Normal(x, x).sample([2])",
        "paddle.distribution.Beta(x, 2.0).rsample()",
        "paddle.distribution.kl_divergence(*[paddle.distribution.Poisson(x)] * 2)",
        "paddle.vision.transforms.rotate(x[None], 30, fill=1)",
        "paddle.Model(nn.Linear(2, 2).to(x.place)).predict_batch([x.numpy()]) and x",
        "paddle.summary(nn.Linear(2, 2).to(x.place), (1, 2)) and x",
    ],
)
def test_layers_and_distributions_follow_their_tensors(call):
    names = {"paddle": paddle, "nn": paddle.nn, "x": paddle.ones([2, 2], device="bare")}
    assert where(eval(call, names)) == "bare:0"


def test_places_describe_their_devices():
    x = paddle.ones([1], device="sealed:1")

    assert isinstance(x.place, paddle.CustomPlace)
    assert isinstance(x.place, paddle.base.core.Place)
    assert x.place.is_custom_place()
    assert not (x.place.is_cpu_place() or x.place.is_gpu_place() or x.is_cuda)
    assert (x.place.get_device_type(), x.get_device(), x.device) == ("sealed", 1, "sealed:1")
    assert "place=Place(sealed:1)" in repr(x)
    assert paddle.is_compiled_with_custom_device("sealed")
    assert not paddle.is_compiled_with_custom_device("unplugged")
    assert {"bare:0", "sealed:0", "sealed:1"} <= set(paddle.device.get_available_custom_device())
    assert {"bare", "sealed"} <= set(paddle.device.get_all_custom_device_type())


def test_guards_choose_a_device_for_a_block():
    with paddle.device.device_guard(DEVICE):
        with paddle.device("sealed:1"):
            assert where(paddle.ones([1])) == paddle.get_default_device() == "sealed:1"
        assert (where(paddle.ones([1])), paddle.device.device_count()) == (DEVICE, 2)
    assert paddle.get_device() == "cpu"


def test_a_launcher_chooses_the_number(monkeypatch):
    monkeypatch.setenv("FLAGS_selected_sealeds", "1")
    assert paddle.set_device("sealed") == paddle.CustomPlace("sealed", 1)
    assert paddle.set_device(0) == paddle.CustomPlace("sealed", 0)


@pytest.mark.parametrize(
    ("device", "reason"),
    [
        ("abacus", "no back end is installed for 'abacus'"),
        ("sealed:2", "the last one is 'sealed:1'"),
        ("sealed:-1", "the last one is 'sealed:1'"),
        ("unplugged", "finds no such device"),
        ("broken", "cannot be imported .*a_module_that_is_absent"),
        (1.5, "no name, number or place"),
    ],
)
def test_a_missing_device_is_refused_with_the_reason(device, reason):
    with pytest.raises(ValueError, match=f"paddle.device.set_device: `device` must .*{reason}"):
        paddle.set_device(device)
    assert paddle.get_device() == "cpu"


def test_mixed_devices_are_refused():
    x = paddle.ones([2], device=DEVICE)
    for other in ["cpu", "sealed:1"]:
        with pytest.raises(ValueError, match=r"paddle.add: .*one device, but got \[.*sealed:0"):
            paddle.add(x, paddle.ones([2], device=other))
    with pytest.raises(ValueError, match="one device"):
        paddle.ones([]).add_(x.sum())


def test_scalars_arrays_and_indices_of_the_host_join_in():
    x = paddle.to_tensor([1.0, 2.0, 3.0], place=DEVICE)
    scale = paddle.to_tensor(2.0, stop_gradient=False)

    y = scale * x + np.ones(3, "float32")
    y.sum().backward()
    x[paddle.to_tensor([True, False, False])] = [7.0]

    assert (where(y), y.tolist()) == (DEVICE, [3, 5, 7])
    assert (where(scale.grad), scale.grad.item()) == ("cpu", 6)
    assert x[paddle.to_tensor([2, 0])].tolist() == x[[2, 0]].tolist() == [3, 7]


def test_gradients_flow_back_through_moves():
    x = paddle.to_tensor([[1.0, 2.0]], stop_gradient=False)

    y = (x.t().to(DEVICE, "float64") ** 2).to("sealed:1") * 3
    y.cpu().sum().backward()

    assert (where(y), y.dtype) == ("sealed:1", paddle.float64)
    assert (where(x.grad), x.grad.tolist()) == ("cpu", [[6, 12]])
    assert y.to("sealed:1") is y
    assert where(x.to(y)) == "sealed:1"


def test_copies_keep_their_own_device():
    x = paddle.zeros([2], device=DEVICE)

    x.set_value(np.ones(2, "float32"))
    twin = copy.deepcopy(x)
    x.copy_(paddle.to_tensor([2.0, 3.0]))

    assert (where(x), x.tolist(), where(twin), twin.tolist()) == (DEVICE, [2, 3], DEVICE, [1, 1])
    assert pickle.loads(pickle.dumps(x)).tolist() == [2, 3]


def test_views_share_a_devices_memory():
    x = paddle.arange(12, dtype="int32", device=DEVICE).reshape([3, 4])

    x[1].view("uint8")[4] = 99
    x.t()[::-1][0] = -1
    x.as_strided([2], [4], 4).add_(paddle.full([2], 100, "int32", device=DEVICE))

    assert x.tolist() == [[0, 101, 2, -1], [4, 199, 6, -1], [8, 9, 10, -1]]
    assert (x[1:, 2].offset, x.view("int64").shape) == (24, [3, 2])
    for uneven in (x.t(), x[:, 1:3]):
        with pytest.raises(ValueError, match="whole, aligned int64"):
            uneven.view("int64")


def test_a_devices_memory_is_not_shared_with_the_host():
    x = paddle.ones([2], device=DEVICE)

    with pytest.raises(BufferError, match="cannot be shared"):
        np.from_dlpack(x)
    with pytest.raises(ValueError, match="`copy` is False"):
        np.asarray(x, copy=False)
    with pytest.raises(ValueError, match="`copy` is False"):
        paddle.asarray(np.ones(2), device=DEVICE, copy=False)
    with pytest.raises(NotImplementedError, match="no addresses"):
        x.data_ptr()
    assert where(paddle.from_dlpack(np.ones(2), device=DEVICE)) == DEVICE


def test_ops_on_the_host_are_counted():
    x = paddle.to_tensor([[2.0, 0.0], [0.0, 4.0]], place=DEVICE)
    oarlock.fallbacks(clear=True)

    (x @ x + 1).sum(), x[:0].sum(), paddle.linalg.inv(x.cpu())
    assert oarlock.fallbacks() == {}
    inverse = paddle.linalg.inv(x)
    paddle.nonzero(x), paddle.nonzero(x)

    assert (where(inverse), inverse.tolist()) == (DEVICE, [[0.5, 0], [0, 0.25]])
    assert oarlock.fallbacks(clear=True) == {"Nonzero": 2, "Inverse": 1}
    assert oarlock.fallbacks() == {}


def test_a_device_that_is_only_memory_runs_ops_and_gradients():
    x = paddle.full([2, 3], 2.0, device="bare", requires_grad=True)
    oarlock.fallbacks(clear=True)

    total = (x.t().square() * 5).sum()
    total.backward()

    assert (total.item(), x.grad.tolist()) == (120, [[20] * 3] * 2)
    assert oarlock.fallbacks()["Square"] == 1
    with pytest.raises(NotImplementedError, match="does not count its memory"):
        paddle.device.reset_peak_memory_stats("bare")


def test_memory_and_properties_are_the_back_ends():
    paddle.set_device("sealed:1")
    device = paddle.device
    gc.collect()  # or an earlier test's tensors could go in the middle of this one
    before = device.memory_allocated()
    device.reset_max_memory_allocated()

    x = paddle.ones([1000])
    assert device.memory_allocated() - before == 4000 == device.memory_reserved(1) - before
    del x
    device.empty_cache()

    assert device.memory_allocated() == before
    assert device.max_memory_allocated() == device.max_memory_reserved() == before + 4000
    assert (device.get_device_name(), device.get_device_capability()) == ("Sealed Box", (1, 2))
    assert device.get_device_properties().multi_processor_count == 4
    assert device.is_bf16_supported(including_emulation=False)


def test_streams_and_events_order_and_time_work():
    stream = paddle.device.Stream("sealed:1")
    with paddle.device.stream_guard(stream):
        assert paddle.device.current_stream() is stream
        start, end = (paddle.device.Event(enable_timing=True) for _ in range(2))
        start.record()
        x = paddle.ones([2])
        stream.record_event(end)
    other = paddle.device.current_stream(DEVICE)
    other.wait_stream(stream)
    other.wait_event(end)

    assert (where(x), paddle.get_device()) == ("sealed:1", "cpu")
    assert paddle.device.current_stream("sealed:1") is not stream
    assert end.query()
    assert stream.query()
    assert start.elapsed_time(end) > 0
    with pytest.raises(RuntimeError, match="enable_timing"):
        start.elapsed_time(stream.record_event())
    with pytest.raises(ValueError, match="must be an accelerator"):
        paddle.device.Stream("cpu")

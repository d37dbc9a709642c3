"""What the passes do to a graph, and that its results stay those of eager calls."""

import sys
import threading

import numpy as np
import pytest
from graph_runs import check, kernels, leaf, specs_of

from oarlock import paddle
from oarlock.codegen import jit
from oarlock.compiler.executable import Executable
from oarlock.compiler.function import CompiledFunction
from oarlock.compiler.memory import lay_out
from oarlock.core.tracing import UntraceableError
from oarlock.ir.program import Block
from oarlock.ir.tracer import Trace
from oarlock.ir.verifier import MalformedGraphError, verify

F = paddle.nn.functional


def normal(*shape):
    return np.random.default_rng(len(shape) + sum(shape)).normal(size=shape).astype("float32")


def inference(function, *arrays, symbolic=(), **options):
    tensors = [leaf(array, False) for array in arrays]
    graph = CompiledFunction(function, specs_of(tensors, symbolic), **options)
    with paddle.no_grad():
        for got, want in zip(graph(*tensors), function(*tensors), strict=True):
            np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-4, atol=1e-4)
    return graph


def rms_norm(x, gain):
    return [x * paddle.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * gain]


def swiglu(x, gain):
    return [F.silu(x * gain) * x]


def masked_softmax(x, mask):
    return [F.softmax(x * 0.125 + mask, -1)]


@pytest.mark.parametrize("function", [rms_norm, swiglu, masked_softmax])
def test_a_chain_is_one_kernel_for_any_batch(function):
    graph = inference(function, normal(3, 4, 37), normal(37), symbolic=[3])
    assert kernels(graph.forward) == ["Fused"]
    check(function, normal(3, 4, 37), normal(37), symbolic=[3])

    graph(leaf(normal(64, 4, 37)), leaf(normal(37)))  # large enough for the cache of buffers
    compiled = len(jit.loaded)
    for batch in (0, 5, 9):
        assert graph(leaf(normal(batch, 4, 37)), leaf(normal(37)))[0].shape == [batch, 4, 37]
    assert len(jit.loaded) == compiled


def test_constants_fold_and_dead_or_repeated_work_goes():
    def function(x):
        x.cumsum(0)
        table = paddle.to_tensor([[1.0, 2], [3, 4]]).cumprod(0).exp()
        return [x.clone() @ table, x.T.T @ table]

    assert kernels(inference(function, normal(2, 2)).forward) == ["Finished"]


def test_bias_and_activation_become_part_of_a_matmul():
    graph = inference(
        lambda x, w, b: [F.gelu(x @ w + b)], normal(50, 400), normal(400, 21), normal(21)
    )
    assert kernels(graph.forward) == ["Finished"]


def test_batch_norm_folds_and_convolutions_stay_channels_last():
    nn = paddle.nn
    first, norm, second, third = (
        nn.Conv2D(3, 8, 3),
        nn.BatchNorm2D(8),
        *[nn.Conv2D(8, 8, 3, padding=1)] * 2,
    )
    norm.eval()
    norm._mean.set_value(normal(8))

    def block(x):
        hidden = F.relu(norm(first(x)))
        return [third(F.relu(second(hidden) + hidden))]

    with paddle.no_grad():
        graph = inference(block, normal(2, 3, 9, 10), symbolic=[2])
        norm._variance.set_value(normal(8) ** 2 + 1)
        x = leaf(normal(1, 3, 9, 10), False)
        np.testing.assert_allclose(graph(x)[0].numpy(), block(x)[0].numpy(), atol=1e-4)

    found = [each.op for each in graph.forward.optimised.operations]
    assert "BatchNormInference" not in kernels(graph.forward)
    assert [op.channels_last for op in found if hasattr(op, "channels_last")] == [True, True]


def test_state_is_read_and_written_on_every_run():
    norm, count = paddle.nn.BatchNorm2D(2), paddle.zeros([])
    model = paddle.nn.BatchNorm2D(2)

    def function(x):
        local = paddle.to_tensor(1.0)
        local += count
        count.add_(paddle.ones([]))
        return norm(x), local

    graph = CompiledFunction(function, specs_of([leaf(normal(3, 2, 2, 2))]))
    for turn in range(3):
        x = leaf(normal(3, 2, 2, 2) + turn)
        result, local = graph(x)
        result.sum().backward()
        model(x).sum().backward()
        assert local.item() == count.item() == turn + 1
    np.testing.assert_allclose(norm._mean.numpy(), model._mean.numpy())
    np.testing.assert_allclose(norm.bias.grad.numpy(), model.bias.grad.numpy())


def test_writes_to_arguments_reach_the_caller_and_its_gradients():
    def swap(x, y):
        first = x.clone()
        x[:], y[:] = y, first
        return [first]

    x, y = leaf([1.0], False), leaf([2.0], False)
    (first,) = CompiledFunction(swap, specs_of([x, y]))(x, y)
    assert (first.item(), x.item(), y.item()) == (1, 2, 1)

    source = leaf([3.0])
    hidden = source * 1
    CompiledFunction(lambda x: [x.multiply_(x) + 0], specs_of([hidden]))(hidden)
    hidden.backward()
    assert (hidden.item(), source.grad.item()) == (9, 6)


def test_an_unused_result_sends_no_gradient_and_changed_inputs_are_noticed():
    x, y = leaf([0.0]), leaf([2.0])
    graph = CompiledFunction(lambda x, y: (x.log(), y * y), specs_of([x, y]))
    graph(x, y)[1].backward()
    assert (x.grad, y.grad.item()) == (None, 4)

    with pytest.raises(NotImplementedError, match="gradient of the gradient"):
        paddle.grad(graph(x, y)[1], y, create_graph=True)
    square = graph(x, y)[1]
    with paddle.no_grad():
        y.add_(y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        square.backward()


def test_dropout_draws_again_on_every_run():
    x = leaf(np.ones(100, "float32"))
    graph = CompiledFunction(lambda x: [F.dropout(F.dropout(x) + 1)], specs_of([x]))
    paddle.seed(1)
    got = [graph(x)[0].tolist() for _ in range(2)]
    paddle.seed(1)
    assert got == [F.dropout(F.dropout(x) + 1).tolist() for _ in range(2)]


def test_a_failed_check_is_explained_and_bad_inputs_are_refused():
    x, y = leaf([4, 5], False), leaf([2, 0], False)
    graph = CompiledFunction(lambda x, y: [(x + 1) // y + 1], specs_of([x, y], [2]))
    with pytest.raises(ZeroDivisionError):
        graph(x, y)
    with pytest.raises(ValueError, match=r"input 1 must be int64\[S\d+\], but got int64\[3\]"):
        graph(x, leaf([1, 2, 3]))
    assert graph(x, x)[0].tolist() == [2, 2]


def test_a_tensor_that_leaves_its_graph_reaches_no_kernel():
    leaked = []
    graph = CompiledFunction(lambda x: leaked.append(x + 1) or [x * 2], specs_of([leaf([1.0])]))
    for use in (paddle.exp, paddle.Tensor.numpy, graph, lambda x: x.reshape([1, 1])):
        with pytest.raises(UntraceableError, match="belongs to a graph"):
            use(leaked[0])


def test_python_reads_only_values_that_cannot_change_unnoticed():
    scale = paddle.to_tensor(3.0)

    def function(x):
        return [x * (scale + 1).item()]

    with pytest.raises(UntraceableError, match="not known until the graph runs"):
        inference(function, normal(2))
    graph = inference(function, normal(2), trace=Trace(may_pin=lambda tensor: True))
    assert list(graph.trace.pinned.values()) == [3]


def test_python_does_not_run_between_launches():
    layers = [paddle.nn.Conv2D(4, 4, 3, padding=1) for _ in range(6)]
    x = leaf(normal(1, 4, 5, 5), False)

    def python_calls(depth):
        with paddle.no_grad():
            graph = CompiledFunction(lambda x: [paddle.nn.Sequential(*layers[:depth])(x)], [x.spec])
        graph(x)
        events = []
        sys.setprofile(lambda frame, event, argument: events.append(event))
        graph(x)
        sys.setprofile(None)
        return events.count("call")

    assert python_calls(6) == python_calls(2)


def test_threads_share_a_graph():
    graph = CompiledFunction(lambda x: [(x @ x).cumsum(0)], specs_of([leaf(np.eye(99), False)]))
    wrong = []

    def work(value):
        x = leaf(np.eye(99) * value, False)
        wrong.extend(graph(x)[0][-1, 0].item() != value**2 for _ in range(50))

    threads = [threading.Thread(target=work, args=(value,)) for value in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 200


def test_dead_buffers_give_their_room_to_later_ones():
    offsets, total = lay_out(["ab", "bc", "cd"], {"a": 128, "b": 1, "c": 100, "d": 64})
    assert (offsets, total) == ({"a": 0, "b": 128, "c": 0, "d": 128}, 192)


def test_the_verifier_finds_malformed_blocks():
    block = inference(lambda x: [x.exp().astype("int32")], normal(2)).forward.source
    first, second = block.operations
    broken = {
        "before it is defined": block.running([second, first]),
        "twice": block.running([first, first, second]),
        "does not define": block.running([first]),
        "where it needs": block.running([first, second.but(op=first.op)]),
    }
    verify(Executable(Block([], [], [])).planned)
    for message, each in broken.items():
        with pytest.raises(MalformedGraphError, match=message):
            verify(each)


def test_gradients_of_any_order_wait_for_the_sizes_that_a_host_op_needs():
    def function(x):
        (slope,) = paddle.grad(paddle.linalg.det(x.T @ x).log(), x, create_graph=True)
        return [slope * x]

    check(function, normal(4, 3).astype("float64"), symbolic=[4, 3])

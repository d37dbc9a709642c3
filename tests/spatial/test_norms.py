"""Normalisation by groups, instances and neighbourhoods, and every norm's layer."""

import numpy as np
import pytest
from against_paddle_training import agrees, refuses

from oarlock import paddle
from oarlock.paddle import nn

F = nn.functional

test_functions = agrees("""
    F.group_norm(leaf(2, 6, 3, 2), 3, 0.01, leaf(6, low=0.5), leaf(6))
    F.group_norm(leaf(2, 5, 4), 2, weight=leaf(4), bias=leaf(4), data_format="NLC")
    F.group_norm(leaf(2, 6, 3), 2, leaf(6), leaf(6), 0.1)
    F.instance_norm(leaf(2, 3, 5), weight=leaf(3), bias=leaf(3), eps=0.001)
    F.instance_norm(floats(2, 3), weight=floats(3), bias=floats(3))
    F.local_response_norm(leaf(2, 5, 3, 2), 4, 0.5, 0.6, 2)
    F.local_response_norm(leaf(2, 3, 5), 3, 0.5, data_format="NLC")
""")

test_layers = agrees(
    """
    tried(nn.GroupNorm(2, 4, eps=0.1), leaf(2, 4, 3, 2))
    tried(nn.GroupNorm(2, 4, affine=False, data_format="NHWC"), floats(2, 3, 2, 4))
    nn.GroupNorm(1, 2, bias_attr=paddle.ParamAttr(learning_rate=0.0)).bias.stop_gradient
    tried(nn.InstanceNorm1D(3), leaf(2, 3, 5))
    tried(nn.InstanceNorm2D(3, weight_attr=False, bias_attr=False), leaf(2, 3, 2, 3))
    tried(nn.InstanceNorm3D(2), leaf(2, 2, 2, 2, 2))
    tried(nn.BatchNorm3D(3, data_format="NDHWC"), leaf(2, 2, 2, 2, 3))
    tried(nn.BatchNorm(3, "relu", momentum=0.5), leaf(4, 3, 2))
    tried(nn.BatchNorm(3, is_test=True), leaf(4, 3))
    tried(nn.BatchNorm(3, is_test=True, trainable_statistics=True), floats(4, 3))[::2]
    tried(nn.BatchNorm(3, use_global_stats=True, data_layout="NHWC"), leaf(2, 2, 2, 3))
    tried(nn.LocalResponseNorm(3, 0.5, data_format="NHWC"), leaf(1, 2, 2, 5))
    tried(nn.SpectralNorm([2, 3, 4], 1, $steps), floats(2, 3, 4))
    """,
    steps=[0, 3],
)

test_parameters = agrees(
    "[(k, p.name, p.trainable) for k, p in fresh(lambda: nn.$layer).state_dict().items()]",
    layer=[
        "GroupNorm(1, 2)",
        "InstanceNorm2D(2)",
        "BatchNorm(2, moving_mean_name='average')",
        "SyncBatchNorm(2, weight_attr=False, bias_attr=False)",
        "SpectralNorm([2, 3])",
    ],
)

test_refusals = refuses("""
    F.group_norm(floats(2, 4, 1), 3)
    F.group_norm(floats(2, 4, 1), 2, weight=floats(3))
    F.group_norm(floats(2, 4, 1), 2, floats(4), weight=floats(4))
    F.local_response_norm(floats(2, 4), 3)
    nn.InstanceNorm2D(2, weight_attr=False)
    nn.InstanceNorm3D(2)(floats(1, 2, 3))
    nn.SpectralNorm([2, 0])
""")


def standardised(values, axes):
    values = values.astype(np.float64)
    return (values - values.mean(axes, keepdims=True)) / np.sqrt(
        values.var(axes, keepdims=True) + 1e-5
    )


@pytest.mark.parametrize(
    ("layer", "axes"),
    [
        (lambda: nn.GroupNorm(1, 2), (1, 2, 3)),
        (lambda: nn.GroupNorm(1, 32, data_format="NHWC"), (1, 2, 3)),
        (lambda: nn.InstanceNorm2D(2), (2, 3)),
        (lambda: nn.InstanceNorm2D(32, data_format="NHWC"), (1, 2)),
        (lambda: nn.LayerNorm([32, 32]), (2, 3)),
        (lambda: nn.BatchNorm2D(2), (0, 2, 3)),
        (lambda: nn.SyncBatchNorm(2), (0, 2, 3)),
    ],
)
def test_a_small_spread_around_a_large_mean_keeps_its_digits(layer, axes):
    spread = np.random.default_rng(0).integers(0, 4, (2, 2, 32, 32)).astype("float32")
    weights = paddle.to_tensor(np.cos(spread * 5 + np.arange(32)).astype("float32"))
    far, near = (paddle.to_tensor(spread + mean, stop_gradient=False) for mean in (3e6, 0))

    results = [layer()(x) for x in (far, near)]
    paddle.autograd.backward(results, [weights, weights])

    np.testing.assert_allclose(results[0].numpy(), standardised(spread, axes), atol=1e-5)
    np.testing.assert_allclose(far.grad.numpy(), near.grad.numpy(), atol=1e-5)


def test_group_norm_without_a_weight_has_the_same_gradient_in_both_layouts():
    values, seed = map(paddle.to_tensor, np.random.default_rng(0).normal(size=(2, 2, 4, 3)))
    values.stop_gradient = False

    last = F.group_norm(values.transpose([0, 2, 1]), 2, data_format="NLC").transpose([0, 2, 1])

    got, wanted = (paddle.grad(y, values, seed)[0] for y in (last, F.group_norm(values, 2)))
    np.testing.assert_allclose(got.numpy(), wanted.numpy())


def test_rms_norm_follows_its_formula():
    x, weight = np.random.default_rng(0).normal(size=(2, 3, 4)), np.arange(12.0).reshape(3, 4)

    got = F.rms_norm(paddle.to_tensor(x), [3, 4], paddle.to_tensor(weight), 0.1)

    wanted = x / np.sqrt(np.square(x).mean((1, 2), keepdims=True) + 0.1) * weight
    np.testing.assert_allclose(got.numpy(), wanted)


def test_spectral_norm_has_the_gradient_of_a_division_by_the_largest_singular_value():
    values, seed = np.random.default_rng(0).normal(size=(2, 3, 4))
    weight = paddle.to_tensor(values, stop_gradient=False)

    nn.SpectralNorm([3, 4], power_iters=200, dtype="float64")(weight).backward(
        paddle.to_tensor(seed)
    )

    u, (sigma, *_), v = np.linalg.svd(values)
    wanted = (seed - np.outer(u[:, 0], v[0]) * (seed * values).sum() / sigma) / sigma
    np.testing.assert_allclose(weight.grad.numpy(), wanted, atol=1e-9)


def test_conversion_to_sync_batch_norm_keeps_the_state_and_the_results():
    model = nn.Sequential(nn.Sequential(nn.BatchNorm1D(2, bias_attr=False)), nn.ReLU())
    x, before = paddle.to_tensor([[1.0, 5.0], [3.0, 2.0]]), model[0][0]
    before.weight.set_value(np.array([2, 3], "float32"))
    wanted = model(x)

    after = nn.SyncBatchNorm.convert_sync_batchnorm(model)[0][0]

    assert type(after) is nn.SyncBatchNorm
    assert after.weight is before.weight and after._mean is before._mean
    assert model(x).tolist() == wanted.tolist()


def test_an_unknown_activation_is_refused_by_name():
    with pytest.raises(ValueError, match="`act` must name an activation function, but got 'rel'"):
        nn.BatchNorm(2, act="rel")


@pytest.mark.parametrize(
    "norm",
    [
        lambda x: F.layer_norm(x, 4, epsilon=1e-30),
        lambda x: F.rms_norm(x, 4, eps=1e-30),
        lambda x: F.group_norm(x, 1, 1e-30),
    ],
)
def test_float64_values_whose_squares_overflow_are_normalised_like_small_ones(norm):
    row, scales = np.array([1.5, -1.25, 0.5, 1.75]), np.array([[1], [2.0**600], [2.0**1023]])
    x = paddle.to_tensor(row * scales, stop_gradient=False)

    y = norm(x)
    (y * paddle.to_tensor(row[::-1] * 2.0**100)).sum().backward()

    for each in y.numpy(), x.grad.numpy() * scales:
        np.testing.assert_allclose(each, each[[0, 0, 0]], rtol=1e-12)


@pytest.mark.parametrize(
    "norm",
    [
        lambda x: F.layer_norm(x, 4, epsilon=1e-30),
        lambda x: F.group_norm(x, 1, 1e-30),
        lambda x: nn.BatchNorm1D(2, epsilon=1e-30)(x[None])[0],
    ],
)
def test_float32_values_may_lie_further_from_their_mean_than_the_largest_float(norm):
    row = np.array([3.0, -3.0, -3.0, -2.0])
    x = paddle.to_tensor([row, row * 1e38], "float32", stop_gradient=False)

    y = norm(x)
    (y * paddle.to_tensor([1e9, 0, 3e9, 2e9])).sum().backward()

    np.testing.assert_allclose(y.numpy(), [(row - row.mean()) / row.std()] * 2, rtol=1e-5)
    np.testing.assert_allclose(x.grad[1].numpy() * 1e38, x.grad[0].numpy(), rtol=1e-4)

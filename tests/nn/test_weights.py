"""Initializers, reparametrised weights, and parameters as one vector."""

import numpy as np
import pytest
from against_paddle_training import agrees, refuses

from oarlock import paddle
from oarlock.paddle import nn

test_fixed_initializers = agrees("""
    paddle.create_parameter([4, 3, 2, 3], "float32", attr=nn.initializer.Dirac(2))
    paddle.create_parameter([2, 1, 3, 3], "float32", attr=nn.initializer.Bilinear())
    paddle.create_parameter([1, 2, 4, 4], "float32", attr=nn.initializer.Bilinear())
    x = floats(2, 3); nn.init.eye_(x), x
    x = floats(2, 3); nn.init.ones_(x), x
    x = floats(2, 3); nn.init.zeros_(x), x
    x = floats(2, 3, 3); nn.init.dirac_(x), x
    nn.init._calculate_fan_in_and_fan_out(floats(2, 3, 4))
    constant = nn.initializer.Constant
        nn.initializer.set_global_initializer(constant(2), constant(3))
        layers = nn.GRUCell(1, 1), nn.Linear(1, 1, constant(4))
        nn.initializer.set_global_initializer(None); [each.state_dict() for each in layers]
""")

test_weight_norm = agrees(
    """
    layer = fresh(lambda: nn.utils.weight_norm(fixed(nn.Linear(3, 2)), dim=$dim))
        names = [each.name for each in layer.parameters()]; x = leaf(2, 3)
        names, layer(x), layer.weight_g * 1, nn.utils.remove_weight_norm(layer).state_dict()
    tried(nn.utils.weight_norm(nn.Conv2D(2, 3, 1), dim=$dim), leaf(1, 2, 2, 2))
    """,
    dim=[0, 1, None],
    tolerance=1e-5,
)

test_spectral_norm = agrees(
    """
    layer = nn.utils.spectral_norm(nn.$layer, n_power_iterations=2)
        layer.weight_u.set_value(floats(*layer.weight_u.shape)); x = leaf(1, 2, 2, 2)
        tried(layer, x), layer.eval()(x).detach()
    """,
    layer=["Linear(2, 3)", "Conv2D(2, 3, 1)"],
    tolerance=1e-5,
)

test_vectors_and_layer_methods = agrees("""
    nn.utils.parameters_to_vector(net().parameters())
    model = net(); nn.utils.vector_to_parameters(floats(27), model.parameters()); model.state_dict()
    model = net(); model[0].register_buffer("b", T([1]), False); model.to_static_state_dict()
    x = fresh(lambda: nn.Layer().create_tensor(dtype="int32")); x.name, x.persistable, x.dtype
    model = net(); model._modules = {"only": model[1]}; list(model._modules), model._get_name()
    nn.Module is nn.Layer, nn.ModuleList is nn.LayerList, nn.ModuleDict is nn.LayerDict
    nn.Layer()._helper.get_default_dtype()
""")

test_refusals = refuses("""
    paddle.create_parameter([3], "float32", attr=nn.initializer.Orthogonal())
    paddle.create_parameter([3, 1, 1], "float32", attr=nn.initializer.Dirac(2))
    paddle.create_parameter([1, 1, 2, 3], "float32", attr=nn.initializer.Bilinear())
    nn.utils.weight_norm(nn.utils.weight_norm(nn.Linear(2, 2)))
    nn.utils.weight_norm(nn.Linear(2, 2), "absent")
    nn.utils.weight_norm(nn.Linear(2, 2), dim=2)
    nn.utils.remove_weight_norm(nn.Linear(2, 2))
    nn.utils.spectral_norm(nn.Linear(2, 2), n_power_iterations=0)
    nn.utils.vector_to_parameters(floats(3), net().parameters())
    nn.Linear(2, 2).weight.initialize()
    nn.Layer().backward()
    nn.Layer().get_extra_state()
""")


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (2, 3, 2)])
def test_orthogonal_weights_keep_lengths_up_to_their_gain(shape):
    weight = paddle.zeros(shape)
    nn.init.orthogonal_(weight, 2)
    singular_values = np.linalg.svd(weight.numpy().reshape(shape[0], -1), compute_uv=False)
    np.testing.assert_allclose(singular_values, 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "arguments", "mean", "std"),
    [
        ("kaiming_uniform_", (1,), 0, 100**-0.5),
        ("kaiming_normal_", (0, "fan_out"), 0, 150**-0.5),
        ("xavier_uniform_", (2,), 0, 2 * 200**-0.5),
        ("xavier_normal_", (1, 1, 7), 0, 0.5),
        ("uniform_", (1, 2), 1.5, 12**-0.5),
        ("normal_", (1, 2), 1, 2),
        ("trunc_normal_", (0, 1, 0, 9), (2 / np.pi) ** 0.5, (1 - 2 / np.pi) ** 0.5),
    ],
)
def test_init_draws_into_a_view_of_a_parameter(name, arguments, mean, std):
    paddle.seed(0)
    parameter = nn.Parameter(paddle.zeros([2, 100, 300]))
    getattr(nn.init, name)(parameter[1], *arguments)
    untouched, drawn = parameter.numpy()
    assert not untouched.any()
    assert (drawn.mean(), drawn.std()) == pytest.approx((mean, std), abs=0.03 * std)


def test_a_global_initializer_must_be_one():
    with pytest.raises(TypeError, match="`weight_init` must be an Initializer"):
        nn.initializer.set_global_initializer(1.0)


def test_lazy_parameters_wait_for_initialize():
    with paddle.LazyGuard():
        layer = nn.Linear(2, 2, nn.initializer.Constant(3))
    assert not layer.weight.numpy().any()
    layer.weight.initialize()
    assert layer.weight.tolist() == [[3, 3], [3, 3]]
    assert nn.Linear(2, 2).weight.numpy().all()


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_narrowing_a_model_spares_integers_and_excluded_layers(name):
    model = nn.Sequential(nn.Linear(2, 2), nn.LayerNorm(2))
    model.register_buffer("ids", paddle.arange(2))
    getattr(model, name)(nn.LayerNorm)
    found = model[0].weight.dtype, model[1].weight.dtype, model.ids.dtype
    assert found == (getattr(paddle, name), paddle.float32, paddle.int64)


def test_astype_converts_floating_buffers_alone():
    layer = nn.Layer()
    layer.table, layer.ids = paddle.ones([2]), paddle.arange(2)
    layer.astype("float64")
    assert (layer.table.dtype, layer.ids.dtype) == (paddle.float64, paddle.int64)


@pytest.mark.parametrize("method", ["sharded_state_dict", "full"])
def test_distributed_checkpoints_say_that_they_are_missing(method):
    with pytest.raises(NotImplementedError, match=method):
        getattr(nn.Layer(), method)()

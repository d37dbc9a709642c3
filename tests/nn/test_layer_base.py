"""`Layer` and the containers behave as real Paddle's do."""

import copy
import gc
import pickle
import weakref

import pytest
from against_paddle_training import agrees, refuses

from oarlock import paddle
from oarlock.paddle import nn

test_members = agrees("""
    m = net(); m.scale = floats(2); m.register_buffer("count", ints(1)); m[0].note = "text"
        list(m.state_dict()), list(m.named_buffers()), m.buffers(False), m.get_buffer("count")
    m = net(); m.register_buffer("a", floats(1), persistent=False); m.a = floats(2)
        list(m.state_dict()), m.a
    m = net(); m[0].bias = None; del m[1].weight
        list(m.state_dict()), m[0].bias, hasattr(m[1], "weight")
    m = net(); m[0].bias = m[1].bias; m.again = m[1]
        pairs = [*m.named_parameters("p"), *m.named_parameters(remove_duplicate=False)]
        [key for key, _ in [*pairs, *m.named_children(), *m.named_modules()]], list(m.state_dict())
    m = net(); m.x = floats(1); m.x = m.create_parameter([2], is_bias=True); m.state_dict()
    m = net(); m.register_parameter("p", nn.Parameter(floats(2), False))
        m.parameters(recurse=False)
    m = net(); m.add_module("a", nn.ReLU()); m.add_sublayer("b", None); len(list(m.modules()))
    m = nn.Sequential(net()); m.set_sublayer("0.1", nn.ReLU(), True); m.get_sublayer("0.1")
    nn.Sequential(net()).get_parameter("0.1.bias")
    m = net(); m._sub_layers["2"] = nn.Tanh(); m._sub_layers.pop("0"); m, hasattr(m, "0")
    m = net(); m[0]._parameters = {"gain": m[1].bias}; list(m.state_dict()), hasattr(m[0], "bias")
    m = net(); order = []; m.apply(lambda layer: order.append(layer.full_name())); order
    m = net().eval(); m[0].train(); [each.training for each in m.sublayers(True)]
    m = net(); m.extra_repr = lambda: "one\\ntwo"; repr(m)
    p = nn.Parameter(); p, p.trainable, p.persistable, p.optimize_attr, p.need_clip
    p = fresh(lambda: paddle.create_parameter([2], "float64", is_bias=True)); p, p.name, str(p)
""")

test_gradients_and_dtypes = agrees(
    """
    m = net(); m.register_buffer("ids", ints(2)); m(floats(2, 3)).sum().backward(); m.$change
        grads = [p.grad for p in m.parameters() if p.grad is not None]
        m.state_dict(), [(g.dtype, g.detach().astype("float32")) for g in grads]
    """,
    change=[
        "clear_gradients()",
        "clear_gradients(False)",
        "zero_grad()",
        "zero_grad(False)",
        "requires_grad_(False)",
        "to('cpu', 'float64')",
        "cpu()",
        "type('float64')",
        "double().float()",
        "double().float(nn.Linear)",
        "half()",
    ],
)

test_state_dicts = agrees("""
    net().state_dict(None, True, "a.", keep_vars=False), net().state_dict(None, False)
    net().state_dict(prefix="a."), net().state_dict({}, "b.", True)
    m = net(); m.register_state_dict_hook(lambda state: {"n": len(state)}); m.state_dict()
    m = net(); m.set_state_dict({"0.bias": floats(4), "1.bias": floats(3), "x": 1}), m.state_dict()
    m = net(); m.set_dict({"linear_1.b_0": np.ones(2, "float32")}, False), m.state_dict()
    m = net(); m.load_state_dict({"0.bias": floats(4)}, strict=False).missing_keys
    m = net(); m.load_state_dict({k: v * 2 for k, v in m.state_dict().items()}), m.state_dict()
""")

test_hooks = agrees("""
    m = net(); m.register_forward_pre_hook(lambda _, x: x[0] * 2); m(leaf(2, 3))
    m = net(); m.register_forward_post_hook(lambda _, x, y: y + x[0].sum()); m(leaf(2, 3))
    m = net(); m.register_forward_hook(lambda _, x, y: y * 0).remove(); m(leaf(2, 3))
    m = net(); m.register_forward_hook(lambda _, x, y: y + 1)
        m.register_forward_hook(lambda _, x, y: y * 3, prepend=True)
        m(leaf(2, 3))
    m = net(); m.register_forward_pre_hook(lambda _, x, k: ((-k["input"],), {}), with_kwargs=True)
        m.register_forward_post_hook(lambda _, x, k, y: (y, len(k)), with_kwargs=True)
        m(input=leaf(2, 3))
""")

test_containers = agrees("""
    m = nn.Sequential(("a", nn.ReLU()), ("b", nn.Tanh())); m, m["a"], m[-1], m[1:], len(m)
    from collections import OrderedDict; nn.Sequential(OrderedDict(a=nn.ReLU()))
    m = net().append(nn.ReLU()).insert(1, nn.Tanh()).extend(nn.Sequential(nn.ELU())); m
    m = net(); m[0] = nn.ReLU(); m[2] = nn.Tanh(); del m[1]; m, nn.Sequential()(floats(2))
    m = nn.LayerList([nn.ReLU(), nn.Tanh()]); m.insert(1, nn.ELU()); m[-1] = nn.Mish(); m, m[:2]
    m = nn.LayerList(net()); m += [nn.ReLU()]; del m[0]; m.pop(0), m + m, m[-1]
    m = nn.LayerDict({"a": nn.ReLU()}); m.update([("b", net())]); m["c"] = nn.Tanh(); del m["a"]
        m.pop("c"), "b" in m, list(m), list(m.keys()), list(m.values()), m.state_dict()
    m = nn.LayerDict(nn.LayerDict({"a": nn.ReLU()})); seen = m["a"]; m.clear(); seen, len(m)
    m = nn.ParameterList(net().parameters()); m.append(m[0]); m[1] = m[3]; list(m), m.state_dict()
    m = nn.ParameterDict({"a": net()[0].bias}); m["b"] = net()[1].bias; m["a"], m.state_dict()
""")

test_misuse = refuses("""
    nn.Layer()(1)
    net().nothing
    net()[0].weight = floats(3, 4)
    m = net(); m.head = nn.ReLU(); m.head = 3
    type("Early", (nn.Layer,), {"__init__": lambda self: setattr(self, "a", nn.ReLU())})()
    net().add_parameter("a.b", None)
    net().add_parameter(1, None)
    net().add_parameter("a", floats(2))
    net().add_sublayer("a", 3)
    net().register_buffer("training", floats(2))
    net().register_buffer("a", [1])
    net().get_sublayer("0.weight")
    net().get_parameter("0.gain")
    net().get_buffer("0.weight")
    net().set_sublayer("", nn.ReLU())
    net().set_sublayer("head", nn.ReLU(), strict=True)
    net().train("yes")
    net().to("gpu")
    net().cuda()
    net().astype("real")
    net().float(3)
    net()[0].weight.trainable = 1
    net().set_state_dict({"0.bias": floats(4, dtype="float64")})
    net().load_state_dict({})
    net()[2]
    net().insert(5, nn.ReLU())
    nn.Sequential([nn.ReLU()])
    nn.LayerList([nn.ReLU()]).insert(5, nn.ReLU())
    nn.LayerDict()["a"]
    nn.LayerDict(3)
    nn.LayerDict([("a", nn.ReLU(), 1)])
    paddle.ParamAttr(name="")
    paddle.create_parameter(3, "float32")
    paddle.create_parameter([3], "int32")
    fresh(lambda: [nn.Linear(1, 1, "twice") for _ in range(2)])
""")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_has_its_own_parameters_and_tables(duplicate):
    model, x = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1D(3)).eval(), paddle.ones([1, 2])
    before = model(x).tolist()

    twin = duplicate(model)
    assert twin(x).tolist() == before
    twin[0].bias.set_value(paddle.ones([3]))
    twin.head = nn.Tanh()

    assert twin(x).tolist() != before == model(x).tolist()
    assert twin.head is twin[-1]
    assert [p.trainable for p in twin.parameters()] == [True] * 4 + [False] * 2


def test_a_copied_handle_removes_only_the_copys_hook():
    layer = nn.Identity()
    layer.handle = layer.register_forward_post_hook(lambda *_: "hooked")
    twin = copy.deepcopy(layer)

    with twin.handle:
        assert twin("plain") == "hooked"

    assert (layer("plain"), twin("plain")) == ("hooked", "plain")


def test_only_always_call_hooks_run_after_an_error():
    layer, calls = nn.Linear(2, 2), []
    layer.register_forward_post_hook(lambda *_: calls.append("usual"))
    layer.register_forward_post_hook(lambda *_: calls.append("always"), always_call=True)

    with pytest.raises(ValueError, match="paddle.nn.Linear: the contracted sizes"):
        layer(paddle.ones([3, 3]))

    assert calls == ["always"]


def test_a_dropped_model_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        weight = weakref.ref(nn.Sequential(nn.Linear(2, 2))[0].weight)
        assert weight() is None
    finally:
        gc.enable()


def test_astype_converts_buffers_too():
    layer = nn.Linear(2, 2)
    layer.register_buffer("scale", paddle.ones([2]))

    assert {each.dtype for each in layer.astype("float64").state_dict().values()} == {
        paddle.float64
    }


def test_errors_name_the_layer_api():
    with pytest.raises(NotImplementedError, match="paddle.nn.Layer: `assign`"):
        nn.Linear(1, 1).load_state_dict({}, assign=True)

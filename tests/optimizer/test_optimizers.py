"""Optimizers and clipping give real Paddle's parameters and checkpoints."""

import copy

import numpy as np
import pytest
from against_paddle_training import agrees, refuses
from training_snippets import Training

from oarlock import paddle
from oarlock.core.mode import mode
from oarlock.paddle import optimizer as opt

WITH_MASTERS = ["SGD", "Momentum", "Adam", "AdamW"]
ALL = [*WITH_MASTERS, "Adagrad", "Adadelta", "RMSProp", "Adamax", "NAdam", "RAdam", "ASGD"]
training = Training(paddle)

test_shared_settings = agrees(
    """
    m = net(); trained(m, opt.$kind(0.05, parameters=m.parameters(), weight_decay=0.3))
    m = net(); o = opt.$kind(0.05, parameters=m.parameters()); o.set_lr(0.01)
        trained(m, o), o.get_lr()
    slow, frozen = paddle.ParamAttr(learning_rate=0.1), paddle.ParamAttr(trainable=False)
        m = net(weight_attr=slow, bias_attr=frozen)
        trained(m, opt.$kind(0.05, parameters=m.parameters()))
    m = net(); first = {"params": m[0].parameters(), "learning_rate": 0.5, "weight_decay": 0.2}
        trained(m, opt.$kind(0.05, parameters=[first, {"params": m[1].bias}]))
    own = paddle.ParamAttr(learning_rate=0.1, regularizer=paddle.regularizer.L1Decay(1.0))
        m = net(weight_attr=own)
        trained(m, opt.$kind(0.05, parameters=[{"params": m.parameters()}], weight_decay=0.1))
    m = net(); s = opt.lr.StepDecay(0.05, 1, 0.5); s.step()
        trained(m, opt.$kind(s, parameters=m.parameters()))
    """,
    kind=ALL,
)

test_own_settings = agrees(
    "m = net(); p = m.parameters(); trained(m, opt.$optimizer)",
    optimizer=[
        "SGD(0.05, p, paddle.regularizer.L1Decay(0.2))",
        "SGD(0.05, p, grad_clip=nn.ClipGradByValue(0.1))",
        "SGD(0.05, p, grad_clip=nn.ClipGradByValue(0.3, -0.1))",
        "SGD(0.05, p, 0.1, nn.ClipGradByNorm(0.7))",
        "SGD(0.05, p, 0.1, nn.ClipGradByGlobalNorm(0.7))",
        "SGD(0.05, p, grad_clip=nn.ClipGradByGlobalNorm(1000))",
        "Momentum(0.05, 0.5, p, True, name='named')",
        "Momentum(0.05, 0.5, [{'params': p, 'momentum': 0.2, 'use_nesterov': True}])",
        "Adam(0.05, 0.5, 0.8, 0.1, p)",
        "Adam(0.3, 0.5, 0.2, parameters=p, amsgrad=True)",
        "AdamW(0.3, 0.5, 0.2, parameters=p, weight_decay=0.5, amsgrad=True)",
        "AdamW(0.05, parameters=p, weight_decay=1.0, apply_decay_param_fun=lambda n: 'w' in n)",
        "Adam(0.05, parameters=p, lazy_mode=True)",
        "Adagrad(0.05, 0.1, p, initial_accumulator_value=0.5)",
        "Adadelta(0.5, 0.1, parameters=[{'params': p, 'rho': 0.5}])",
        "RMSProp(0.05, 0.5, 0.1, 0.7, True, p)",
        "Adamax(0.05, 0.5, 0.8, 0.1, p)",
        "NAdam(0.05, 0.5, 0.8, 0.1, 0.5, p)",
        "RAdam(0.05, 0.5, 0.9, 0.1, p), 9",
        "ASGD(0.05, 3, p), 7",
        "Rprop(0.1, (0.06, 0.13), p, (0.4, 1.1)), 9",
        "Lamb(0.05, parameters=p)",
        "Lamb(0.05, 0.5, 0.5, 0.8, 0.1, p, None, lambda w: w.ndim == 1)",
        "Lamb(0.05, parameters=[{'params': p, 'lamb_weight_decay': 0.0}], always_adapt=True)",
    ],
)

test_settings_of_a_parameter = agrees("""
    m = net(weight_attr=paddle.regularizer.L1Decay(0.5))
        trained(m, opt.Momentum(0.05, parameters=m.parameters(), weight_decay=0.1))
    m = net(weight_attr=paddle.ParamAttr(need_clip=False))
        trained(m, opt.SGD(0.05, m.parameters(), grad_clip=nn.ClipGradByGlobalNorm(0.5)))
    m = net(); m(floats(2, 3)).sum().backward()
        opt.SGD(0.1, m.parameters(), grad_clip=nn.ClipGradByGlobalNorm(0.5)).step()
        m[0].bias.grad.detach()
    m = net("float64"); trained(m, opt.SGD(0.5 / 8, m.parameters()))
    [str(each(0.5)) for each in (nn.ClipGradByValue, nn.ClipGradByNorm, nn.ClipGradByGlobalNorm)]
    str(paddle.regularizer.L2Decay(0.5))
""")

test_steps_and_clearing = agrees(
    """
    m = net(); o = opt.Momentum(0.1, parameters=m.parameters()); y = m(floats(2, 3)).sum()
        y.backward(); o.$first; o.step(); m.state_dict()
    """,
    first=[
        "step(); o.clear_grad()",
        "step(); o.clear_grad(False)",
        "step(); o.zero_grad()",
        "step(); o.clear_gradients()",
        "apply_gradients(o.backward(y))",
        "set_lr_scheduler(opt.lr.StepDecay(0.5, 2))",
        "minimize(y)",
        "minimize(y, parameters=m[0].parameters())",
    ],
)

test_clipping_in_place = agrees(
    """
    m = net(); m(floats(2, 3)).sum().backward(); p = m.parameters()
        nn.utils.$call, [each.grad.detach() for each in p]
    """,
    call=[
        *(f"clip_grad_norm_(p, 0.5, {order})" for order in (0, 1, 2, "np.inf")),
        "clip_grad_norm_(p[0], 1000)",
        "clip_grad_norm_([], 1)",
        "clip_grad_value_(p, 0.4)",
    ],
)

test_bad_arguments = refuses("""
    opt.SGD(0.1)
    opt.SGD(1, net().parameters())
    opt.SGD(None, net().parameters())
    opt.SGD(0.1, net()[0].weight)
    opt.SGD(0.1, net().parameters(), grad_clip=1.0)
    opt.SGD(0.1, [{"params": set(net().parameters())}])
    p = net().parameters(); opt.SGD(0.1, [{"params": p}, {"params": p}])
    opt.SGD(0.1, net().parameters()).set_lr("fast")
    opt.SGD(opt.lr.StepDecay(0.5, 2), net().parameters()).set_lr(0.1)
    opt.SGD(opt.lr.StepDecay(0.5, 2), net().parameters()).set_state_dict({})
    opt.SGD(0.1, net().parameters()).set_lr_scheduler(0.1)
    opt.SGD(0.1, [{"learning_rate": 0.1}])
    opt.Adagrad(0.1, None, net().parameters())
    opt.Adadelta(0.1, None, parameters=net().parameters())
    opt.RMSProp(0.1, momentum=-1.0, parameters=net().parameters())
    opt.NAdam(-0.1, parameters=net().parameters())
    opt.ASGD(0.1, 0, net().parameters())
    opt.Rprop(100.0, parameters=net().parameters())
    opt.Rprop(0.1, parameters=net().parameters(), etas=(1.5, 2))
    opt.Momentum(0.1, None, net().parameters())
    opt.Adam(beta1=1.0, parameters=net().parameters())
    opt.AdamW(epsilon=-1.0, parameters=net().parameters())
    opt.AdamW(weight_decay="some", parameters=net().parameters())
    m = net(); o = opt.Adam(parameters=m.parameters()); trained(m, o); o.set_state_dict({"a": T(1)})
    nn.ClipGradByValue(-1)
    nn.utils.clip_grad_norm_(net().parameters(), 1, 3)
    x = leaf(2); (x * np.inf).sum().backward(); nn.utils.clip_grad_norm_(x, 1, 2, True)
""")


def weights(model):
    return [each.tolist() for each in model.parameters()]


def started(kind, dtype="float32", steps=2, **settings):
    model = training.net(dtype)
    optimizer = getattr(opt, kind)(0.05, parameters=model.parameters(), **settings)
    training.trained(model, optimizer, steps)
    return model, optimizer


def continued(model, optimizer):
    for _ in range(2):
        model(paddle.ones([2, 3], model[0].weight.dtype)).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    return weights(model)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("kind", [*WITH_MASTERS, "Lamb", "ASGD", "Rprop"])
def test_a_resumed_run_gives_the_same_bits(kind, dtype, tmp_path):
    model, optimizer = started(kind, dtype, multi_precision=True)
    paddle.save([model.state_dict(), optimizer.state_dict()], tmp_path / "run")
    resumed = started(kind, dtype, steps=0, multi_precision=True)
    for part, state in zip(resumed, paddle.load(tmp_path / "run"), strict=True):
        part.set_state_dict(state)

    assert continued(*resumed) == continued(model, optimizer)


def test_betas_may_be_tensors():
    numbers = {"beta1": 0.5, "beta2": 0.75}
    tensors = {name: paddle.to_tensor(value) for name, value in numbers.items()}
    assert weights(started("Adam", **tensors)[0]) == weights(started("Adam", **numbers)[0])


def test_a_missing_method_is_told_from_a_typo():
    with pytest.raises(AttributeError, match="does not implement it yet"):
        started("SGD")[1].use_fusion_storage()


def test_a_copied_optimizer_keeps_its_moments():
    run = started("Adam")
    assert continued(*copy.deepcopy(run)) == continued(*run)


def test_a_checkpoint_that_does_not_fit_changes_nothing():
    run, untouched = started("Adam"), started("Adam")
    state = {key: value * 0 for key, value in run[1].state_dict().items()}
    state["linear_1.b_0_moment2_0"] = np.zeros(7, "float32")

    with pytest.raises(AssertionError, match=r"must have shape \[2\]"):
        run[1].set_state_dict(state)

    assert continued(*run) == continued(*untouched)


def one_step(optimizer, parameter, slope):
    (parameter * slope).sum().backward()
    optimizer.step()
    optimizer.clear_grad()
    return parameter.item()


def test_master_weights_collect_steps_too_small_for_float16():
    parameter = paddle.nn.Parameter(paddle.ones([1], "float16"))
    optimizer = opt.SGD(1e-4, [parameter], multi_precision=True)
    assert [one_step(optimizer, parameter, 1) for _ in range(100)][-1] == np.float16(0.99)


def test_lr_ratio_scales_the_step_and_the_decay():
    parameter = paddle.nn.Parameter(paddle.ones([1], "float64"))
    optimizer = opt.AdamW(0.2, parameters=[parameter], weight_decay=0.3, lr_ratio=lambda _: 0.5)
    assert one_step(optimizer, parameter, 7) == pytest.approx(1 - 0.1 * 0.3 - 0.1)


def test_rescale_grad_multiplies_the_gradient():
    parameter = paddle.nn.Parameter(paddle.ones([1], "float64"))
    optimizer = opt.Momentum(0.1, parameters=[parameter], rescale_grad=0.25)
    assert one_step(optimizer, parameter, 8) == pytest.approx(0.8)


def test_low_precision_moments_have_the_dtype_of_their_parameter():
    state = started("AdamW", "bfloat16", use_lowprecision_moment=True)[1].state_dict()
    assert state["linear_0.w_0_moment2_0"].dtype == paddle.bfloat16
    assert state["linear_0.w_0_beta2_pow_acc_0"].item() == pytest.approx(0.999**3)


def test_a_regularizer_of_ones_own_is_added_to_the_gradient():
    class Cubic(paddle.regularizer.WeightDecayRegularizer):
        def __call__(self, param, grad, block):
            return param**3

    parameter = paddle.nn.Parameter(paddle.full([1], 2, "float64"))
    optimizer = opt.SGD(0.1, [parameter], Cubic())
    assert optimizer.append_regularization_ops([(parameter, parameter)], Cubic())[0][1].item() == 10
    assert one_step(optimizer, parameter, 1) == pytest.approx(2 - 0.1 * (1 + 8))


def test_a_changing_rate_plans_nothing_new():
    model = training.net()
    schedule = opt.lr.ExponentialDecay(0.1, 0.9)
    optimizer = opt.AdamW(schedule, parameters=model.parameters(), lr_ratio=lambda _: 0.5)
    continued(model, optimizer)
    plans = set(mode().recording(False))

    schedule.step()
    continued(model, optimizer)

    assert set(mode().recording(False)) <= plans
    assert len(optimizer.get_opti_var_name_list()) == 16

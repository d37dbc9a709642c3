"""L-BFGS takes real Paddle's steps, and finds known minima."""

import pytest
from against_paddle import agrees

from oarlock import paddle

test_steps = agrees(
    """
    x = paddle.create_parameter([3], "float64"); x.set_value(np.array([-1.2, 1.0, 0.5]))
        o = paddle.optimizer.LBFGS($settings, parameters=[x])
        def closure():
            o.clear_grad()
            loss = $loss
            loss.backward()
            return loss
        losses = [o.step(closure).detach() for _ in range(2)]
        state = o.state_dict()["state"]
        losses, x.detach(), state["func_evals"], state["n_iter"], len(state["ro"])
    """,
    settings=[
        "0.5, 4, history_size=2",
        "1.0, 5, line_search_fn='strong_wolfe'",
        "0.001, 3, 30, line_search_fn='strong_wolfe'",
        "50.0, 3, 30, line_search_fn='strong_wolfe'",
    ],
    loss=[
        "(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()",
        "(x * x + 0.01).sqrt().sum() + (3 * x).sin().sum()",
    ],
    tolerance=1e-6,
)


def valley(**settings):
    """An optimizer for Rosenbrock's function, with x and y in two groups."""
    x, y, unused = (paddle.nn.Parameter(paddle.to_tensor(v, "float64")) for v in (-1.2, 1, 0))
    groups = [{"params": [x]}, {"params": [y, unused]}]
    optimizer = paddle.optimizer.LBFGS(line_search_fn="strong_wolfe", parameters=groups, **settings)

    def closure():
        optimizer.clear_grad()
        loss = 100 * (y - x * x) ** 2 + (1 - x) ** 2
        loss.backward()
        return loss

    return optimizer, closure, (x, y)


def test_all_groups_reach_the_minimum():
    optimizer, closure, point = valley(max_iter=100)
    with paddle.no_grad():
        optimizer.step(closure)
    assert [each.item() for each in point] == pytest.approx([1, 1], abs=1e-4)


def test_a_resumed_run_gives_the_same_bits(tmp_path):
    (running, closure, point), (resumed, its_closure, its_point) = (
        valley(max_iter=3) for _ in "ab"
    )
    running.step(closure)
    paddle.save(running.state_dict(), tmp_path / "state")
    resumed.set_state_dict(paddle.load(tmp_path / "state"))
    for own, other in zip(its_point, point, strict=True):
        own.set_value(other)

    running.step(closure), resumed.step(its_closure)

    assert [each.item() for each in its_point] == [each.item() for each in point]


def test_what_cannot_work_is_named():
    with pytest.warns(UserWarning, match="`weight_decay` and `grad_clip` have no effect"):
        optimizer, closure, _ = valley(weight_decay=0.1)
    with pytest.raises(NotImplementedError, match="step.closure."):
        optimizer.minimize(closure())
    with pytest.raises(AssertionError, match="`state`"):
        optimizer.set_state_dict({})
    optimizer.line_search_fn = "armijo"
    with pytest.raises(RuntimeError, match="armijo"):
        optimizer.step(closure)


@pytest.mark.parametrize(("loss_of", "bound"), [(lambda x: x, -1e6), (paddle.abs, 1e-6)])
def test_a_search_that_finds_no_flat_point_ends_at_its_best(loss_of, bound):
    x = paddle.nn.Parameter(paddle.to_tensor(0.3, "float64"))
    optimizer = paddle.optimizer.LBFGS(max_iter=1, line_search_fn="strong_wolfe", parameters=[x])

    def closure():
        optimizer.clear_grad()
        (loss := loss_of(x) * 1).backward()
        return loss

    optimizer.step(closure)

    assert loss_of(x).item() < bound
    assert optimizer.state["func_evals"] <= 27

"""Building and running programs, on whichever `paddle` is handed in."""

import contextlib

import numpy as np


@contextlib.contextmanager
def building(paddle):
    """Static mode, with new programs, names and scope. Gives the main and the startup program."""
    static = paddle.static
    paddle.enable_static()
    try:
        main, startup = static.Program(), static.Program()
        with (
            static.program_guard(main, startup),
            static.scope_guard(static.Scope()),
            paddle.utils.unique_name.guard(),
        ):
            yield main, startup
    finally:
        paddle.disable_static()


def live(paddle, name, shape, dtype="float32"):
    x = paddle.static.data(name, shape, dtype)
    x.stop_gradient = False
    return x


def fixed(paddle, *shape, seed=0):
    """A parameter's attribute that gives the same values on every framework."""
    values = np.random.default_rng(seed).normal(0, 0.5, shape).astype("float32")
    return paddle.ParamAttr(initializer=paddle.nn.initializer.Assign(values))


def batch(size, seed):
    x = np.random.default_rng(seed).normal(size=(size, 4)).astype("float32")
    return {"x": x, "label": x[:, :3].argmax(1, keepdims=True)}


def classifier(paddle):
    """Its loss. It has a batch norm, whose statistics are variables too."""
    x, label = paddle.static.data("x", [None, 4]), paddle.static.data("label", [None, 1], "int64")
    hidden = paddle.static.nn.fc(
        x, 6, weight_attr=fixed(paddle, 4, 6), activation="tanh", name="hidden"
    )
    layer = paddle.nn.Linear(6, 3, fixed(paddle, 6, 3, seed=1))
    return paddle.nn.functional.cross_entropy(layer(paddle.nn.BatchNorm1D(6)(hidden)), label)


def train(paddle, optimizer, steps=6, resume_from=None, save_to=None):
    """The classifier's losses. `optimizer` is source text, which may use `schedule`."""
    with building(paddle) as (main, startup):
        loss, schedule = classifier(paddle), paddle.optimizer.lr.StepDecay(0.2, 2, 0.5)
        names = {name: getattr(paddle.optimizer, name) for name in paddle.optimizer.__all__}
        eval(optimizer, names | {"paddle": paddle, "schedule": schedule}).minimize(loss)
        executor, losses = paddle.static.Executor(paddle.CPUPlace()), []
        executor.run(startup)
        if resume_from:
            paddle.static.load(main, resume_from)
        for step in range(steps):
            losses += executor.run(main, batch(8 + step % 2, step), [loss])
            schedule.step()
        if save_to:
            paddle.static.save(main, save_to)
    return np.array(losses)


def printed(paddle, source):
    """The text and the ops' names of the program that `source` builds from `x` and `image`."""
    with building(paddle) as (main, _):
        x = live(paddle, "x", [None, 3])
        names = {"paddle": paddle, "F": paddle.nn.functional, "x": x, "nn": paddle.static.nn}
        if "image" in source:
            names["image"] = live(paddle, "image", [2, 3, 4, 4])
        eval(source, names)
        return str(main), [op.name() for op in main.global_block().ops]

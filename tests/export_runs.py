"""Runs saved models. Each function takes `paddle`, which is Oarlock's or the real one."""

import os

import numpy as np

_LOADED = []
"""Paddle finds a layer's compiled program by an `id`, which a later layer must not get again."""


def _loaded(paddle, prefix):
    _LOADED.append(paddle.jit.load(prefix))
    return _LOADED[-1]


def _listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def by_layer(paddle, prefix, feeds, method="forward"):
    layer = _loaded(paddle, prefix)
    with paddle.no_grad():
        given = [getattr(layer, method)(*map(paddle.to_tensor, feed)) for feed in feeds]
    return [[y.numpy() for y in _listed(each)] for each in given]


def by_predictor(paddle, prefix, feeds):
    config = paddle.inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
    config.disable_glog_info()
    predictor, results = paddle.inference.create_predictor(config), []
    for feed in feeds:
        for name, array in zip(predictor.get_input_names(), feed, strict=True):
            predictor.get_input_handle(name).copy_from_cpu(np.array(array, order="C"))
        predictor.run()
        names = predictor.get_output_names()
        results.append([predictor.get_output_handle(name).copy_to_cpu() for name in names])
    return results


def by_executor(paddle, prefix, feeds):
    paddle.enable_static()
    try:
        with paddle.static.scope_guard(paddle.static.Scope()):
            executor = paddle.static.Executor()
            program, names, targets = paddle.static.load_inference_model(prefix, executor)
            return [
                executor.run(program, feed=dict(zip(names, feed, strict=True)), fetch_list=targets)
                for feed in feeds
            ]
    finally:
        paddle.disable_static()


def fine_tuned(paddle, prefix, feed):
    """The losses of three steps of training."""
    layer, losses = _loaded(paddle, prefix), []
    layer.train()
    optimizer = paddle.optimizer.SGD(0.05, parameters=layer.parameters())
    for _ in range(3):
        loss = sum(y.square().mean() for y in _listed(layer(*map(paddle.to_tensor, feed))))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return losses


def tried(paddle, run, *arguments):
    """What `run` gives, or the text of its error, which Paddle's classes do not all pickle with."""
    try:
        return run(paddle, *arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def op_names_in(paddle, path):
    """Those of a program that `paddle.save` wrote."""
    paddle.enable_static()
    try:
        program = paddle.load(os.fspath(path))
        return [op.name() for op in program.global_block().ops]
    finally:
        paddle.disable_static()


def function_of(paddle, source):
    """An expression of `x`, a float image, and `n`, an integer."""
    names = {"paddle": paddle, "F": paddle.nn.functional, "V": paddle.vision.ops}
    return eval(f"lambda x, n: [{source}]", names | {"T": paddle.to_tensor})


def by_eager_calls(paddle, source, feeds):
    function = function_of(paddle, source)
    return [[y.numpy() for y in function(*map(paddle.to_tensor, feed))] for feed in feeds]

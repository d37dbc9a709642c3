"""One exported classifier as a predictor, a layer and a program."""

import copy
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import exported_layers
import numpy as np
import pytest
from against_paddle import real_paddle

from oarlock import paddle
from oarlock.paddle import inference, static

X = np.random.default_rng(0).standard_normal((6, 4), np.float32)
ONE = np.ones(1, "float32")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("exported") / "net")
    real_paddle.call(exported_layers.export_classifier, path)
    return path


@pytest.fixture(scope="module")
def on_paddle(prefix):
    return real_paddle.call(exported_layers.fine_tune, prefix, X)


@pytest.fixture
def config(prefix):
    return inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")


def assert_close(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6)


def predicted(predictor, x=X):
    for name, values in {"x": x, "gain": ONE}.items():
        predictor.get_input_handle(name).copy_from_cpu(values)
    assert predictor.run() is None
    return predictor.get_output_handle("fetch_name_0").copy_to_cpu()


def test_handles_that_were_taken_first_serve_every_run(config, on_paddle):
    predictor = inference.create_predictor(config)
    x, gain = map(predictor.get_input_handle, predictor.get_input_names())
    scores, weight = map(predictor.get_output_handle, predictor.get_output_names())
    assert (scores.shape(), scores.type(), scores.lod()) == ([0], inference.DataType.FLOAT32, [])
    gain.share_external_data(paddle.ones([1]))

    for rows in 6, 1, 0:
        given = X[:rows].copy()
        x.reshape(given.shape)
        x.copy_from_cpu(given)
        given[:] = 0
        predictor.run()
        weight.copy_to_cpu()[:] = 0
        predictor.try_shrink_memory()

        assert scores.shape() == [rows, 3]
        assert_close(scores.copy_to_cpu(), on_paddle["before"][:rows])


def test_tensors_go_by_position_unless_all_are_named(config, on_paddle):
    predictor = inference.create_predictor(config)
    x, gain = paddle.to_tensor(X), paddle.ones([1])

    predictor.run([x, gain])[1].zero_()
    x.name, gain.name = "x", "gain"

    assert_close(predictor.run([gain, x])[0].numpy(), on_paddle["before"])
    assert predictor.run([gain, x])[1].abs().sum() > 0


def test_predictors_of_a_pool_run_side_by_side(config, on_paddle):
    pool = inference.PredictorPool(config, 3)

    def serve(at):
        return [predicted(pool.retrieve(at), X[at : at + 2]) for _ in range(20)]

    with ThreadPoolExecutor(3) as threads:
        for at, results in enumerate(threads.map(serve, range(3))):
            assert_close(results, [on_paddle["before"][at : at + 2]] * 20)
    with pytest.raises(ValueError, match=r"`idx` must lie in \[0, 3\)"):
        pool.retrieve(3)


def test_each_way_of_naming_a_model_finds_it(prefix, config, on_paddle, tmp_path):
    program, parameters = (Path(prefix + suffix) for suffix in (".json", ".pdiparams"))
    for each in program, parameters:
        shutil.copy(each, tmp_path)
    (tmp_path / "config.json").write_text("{}")
    by_setters, in_memory = inference.Config(), inference.Config()
    by_setters.set_prog_file(program)
    by_setters.set_params_file(parameters)
    buffers = program.read_text(), parameters.read_bytes() + b"spare"
    in_memory.set_model_buffer(buffers[0], len(buffers[0]), buffers[1], len(buffers[1]) - 5)
    by_prefix, by_folder = inference.Config(str(tmp_path), "net"), inference.Config(str(tmp_path))

    for each in by_setters, in_memory, by_prefix, by_folder, inference.Config(config):
        assert_close(predicted(inference.create_predictor(each)), on_paddle["before"])
    assert (by_folder.model_dir(), in_memory.model_from_memory()) == (str(tmp_path), True)
    assert by_prefix.prog_file() in by_prefix.summary()
    assert by_prefix.params_file() == str(tmp_path / "net.pdiparams")


def test_switches_are_remembered_and_change_no_result(config, on_paddle):
    config.disable_gpu()
    config.disable_onednn()
    config.set_mkldnn_cache_capacity(10)
    config.set_cpu_math_library_num_threads(10)
    config.enable_new_ir()
    config.switch_ir_optim(False)
    config.disable_glog_info()
    config.pass_builder().set_passes(["a", "b"])
    config.pass_builder().append_pass("c")
    config.pass_builder().insert_pass(0, "d")
    config.pass_builder().delete_pass("a")
    for asking in (
        lambda: config.enable_use_gpu(100),
        config.enable_tensorrt_engine,
        lambda: config.enable_custom_device("npu"),
    ):
        with pytest.warns(UserWarning, match="so the model runs on the CPU"):
            asking()

    assert [config.mkldnn_enabled(), config.ir_optim(), config.use_gpu()] == [False] * 3
    assert [config.new_ir_enabled(), config.glog_info_disabled()] == [True] * 2
    assert config.cpu_math_library_num_threads() == 10
    assert config.pass_builder().all_passes() == ["d", "b", "c"]
    assert_close(predicted(inference.create_predictor(config)), on_paddle["before"])


def test_constants_are_paddles():
    assert exported_layers.constants_of(paddle) == real_paddle.call(exported_layers.constants_of)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("p.run()", RuntimeError, r"the inputs \['x', 'gain'\] have no values"),
        ("p.get_input_handle('y')", RuntimeError, r"an input, \['x', 'gain'\], but got 'y'"),
        ("p.get_output_handle('fetch_name_0').copy_to_cpu()", RuntimeError, "no values yet"),
        ("x.copy_from_cpu([1.0])", TypeError, "must be a NumPy array, but got list"),
        ("x.copy_from_cpu(np.array(['a']))", TypeError, "must have a tensor's dtype"),
        ("x.set_lod([[0, 2]])", NotImplementedError, "packed sequences"),
        ("p.run([paddle.ones([1, 4])])", ValueError, r"must hold the tensors \['x', 'gain'\]"),
        ("predicted(p, X.astype(float))", ValueError, r"'x' of .* must be float32\[-1, 4\]"),
        ("predicted(p, X[:, :3])", ValueError, r"net.json cannot run: its op 'matmul' failed"),
        ("p.register_output_hook(print)", NotImplementedError, "a hook"),
        ("config.enable_xpu()", NotImplementedError, "no XPU"),
        ("config.collect_shape_range_info('a')", NotImplementedError, "TensorRT"),
        ("config.set_model_buffer(b'', 1, b'', 0)", ValueError, "cannot have the size 1"),
        ("inference.Config(3)", TypeError, "named by paths, but got int"),
        ("inference.create_predictor('a')", TypeError, "must be a Config"),
        ("inference.create_predictor(inference.Config())", ValueError, "names none"),
        (
            "inference.create_predictor(inference.Config('a', 'b'))",
            RuntimeError,
            "a does not exist",
        ),
        ("paddle.jit.load(prefix + 's')", ValueError, "there is no model at"),
        ("paddle.jit.load(Path(prefix).parent)", ValueError, r"several models \(net, net.features"),
        ("paddle.jit.load(prefix, fast=True)", ValueError, "no option `fast`"),
        ("paddle.jit.load(prefix)(X)", IndexError, r"takes the inputs \['x', 'gain'\], but got 1"),
        ("paddle.jit.load(prefix)(X, 1.0)", TypeError, "'gain' must be a Tensor or an array"),
        ("paddle.jit.load(prefix).program('other')", ValueError, "has the methods"),
        ("paddle.jit.load(prefix).other", AttributeError, "no attribute 'other'"),
        ("static.load_inference_model(prefix, None, fast=True)", ValueError, "no option `fast`"),
        ("static.load_inference_model(None, None)", ValueError, "must be a file's bytes"),
    ],
)
def test_a_mistake_is_named(call, error, message, config, prefix):
    p = inference.create_predictor(config)
    names = {"p": p, "x": p.get_input_handle("x"), "config": config, "prefix": prefix}

    with pytest.raises(error, match=message):
        eval(call, globals() | names)


def test_fine_tuning_follows_paddles(prefix, on_paddle):
    got = exported_layers.fine_tune(paddle, prefix, X)

    assert list(got) == list(on_paddle)
    for key, wanted in on_paddle.items():
        np.testing.assert_allclose(got[key], wanted, rtol=1e-5, atol=1e-6, err_msg=key)


def test_a_layer_follows_its_weights_however_they_change(prefix, on_paddle):
    layer = paddle.jit.load(Path(prefix).parent, model_filename="net", params_filename="net")
    twin, zeros = copy.deepcopy(layer), {k: v * 0 for k, v in layer.state_dict().items()}
    layer(X, ONE)[1].zero_()
    assert_close(layer(X, ONE)[0].numpy(), on_paddle["before"])

    layer.set_state_dict(zeros)

    assert not layer(X, ONE)[0].numpy().any()
    assert_close(twin(X, ONE)[0].numpy(), on_paddle["before"])


def test_a_layer_joins_a_graph_or_a_program(prefix, on_paddle):
    layer = paddle.jit.load(prefix)
    doubled = paddle.jit.to_static(lambda x, gain: layer(x, gain)[0] * 2, full_graph=True)

    (scores,) = static.Executor().run(layer.program(), {"x": X, "gain": ONE}, ["fetch_name_0"])

    assert_close(scores, on_paddle["before"])
    assert_close(doubled(paddle.to_tensor(X), paddle.ones([1])).numpy(), scores * 2)
    assert [spec.shape for spec in layer._output_spec()] == [(-1, 3), (5, 3)]


@pytest.mark.parametrize("source", ["files", "bytes", "steps"])
def test_a_program_is_loaded_into_the_scope(source, prefix, on_paddle):
    executor = static.Executor()
    text, records = (static.load_from_file(prefix + end) for end in (".json", ".pdiparams"))

    with static.scope_guard(static.Scope()):
        if source == "steps":
            program, fed, fetched = (
                static.deserialize_program(text),
                ["x", "gain"],
                ["fetch_name_0"],
            )
            static.deserialize_persistables(program, records, executor)
        else:
            contents = {"model_filename": text, "params_filename": records}
            path, options = (prefix, {}) if source == "files" else (None, contents)
            program, fed, fetched = static.load_inference_model(path, executor, **options)
        feed = dict(zip(fed, (X, ONE), strict=True))
        before = executor.run(program, feed, fetched)[0]
        static.global_scope().find_var("linear_1.w_0").get_tensor().set(np.zeros((5, 3), "float32"))
        after = executor.run(program, feed, fetched)[0]

    assert_close(before, on_paddle["before"])
    assert not after.any()

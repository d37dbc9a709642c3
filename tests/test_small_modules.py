"""The small modules that scripts touch: devices, versions, utilities, modes and ranks."""

import os
import warnings

import pytest
from against_paddle import agrees, refuses

from oarlock import paddle
from oarlock.backends import registry


@pytest.fixture(autouse=True)
def without_plug_ins(monkeypatch):
    """The Paddle that answers these questions has none either."""
    monkeypatch.setattr(registry, "_entries", dict)


test_questions_get_paddles_answers = agrees("""
    d = paddle.device; d.get_all_device_type(), d.get_all_custom_device_type(), d.is_available()
    d = paddle.device; d.get_available_custom_device(), d.current_device(), d.is_bf16_supported()
    paddle.device.cuda.empty_cache(), paddle.device.is_current_stream_capturing()
    c = paddle.cuda; c.is_available(), c.device_count(), c.is_initialized(), c.manual_seed_all(1)
    d = paddle.device; d.manual_seed(3); state = d.get_rng_state(); x = paddle.rand([2])
        d.set_rng_state(state); y = paddle.rand([2]); d.manual_seed(3)
        x == y, x == paddle.rand([2])
    guard = paddle.device.device_guard("cpu")
        with guard: x = paddle.ones([1])
        x
    v = paddle.version; v.cudnn(), v.nccl(), v.xpu(), v.tensorrt(), v.hip, v.cuda_archs(), v.commit
    paddle.version.cuda == "False"
    f = paddle.framework; f.in_dynamic_mode(), f.in_pir_mode(), f.in_dynamic_or_pir_mode()
    f = paddle.framework; f.use_pir_api(), str(f._current_expected_place()), f.dygraph_only(abs)(-1)
    paddle.base.framework.in_dygraph_mode(), paddle.base.dygraph.enabled()
    str(paddle.framework.convert_np_dtype_to_dtype_(np.int8))
    [paddle.base.data_feeder.convert_dtype(x) for x in (paddle.bfloat16, np.int8, "float64")]
    c = paddle.framework.core; c.is_compiled_with_cuda(), c.is_compiled_with_custom_device("npu")
    c, x = paddle.base.core, T(1); isinstance(x, c.eager.Tensor), isinstance(x.place, c.Place)
    c = paddle.base.core; T(1).astype(c.VarDesc.VarType.FP64), T(1).dtype == c.DataType.INT64
    isinstance(paddle.nn.Linear(1, 1).bias, paddle.base.framework.EagerParamBase)
    d = paddle.distributed; d.get_rank(), d.get_world_size(), d.is_initialized()
    e = paddle.distributed.ParallelEnv(); e.local_rank, e.nranks, e.trainer_endpoints
""")

test_utilities_agree_with_paddle = agrees("""
    paddle.utils.flatten({"b": [1, (2, "34")], "a": 5}), paddle.utils.flatten(None)
    repr(paddle.utils.pack_sequence_as({"b": [0, (0,)], "a": 0}, [1, 2, 3]))
    repr(paddle.utils.map_structure(max, {"b": [1, (5,)], "a": 2}, [3, 0, 4]))
    import collections as c; nest = c.OrderedDict(b=c.namedtuple("P", "x y")(1, 2), a=3)
        repr(paddle.utils.map_structure(str, nest))
    paddle.utils.to_sequence(1), paddle.utils.is_sequence("ab"), paddle.utils.is_sequence({})
    paddle.utils.assert_same_structure([1, {"a": 2}], (3, [4]), check_types=False)
    paddle.utils.assert_same_structure([1, [2]], [3, None], skip_if=lambda x: x is None)
    paddle.utils.require_version("2.6"), paddle.utils.require_version("3.3.1", "3.3.1.0")
    paddle.utils.try_import("os.path").__name__
    u = paddle.utils.unique_name; old = u.switch(); names = [u.generate("k"), u.generate("k")]
        inner = u.switch(); names += [u.generate("k")]; u.switch(*inner); names += [u.generate("k")]
        u.switch(*old); names
""")

test_refusals_have_paddles_classes = refuses("""
    paddle.device.max_memory_allocated()
    paddle.device.cuda.get_device_name()
    paddle.device.cuda.synchronize()
    paddle.utils.pack_sequence_as([0, 0], [1])
    paddle.utils.pack_sequence_as([0], 1)
    paddle.utils.map_structure(max, [1, 2], [3])
    paddle.utils.assert_same_structure([1], (1,))
    paddle.utils.assert_same_structure({"a": 1}, {"b": 1})
    paddle.utils.assert_same_structure([1, [2]], [1, 2])
    paddle.utils.require_version("3.10")
    paddle.utils.require_version("2", "3.3")
    paddle.utils.require_version("2.x")
    paddle.utils.require_version(2)
    paddle.utils.try_import("no_such_module")
    paddle.utils.deprecated(level=3)(abs)
    paddle.utils.deprecated(level=2)(lambda: 0)()
""")


@pytest.mark.parametrize(("level", "since", "count"), [(0, "", 0), (1, "2.0", 1), (1, "9.0", 0)])
def test_deprecated_warns_from_its_release_on(level, since, count):
    @paddle.utils.deprecated("paddle.new", since, "it is slow", level)
    def old(x):
        """Adds one."""
        return x + 1

    with warnings.catch_warnings(record=True, action="always") as caught:
        assert old(1) == 2

    assert [each.filename for each in caught] == [__file__] * count
    assert "use `paddle.new`: it is slow\n\nAdds one." in old.__doc__


def test_run_check_and_show_report(capsys):
    with paddle.no_grad():
        paddle.utils.run_check()
    paddle.version.show()

    printed = capsys.readouterr().out
    assert "installed successfully!\nfull_version: 3.3.1\n" in printed
    assert "\ncuda: False\n" in printed


def test_sysconfig_paths_lie_in_the_package():
    for path in (paddle.sysconfig.get_include(), paddle.sysconfig.get_lib()):
        assert os.path.dirname(path) == os.path.dirname(paddle.__file__)


@pytest.mark.parametrize("make", [lambda: paddle.XPUPlace(0), lambda: paddle.CustomPlace("npu", 0)])
def test_places_of_absent_devices_are_refused(make):
    with pytest.raises(ValueError, match="must name an available device"):
        make()


def test_ranks_follow_the_launcher(monkeypatch):
    monkeypatch.setenv("PADDLE_TRAINER_ID", "2")
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "4")
    assert (paddle.distributed.get_rank(), paddle.distributed.get_world_size()) == (2, 4)

    monkeypatch.setenv("PADDLE_TRAINER_ID", "two")
    with pytest.raises(ValueError, match="PADDLE_TRAINER_ID must be a whole number"):
        paddle.distributed.get_rank()

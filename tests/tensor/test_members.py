"""Tensor's attributes, torch-style constructors, and the small functions of `paddle` itself."""

import pickle

import numpy as np
import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_attributes_agree_with_paddle = agrees(
    "x = floats(3, 4)[1:]; x.$member",
    member="""dense_dim() sparse_dim() device device.type device.index get_device() get_strides()
    is_cuda is_dense() is_dist() is_same_shape(x.T) is_selected_rows() is_sparse() itemsize layout
    num_shard placements process_mesh offset stride() stride(-2) type mT ndimension() value()
    requires_grad requires_grad_() type_as(ints(1)) get_tensor().shape() _is_initialized()
    new_ones(2,3) new_zeros([2],dtype='int32') new_full([2],3,requires_grad=True) new_empty(0)
    softmax() softmax(0,'float64') softmax(dim=-1) apply(paddle.sin) inplace_version""",
)

test_casts_agree_with_paddle = agrees(
    "T([-1.5, 0, 2.5]).$cast()",
    cast="""bfloat16 bool byte cdouble cfloat char complex64 complex128 double float float16 float32
    float64 half int int8 int16 int32 int64 long short uint8""",
)

test_methods_that_change_a_tensor_agree_with_paddle = agrees("""
    x = floats(2); x.requires_grad = True; x.stop_gradient
    x = floats(2); x.apply_(lambda v: paddle.concat([v, v])); x
    x, y = floats(2), floats(3); x.reconstruct_from_(y); x, x._is_shared_buffer_with(y)
    x = floats(2); x.value().get_tensor().set(np.ones((1, 3)), paddle.CPUPlace()); x
    x = floats(2); np.array(x.get_tensor())
    x = floats(4); x[1:].data_ptr() - x.data_ptr()
    leaf(2, 3).mT.double()
    paddle.softmax(leaf())
    paddle.special.softmax(leaf(2, 3, 2))
""")

test_constructors_agree_with_paddle = agrees("""
    paddle.tensor([1, 2], "float32", "cpu", True)
    paddle.as_tensor(np.ones(2))
    a = np.ones(2); x = paddle.from_numpy(a); a[0] = 5; x
    a = np.ones(2); x = paddle.asarray(a, dtype="float32"); a[0] = 5; x
    paddle.FloatTensor(), paddle.LongTensor([1.5]), paddle.BoolTensor([1, 0])
    x = paddle.DoubleTensor(2, 3); x.shape, x.dtype
    [repr(paddle.device(*each)) for each in (["cpu"], ["cuda:1"], ["gpu", 2], [1], ["CUDA"])]
    paddle.device(paddle.CPUPlace()), paddle.get_default_device(), paddle.get_device(floats(1))
    paddle.set_default_device("cpu"), paddle.disable_static(), paddle.in_dynamic_mode()
    with paddle.device("cpu") as device, paddle.base.dygraph.guard():
        assert device.type == "cpu"
    [repr(each) for each in (paddle.uint16, paddle.uint32, paddle.uint64, paddle.pstring)]
    [list(paddle.batch(lambda: range(5), 2, drop)()) for drop in (False, True)]
    paddle.check_shape([2, T(3)], "op"), paddle.check_shape(T([3]), "op")
    paddle.get_flags(["FLAGS_check_nan_inf", "FLAGS_allocator_strategy"])
    name = "FLAGS_search_cache_max_number"; paddle.set_flags({name: 5}); paddle.get_flags(name)
    paddle.tensor.math.frexp(floats(2))
""")

test_bad_calls_raise_paddles_classes = refuses("""
    floats(2).mT
    floats(2).stride(1)
    floats(2).pin_memory()
    floats(2).requires_grad_(1)
    leaf(2).apply(abs)
    paddle.from_numpy([1])
    paddle.tensor([1], pin_memory=True)
    paddle.CUDAPinnedPlace()
    paddle.XPUPinnedPlace()
    paddle.device("tpu")
    paddle.device(1.5)
    paddle.batch(list, 0)
    paddle.get_flags("FLAGS_nothing")
    paddle.get_flags(1)
    paddle.set_flags([])
    paddle.set_flags({"FLAGS_benchmark": "yes"})
""")


def test_a_flag_that_would_change_results_is_refused_and_none_is_set():
    with pytest.raises(NotImplementedError, match="FLAGS_check_nan_inf=True"):
        paddle.set_flags({"FLAGS_benchmark": True, "FLAGS_check_nan_inf": True})

    assert paddle.get_flags("FLAGS_benchmark") == {"FLAGS_benchmark": False}


def test_asarray_shares_memory_when_it_must_not_copy():
    array = np.ones(2)

    paddle.asarray(array, copy=False)[0] = 5

    assert array.tolist() == [5, 1]
    with pytest.raises(ValueError, match="`copy` is False"):
        paddle.asarray(array, dtype="float32", copy=False)


def test_a_typed_constructor_converts_an_array():
    assert paddle.IntTensor(np.ones(2)).dtype == paddle.int32


def test_check_shape_names_the_op():
    with pytest.raises(TypeError, match="of my_op must hold integers"):
        paddle.check_shape([1.5], "my_op")


def test_a_device_survives_pickling():
    assert pickle.loads(pickle.dumps(paddle.device("cuda:1"))).index == 1


def test_a_mapped_file_is_read_but_never_written(tmp_path):
    path = tmp_path / "weights"
    np.arange(6, dtype="float32").tofile(path)
    storage = paddle.MmapStorage(path, 22)

    assert storage.get_slice("float32", 1).tolist() == [1, 2, 3, 4]
    assert storage.get_slice("float32", 0, 4, 2).add_(paddle.ones([2])).tolist() == [1, 3]
    assert np.fromfile(path, "float32").tolist() == [0, 1, 2, 3, 4, 5]
    with pytest.raises(ValueError, match=r"`nbytes` must lie in \[1, 24\]"):
        paddle.MmapStorage(path, 25)

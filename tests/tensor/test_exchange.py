"""Values pass to and from Python, NumPy and DLPack."""

import numpy as np
import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_to_tensor_infers_what_paddle_infers = agrees(
    "T($data)",
    data="""1 1.5 True 1j [] [[],[]] [1,2.5] [True,False] (1,2) [[1],[2]] np.float64(2) np.int32(2)
        np.ones(2) np.ones(2,"int32") np.ones((2,3),"float16").T [np.ones(2),np.ones(2)]
        [np.int32(1)] [T(1.0),T(2.0)] [T([1]),T([2])] leaf(2) 2**40 [1.7],"int32"
        [1],stop_gradient=False 1,place="cpu" 1,place=paddle.CPUPlace()
        np.array([16256],"uint16")""",
)

test_values_come_back_as_in_paddle = agrees("""
    x = floats(2, 3); x.numpy(), x.T.numpy(), np.array(x), np.asarray(x, "float64"), x.tolist()
    floats().numpy(), floats(0, 2).numpy(), floats(2, dtype="bfloat16").numpy(), leaf(2).numpy()
    x = ints(2, 3); x.item(4), x.item(1, 2), T([[3]]).item(), T(1j).item(), T(True).item()
    int(T(2.7)), float(T(2)), bool(T(0)), complex(T(1j)), [1, 2, 3][T(1)], len(floats(4, 0))
    list(ints(2, 2))
    x = floats(2); x.numpy()[0] = 9; x
    a = np.ones(2); x = T(a); a[0] = 9; x
    np.ones(2, "float32") * floats(2), floats(2) + np.ones(2, "float32"), np.float32(2) * floats(2)
""")

test_bad_conversions_raise_paddles_classes = refuses("""
    T([[1], [2, 3]])
    T(None)
    T({1: 2})
    T(["a"])
    bool(floats(2))
    float(floats(0))
    floats(2).item()
    floats(2).item(2)
    len(floats())
    leaf(2).__dlpack__()
""")


def test_dlpack_shares_memory_with_numpy_both_ways():
    array = np.arange(6.0).reshape(2, 3)
    x = paddle.from_dlpack(array.T)

    x[0, 1] = -1.0

    assert array[1, 0] == -1
    assert np.shares_memory(np.from_dlpack(x), array)
    assert not np.shares_memory(np.from_dlpack(paddle.from_dlpack(array, copy=True)), array)


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float8_e5m2", "complex64"])
def test_a_capsule_keeps_dtype_and_memory(dtype):
    x = paddle.ones([2]).astype(dtype)

    y = paddle.utils.dlpack.from_dlpack(paddle.utils.dlpack.to_dlpack(x))
    y[0] = 0

    assert y.dtype == x.dtype
    assert x.tolist() == [0, 1]


def test_a_capsule_can_be_used_only_once():
    capsule = paddle.to_dlpack(paddle.ones([2]))
    paddle.from_dlpack(capsule)

    with pytest.raises(ValueError, match="has not been used"):
        paddle.from_dlpack(capsule)


def test_memory_that_cannot_be_shared_is_copied_unless_that_is_forbidden():
    reversed_view, frozen = paddle.arange(3)[::-1], np.broadcast_to(np.ones(1), 3)

    assert np.from_dlpack(reversed_view).tolist() == [2, 1, 0]
    assert paddle.from_dlpack(frozen).tolist() == [1, 1, 1]
    with pytest.raises(BufferError):
        reversed_view.__dlpack__(copy=False)
    with pytest.raises(BufferError):
        paddle.from_dlpack(frozen, copy=False)


def test_a_write_through_a_dlpack_twin_is_noticed_by_backward():
    weight, x = paddle.ones([2], requires_grad=True), paddle.ones([2])
    y = weight * x

    paddle.from_dlpack(x).zero_()

    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def test_dlpack_of_a_dtype_that_paddle_lacks_is_refused():
    with pytest.raises(ValueError, match="uint32"):
        paddle.from_dlpack(np.ones(2, np.uint32))

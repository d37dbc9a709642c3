"""Dtypes, their limits, casts and promotion."""

import pickle

import numpy as np
import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
COMMON = ["bool", *INTEGERS, *FLOATS, *COMPLEXES]

test_dtypes_are_named_and_measured_as_in_paddle = agrees(
    """
    d = paddle.$d; str(d), repr(d), d.name, isinstance(d, paddle.dtype), d == paddle.float32
    x = paddle.ones([2]).astype("$d"); x, x.element_size(), x.dtype == paddle.$d
    x = paddle.ones([2]).astype("$d"); x.is_complex(), x.is_integer()
    """,
    d=[*COMMON, "float8_e4m3fn", "float8_e5m2"],
)

test_limits_are_paddles = agrees(
    """
    i = paddle.finfo(paddle.$f); i.min, i.max, i.eps, i.tiny, i.smallest_normal, i.bits, i.dtype
    i = paddle.iinfo(paddle.$i); i.min, i.max, i.bits, i.dtype, repr(i)
    repr(paddle.finfo("float32"))
    """,
    f=[*FLOATS, *COMPLEXES],
    i=INTEGERS,
)

test_casts_agree_with_paddle = agrees(
    """
    T([0.0, 1.5, 2.75, 100.0]).astype("$d")
    T([0, 1, 127]).astype("$d").astype("float64")
    paddle.cast(leaf(2, 3), np.float64)
    x = floats(2); x.astype("float32") is x, x.cast("float32") is x
    """,
    d=COMMON,
)

test_two_tensors_promote_as_in_paddle = agrees(
    """
    [floats(2, dtype="$a") + floats(2, dtype=b) for b in ["float32", "float64", "complex64"]]
    [floats(2, dtype="$a") * floats(dtype=b) for b in ["float32", "float64", "complex128"]]
    [floats(2, dtype="$a") - ints(dtype=b) for b in ["int32", "int64"]]
    ints(2) + floats(2, dtype="complex64")
    ints(2, dtype="int32") + ints(), ints(dtype="int32") + ints(), ints(2) + floats()
    leaf(2) * leaf(2, dtype="float64")
    floats(2, dtype="float16") + floats(2, dtype="bfloat16"), floats(2, dtype="float16") + floats(2)
    """,
    a=["float32", "float64", "complex64", "complex128"],
)

test_numbers_yield_to_tensors_as_in_paddle = agrees(
    """
    x = ints(3, low=1, dtype="$d"); x + 2, 2 - x, x * 0.5, x / 2, 3 / x, x + True, x * 1j
    x = ints(3, low=1, dtype="$d"); x < 2.5, x == 2, x ** 2, x // 2, x % 3
    bools(3) + 1, bools(3) * 0.5
    """,
    d=["int32", "int64", "float32", "float64"],
)

test_default_dtype_decides_new_floats = agrees(
    """
    paddle.set_default_dtype("$d"); paddle.get_default_dtype(), T([0.75]), paddle.ones([1])
    paddle.set_default_dtype("$d"); T(1), T(np.ones(1, "float32"))
    """,
    d=FLOATS,
)

test_bad_dtypes_are_refused_as_in_paddle = refuses("""
    ints(2) + floats(2)
    ints(2) + ints(2, dtype="int32")
    paddle.set_default_dtype("int32")
    paddle.finfo(paddle.int32)
    paddle.iinfo(paddle.float32)
    floats(2).astype("float33")
""")


def test_a_pickled_dtype_is_the_same_object():
    assert pickle.loads(pickle.dumps(paddle.bfloat16)) is paddle.bfloat16


def test_numpy_dtypes_that_paddle_lacks_are_refused():
    with pytest.raises(ValueError, match="paddle.zeros: `dtype` must be one of"):
        paddle.zeros([1], np.dtype("U3"))

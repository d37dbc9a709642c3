"""Tensors print exactly as Paddle prints them."""

import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_text_is_paddles = agrees(
    "str($x)",
    x="""floats(2,3) floats() floats(0,3) floats(30) floats(2,2,2,2) leaf(2) ints(3,4,low=-200)
        bools(2,2) ints(40,40) floats(2000) floats(3,dtype="complex64") floats(3,dtype="float16")
        floats(3,dtype="bfloat16") floats(3,dtype="float64") T([1.0,np.nan,np.inf,-np.inf])
        T([1e-12,3e20]) T([1.0,2.0]) floats(2).shape floats(2).place""",
)

test_options_change_the_text_as_in_paddle = agrees(
    """
    paddle.set_printoptions($options)
        text = repr(floats(7, 9))
        paddle.set_printoptions(8, 1000, 3, False, 80)
        text
    f"{T(1.256):.2f} {T(3):03d} {T([1])}"
    """,
    options=["2", "threshold=10, edgeitems=2", "sci_mode=True", "linewidth=40"],
)

test_bad_formats_raise_paddles_classes = refuses("""
    f"{floats(2):.2f}"
    paddle.set_printoptions(precision="2")
""")


def test_a_negative_option_is_refused():
    with pytest.raises(ValueError, match="`edgeitems` must be 0 or more"):
        paddle.set_printoptions(edgeitems=-1)

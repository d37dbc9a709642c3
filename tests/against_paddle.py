'''Compare small calls on Oarlock with the same calls on real Paddle.

    test_cumsum_agrees_with_paddle = agrees("""
        paddle.cumsum(leaf(2, 3), 1)
        x = ints(4, dtype="int32"); x.cumsum_(); x
    """)
    test_scans_agree_with_paddle = agrees("paddle.$f(leaf(3), 0)", f="cumsum cumprod")
    test_cumsum_refuses_what_paddle_refuses = refuses("""
        paddle.cumsum(floats(2, 3), 2)
    """)

Each line, with the lines indented below it, is a snippet and becomes one test case. Its result is
its last expression: tensors, arrays, Python values, or lists, tuples and dicts of them. Tensors
must agree in shape, dtype, values and `stop_gradient`.

A snippet has `paddle`, `np`, `F` (`paddle.nn.functional`), `T` (`paddle.to_tensor`), and these
seeded inputs:

    floats(*shape, low=-2, high=2, dtype="float32")    any float or complex dtype
    leaf(*shape, ...)                                  the same, needing a gradient
    ints(*shape, low=0, high=10, dtype="int64")
    bools(*shape)

Unless `backward=False`, random weights are sent back from the result, and the gradients of the
leaves must agree too. One real Paddle process serves the whole session.
'''

import atexit
import re
import textwrap

import pytest
import snippets
from observations import Raised, differences
from paddle_process import Died, PaddleProcess

from oarlock import paddle

real_paddle = PaddleProcess()
atexit.register(real_paddle.close)


def table(text, **values):
    """The snippets of `text`. Each keyword lists, or has as words, what its `$name` stands for."""
    listed = re.split(r"\n(?=\S)", textwrap.dedent(text).strip())
    listed = [_aligned(each) for each in listed if not each.startswith("#")]
    for name, given in values.items():
        choices = given.split() if isinstance(given, str) else given
        variants = [each.replace(f"${name}", str(choice)) for each in listed for choice in choices]
        listed = list(dict.fromkeys(variants))
    return listed


def _aligned(snippet):
    """Lines indented below a snippet's first are its next statements, or the first's block."""
    first, _, rest = snippet.rstrip().partition("\n")
    return f"{first}\n{rest if first.endswith(':') else textwrap.dedent(rest)}".rstrip()


def on_paddle(source, backward=True):
    """What a snippet gives on real Paddle: {"result": ..., "gradients": ...}, or a `Raised`."""
    try:
        return real_paddle.call(snippets.run, source, backward)
    except Died as death:
        pytest.fail(f"real Paddle crashed or hung ({death}), so it is no reference for: {source}")


def assert_agrees(source, *, tolerance=0, backward=True):
    """The snippet runs on real Paddle, and gives the same on Oarlock."""
    wanted = on_paddle(source, backward)
    assert not isinstance(wanted, Raised), f"real Paddle raises {wanted} for: {source}"
    _assert_same(source, snippets.run(paddle, source, backward), wanted, tolerance)


def assert_refuses(source):
    """The snippet raises on real Paddle, and raises the same class on Oarlock."""
    wanted = on_paddle(source)
    assert isinstance(wanted, Raised), f"real Paddle accepts: {source}"
    assert wanted.classes[0] != "NameError", wanted
    _assert_same(source, snippets.run(paddle, source, True), wanted)


def _assert_same(source, got, wanted, tolerance=0):
    found = list(differences(got, wanted, tolerance))
    if found:
        pytest.fail("\n".join([source, *found]), pytrace=False)


def agrees(text, *, tolerance=0, backward=True, setup="", **values):
    """A test that each snippet of `table(text, **values)`, after `setup`, agrees with Paddle."""
    return _each(
        table(text, **values),
        lambda source: assert_agrees(setup + source, tolerance=tolerance, backward=backward),
    )


def refuses(text, **values):
    """A test that each snippet of `table(text, **values)` raises the class that Paddle raises."""
    return _each(table(text, **values), assert_refuses)


def _each(sources, check):
    @pytest.mark.parametrize("source", sources, ids=lambda source: " ".join(source.split())[:90])
    def test(source):
        check(source)

    return test

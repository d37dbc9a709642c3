import operator

import numpy as np
import pytest

from oarlock.core.dim import UndecidedError, broadcast, may_equal, minimum, substitute, symbol

A, B = symbol(), symbol()


def test_random_expressions_evaluate_as_integers_do():
    random = np.random.default_rng(0)
    functions = [operator.add, operator.sub, operator.mul, minimum, lambda x, y: x // (y * y + 2)]
    for _ in range(300):
        values = {A: int(random.integers(6)), B: int(random.integers(6))}
        pairs = [*values.items(), (2, 2), (3, 3)]
        for _ in range(4):
            function = functions[random.integers(len(functions))]
            left, right = (pairs[at] for at in random.integers(len(pairs), size=2))
            pairs.append((function(left[0], right[0]), function(left[1], right[1])))
        size, value = pairs[-1]
        assert substitute(size, values) == value
        assert may_equal(size, value)


def test_equal_polynomials_are_one_value():
    assert (A + B) * (A - B) == A * A - B * B
    assert {(4 * A + 2) // 2, 1 + A + A} == {2 * A + 1}
    assert type(A + 3 - A) is int
    assert repr(2 * A - 1) == f"{A}*2-1"


def test_comparisons_answer_only_what_holds_for_every_size():
    assert (A >= 0, A + 1 > 0, A < 0, A + B + 1 <= A, bool(A + 1)) == (
        True,
        True,
        False,
        False,
        True,
    )
    assert not may_equal(A + 1, 0)
    for undecided in [lambda: A > 0, lambda: A <= B, lambda: bool(A)]:
        with pytest.raises(UndecidedError):
            undecided()


def test_broadcasting_symbols_waits_for_their_values():
    assert (broadcast(A, 1), broadcast(1, A), broadcast(A, 5), broadcast(A + 6, 5)) == (
        A,
        A,
        5,
        None,
    )
    assert [substitute(broadcast(A, B), {A: a, B: b}) for a, b in [(1, 0), (4, 1)]] == [0, 4]
    with pytest.raises(ValueError, match="do not broadcast"):
        substitute(broadcast(A, B), {A: 2, B: 3})

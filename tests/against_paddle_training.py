"""`against_paddle`, for snippets that also use the names of `training_snippets`."""

import pytest
from against_paddle import assert_agrees, assert_refuses, table

_PRELUDE = "import training_snippets as _t; globals().update(_t.Training(paddle).names())\n"


def agrees(text, *, tolerance=0, **values):
    return _each(assert_agrees, table(text, **values), tolerance=tolerance)


def refuses(text, **values):
    return _each(assert_refuses, table(text, **values))


def _each(check, sources, **options):
    @pytest.mark.parametrize("source", sources, ids=lambda source: " ".join(source.split())[:90])
    def test(source):
        check(_PRELUDE + source, **options)

    return test

"""Every public function has Paddle's parameters, and shows them to people and to tools."""

import importlib
import inspect

import list_api_coverage as coverage
import pytest
import write_stubs
from against_paddle import agrees, real_paddle
from observations import public_names

from oarlock import paddle
from oarlock.check.cases import signatures
from oarlock.paddle._public import public, with_aliases

_KINDS = {
    inspect.Parameter.POSITIONAL_OR_KEYWORD: "positional",
    inspect.Parameter.KEYWORD_ONLY: "keyword",
}
# Paddle's docstrings mention these aliases, but its functions refuse them.
_ONLY_IN_DOCSTRINGS = {
    ("dot", "other"),
    ("median", "min"),
    ("roll", "dim"),
    ("to_tensor", "device"),
}
_OWNERS = {
    path: paddle.Tensor if path == "paddle.Tensor" else importlib.import_module(f"oarlock.{path}")
    for path in (*coverage.TENSOR_API, "paddle.special")
}


def functions():
    """Each function that Oarlock has, with the signature that was read from real Paddle."""
    for api in signatures.known_apis():
        owner, _, name = api.rpartition(".")
        function = getattr(_OWNERS.get(owner), name, None)
        is_native = name.startswith("__") or name == "copy_"  # Paddle shows no signature for these
        if owner in _OWNERS and function is not None and not is_native:
            yield api, function, signatures.signature(api)


def _is_same_default(ours, theirs):
    if theirs is signatures.NO_DEFAULT or ours is inspect.Parameter.empty:
        return theirs is signatures.NO_DEFAULT and ours is inspect.Parameter.empty
    if isinstance(theirs, type(signatures.NO_DEFAULT)):
        return True  # it has one, which no case line can hold
    return (list(ours) if isinstance(ours, tuple) else ours) == (
        list(theirs) if isinstance(theirs, tuple) else theirs
    )


def _departures(api, function, wanted):
    ours = [each for each in inspect.signature(function).parameters.values() if each.kind in _KINDS]
    theirs = [each for each in wanted.parameters if each.kind in _KINDS.values()]
    if api.startswith("paddle.Tensor."):
        ours, theirs = ours[1:], theirs[1:]
    by_name = {each.name: each for each in ours}
    order = [each.name for each in ours if _KINDS[each.kind] == "positional"]
    positional = [each.name for each in theirs if each.kind == "positional"]
    if order[: len(positional)] != positional:
        yield f"takes {order}, not {positional}"
    for name, _, default in theirs:
        if name not in by_name:
            yield f"lacks `{name}`"
        elif not _is_same_default(by_name[name].default, default):
            yield f"has {name}={by_name[name].default!r}, not {default!r}"
    for name in by_name.keys() - {each.name for each in theirs}:
        if by_name[name].default is inspect.Parameter.empty and not wanted.collector("args"):
            yield f"also needs `{name}`"


def test_parameters_have_paddles_names_order_and_defaults():
    found = [f"{each[0]} {problem}" for each in functions() for problem in _departures(*each)]

    assert len(list(functions())) > 950
    assert not found, "\n".join(found)


def _knows_alias(function, alias, name):
    try:
        function(**{alias: 1, name: 1})
    except Exception as error:
        return "not both" in str(error)
    return False


def test_each_keyword_alias_stands_for_its_parameter():
    pairs = [
        (api, function, alias, name)
        for api, function, wanted in functions()
        for alias, name in wanted.aliases.items()
        if alias not in ("self", "var")  # Paddle's names for a method's receiver
        and (api.rpartition(".")[2], alias) not in _ONLY_IN_DOCSTRINGS
    ]

    unknown = [f"{api}({each[1]}=)" for api, *each in pairs if not _knows_alias(*each)]

    assert len(pairs) > 300
    assert not unknown, " ".join(unknown)


test_out_is_filled_where_only_paddles_kernel_declares_it = agrees(
    "out = floats(2); paddle.$f(floats(2, 2, low=0, high=1), out=out); out",
    f="argmax argmin asin isfinite isinf isnan",
)


def test_a_twin_without_out_takes_a_name_in_its_place():
    x = paddle.to_tensor([6])

    assert x.bitwise_and_(paddle.to_tensor([3]), "a name").tolist() == x.tolist() == [2]


def test_every_function_has_a_docstring():
    assert [api for api, function, _ in functions() if not inspect.getdoc(function)] == []


def test_help_shows_the_parameters_of_a_twin_and_of_out():
    assert list(inspect.signature(paddle.Tensor.clip_).parameters) == ["x", "min", "max", "name"]
    assert list(inspect.signature(paddle.clip).parameters) == ["x", "min", "max", "name", "out"]


def test_stubs_are_fresh_and_stay_so_after_a_trace():
    paddle.jit.to_static(paddle.exp)(paddle.ones([1]))
    stale = [p.name for p, text in write_stubs.stubs().items() if p.read_text("utf-8") != text]

    assert not stale, "run `make generated`"


@pytest.fixture(scope="module")
def names():
    return real_paddle.call(public_names)


def test_each_name_missing_from_the_tensor_api_has_a_reason(names):
    missing = [n for path in coverage.TENSOR_API for n in coverage.missing_from(path, names[path])]

    assert [name for name in missing if coverage.reason_for(name) is None] == []


def test_all_lists_those_of_paddles_exports_that_exist(names):
    assert set(paddle.__all__) == {name for name in names["paddle"] if hasattr(paddle, name)}
    assert sorted(paddle.autograd.__all__) == names["paddle.autograd"]


def test_coverage_page_is_fresh(names):
    assert coverage.OUTPUT.read_text("utf-8") == coverage.page(names), "run `make generated`"


def test_a_method_is_blamed_by_its_own_name():
    with pytest.raises(AssertionError, match=r"^paddle\.Tensor\.backward: "):
        paddle.ones([2]).backward(paddle.ones([3]))


def test_a_wrapped_constructor_is_blamed_on_its_own_class():
    for make, name in [
        (lambda: paddle.nn.LayerNorm("wide"), "LayerNorm"),
        (lambda: paddle.nn.LayerNorm(3, 1e-5, eps=1, epsilon=1), "LayerNorm"),
        (lambda: paddle.nn.Linear("wide", 2), "Linear"),
    ]:
        with pytest.raises(TypeError, match=rf"^paddle\.nn\.{name}: "):
            make()


def test_a_decorator_that_classes_share_is_blamed_on_none_of_them():
    @public("paddle.nn")
    class Quiet:
        @paddle.no_grad()
        @with_aliases(size="count")
        def __init__(self, count):
            pass

    with pytest.raises(ValueError, match=r"^paddle\.zeros: "):
        paddle.no_grad()(paddle.zeros)([2], "uint64")

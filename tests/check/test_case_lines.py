import math
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oarlock.check.cases import (
    DTYPES,
    BindError,
    Case,
    CaseLine,
    DtypeValue,
    ListValue,
    MalformedLine,
    ParseError,
    PlaceValue,
    SizeValue,
    TensorSpec,
    TypeValue,
    bind,
    format_value,
    known_apis,
    parse,
    read_cases,
    signature,
)
from oarlock.check.cases.parser import MAX_DEPTH, MAX_LENGTH

X = 'Tensor([2, 3],"float32")'
SPEC = TensorSpec((2, 3), "float32")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def structure(value):
    """A value with its types spelled out, since a ListValue equals a tuple and 1 equals 1.0."""
    if isinstance(value, slice):
        return "slice", structure((value.start, value.stop, value.step))
    if isinstance(value, tuple):
        return type(value), [structure(item) for item in value]
    return type(value), repr(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (X, SPEC),
        ('Tensor([],"bool")', TensorSpec((), "bool")),
        ("Tensor( [2,3,] , 'float32' )", SPEC),
        ("Tensor(paddle.Size([2, 3]),paddle.float32)", SPEC),
        (
            'Tensor([2, 3],"int8",place=Place(gpu:0),is_contiguous=False,strides=[1, 2])',
            TensorSpec((2, 3), "int8", (1, 2), "gpu:0"),
        ),
        ('Tensor([2, 3],"float32",is_contiguous=True)', SPEC),
        ('Tensor([2, 3],"int8",is_contiguous=False)', TensorSpec((2, 3), "int8", (6, 2))),
        ('Tensor([2],"float32",values="nan")', TensorSpec((2,), "float32", values="nan")),
        ('Tensor([2],"int64",values=7)', TensorSpec((2,), "int64", values=(7,))),
        (f"list[2,{X},]", ListValue((2, SPEC))),
        ("list[]", ListValue()),
        ("[[0.25]]", ListValue([ListValue([0.25])])),
        ("tuple(3,)", (3,)),
        ("(3, 4)", (3, 4)),
        ("tuple(slice(None,-1,2),Ellipsis,None,...)", (slice(None, -1, 2), ..., None, ...)),
        ("paddle.Size([2, -1])", SizeValue((2, -1))),
        ("Dtype(bfloat16)", DtypeValue("bfloat16")),
        ("VarType(int32)", DtypeValue("int32", legacy=True)),
        ("type(numpy.bool_)", TypeValue("numpy.bool_")),
        ("Place(cpu)", PlaceValue("cpu")),
        ("complex(nan,-math.inf)", complex(math.nan, -math.inf)),
        ("1.5-2e3j", 1.5 - 2000j),
        ("(-1+2j)", -1 + 2j),
        (".5", 0.5),
        ("24.", 24.0),
        ("-1e-05", -1e-05),
        ("-math.inf", -math.inf),
        ("-12", -12),
        ("True", True),
        ('"i..., j->(x=1)"', "i..., j->(x=1)"),
        ('""', ""),
    ],
)
def test_each_form_of_value_is_read_by_position_and_by_keyword(text, value):
    case = parse(f" paddle._C_ops.f({text} , key = {text})")

    assert case.api == "paddle._C_ops.f"
    assert structure(case.args) == structure((value,))
    assert structure(case.kwargs["key"]) == structure(value)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("", "torch.abs(1)", "expected a call"),
        ("paddle.f(", "., 1)", "expected a value"),
        ("paddle.f(", ", 1)", "expected a value"),
        ("paddle.f(1, ", ", 1)", "expected a value"),
        ("paddle.f(1, ", "", "found the end of the line"),
        ("paddle.f(1 ", "2)", "expected `,` or `\\)`"),
        ("paddle.f(list[1", ")", "expected `,` or `]`"),
        ("paddle.f(1)", "paddle.g(2)", "expected the end of the line"),
        ("paddle.f(a=1, ", "2)", "expected `name=value`"),
        ("paddle.f(a=1, ", "a=2)", "`a` is given twice"),
        ("paddle.f(", '"open)', "expected a value"),
        ("paddle.f(", '"a\tb")', "printable"),
        ("paddle.f(", "__import__('os'))", "unknown kind of value"),
        ("paddle.f(", "info)", "unknown name `info`"),
        ("paddle.f(", 'Tensor([2],"float33"))', "unknown dtype `float33`"),
        ("paddle.f(", 'Tensor([-2],"int8"))', "none negative"),
        ("paddle.f(", "Tensor([2]))", "a shape and a dtype"),
        ("paddle.f(", 'Tensor([2],"int8",colour=1))', "not `colour`"),
        ("paddle.f(", 'Tensor([2],"int8",strides=[1, 1]))', "1 axes has 2 strides"),
        ("paddle.f(", f'Tensor({[1] * 40},"int8",is_contiguous=False))', "32 axes at most"),
        ("paddle.f(", 'Tensor([2],"int8",values=list[]))', "flat list of numbers"),
        ("paddle.f(", "type(os.system))", "unknown type"),
        ("paddle.f(Dtype(", "))", "expected a name"),
        ("paddle.f(", "slice(1,2,3,4))", "one to three bounds"),
        ("paddle.f(", 'complex(1,"2"))', "two real numbers"),
        ("paddle.f(", "paddle.Size([1.5]))", "list of integers"),
        ("paddle.f(", "9" * 5000 + ")", "100 digits"),
        ("paddle.f(" + "[" * (MAX_DEPTH - 1), "[" * 5000, "nested more than 32"),
    ],
    ids=lambda text: text[:24],
)
def test_a_malformed_line_is_refused_at_its_column(before, after, message):
    with pytest.raises(ParseError, match=message) as caught:
        parse(before + after)

    assert caught.value.column == len(before) + 1


@st.composite
def tensors(draw):
    shape = tuple(draw(st.lists(st.integers(0, 2**40), max_size=4)))
    strides = draw(st.none() | st.tuples(*(st.integers(0, 99) for _ in shape)))
    values = draw(st.sampled_from([None, "nan", (1,), (-0.0, math.inf, 2j)]))
    place = draw(st.sampled_from([None, "cpu", "gpu:1"]))
    return TensorSpec(shape, draw(st.sampled_from(list(DTYPES))), strides, place, values)


VALUES = st.recursive(
    st.one_of(
        st.sampled_from([None, True, ..., TypeValue("int"), PlaceValue("cpu"), SizeValue((2,))]),
        st.builds(DtypeValue, st.sampled_from(list(DTYPES)), st.booleans()),
        st.integers(),
        st.floats(),
        st.complex_numbers(),
        st.text("ab ,.()[]='\\#é->"),
        tensors(),
    ),
    lambda inner: st.one_of(
        st.lists(inner).map(tuple), st.lists(inner).map(ListValue), st.builds(slice, inner, inner)
    ),
    max_leaves=6,
)


@seeded
@given(st.lists(VALUES, max_size=3), VALUES)
def test_any_case_prints_as_a_line_that_parses_back(args, named):
    case = parse(Case("paddle.f", tuple(args), {"key": named}).line)

    assert structure((*case.args, case.kwargs["key"])) == structure((*args, named))


@seeded
@given(st.integers(0, 120), st.integers(0, 4), st.text('()[],"=.-ej9 T\x00é', max_size=3))
def test_a_damaged_line_is_read_or_refused_within_its_length(start, cut, patch):
    line = f'paddle.f({X}, [1,2.5e3,], tuple(slice(1,None,2),), Dtype(int8), a=1+2j, b="s", )'
    line = line[:start] + patch + line[start + cut :]
    try:
        case = parse(line)
    except ParseError as error:
        assert 1 <= error.column <= len(line) + 1
    else:
        assert parse(case.line) == case


@pytest.mark.parametrize("value", ['say "no"', "two\nlines", {}, object()])
def test_what_no_line_can_hold_is_not_printed(value):
    with pytest.raises(ValueError, match="cannot hold"):
        format_value(value)


def test_cases_are_equal_only_if_their_lines_are():
    case = parse(f"paddle.f({X}, nan, list[1], a=1)")

    assert {case, pickle.loads(pickle.dumps(case))} == {case}
    assert case != parse(f"paddle.f({X}, nan, tuple(1), a=1)")
    assert case != parse(f"paddle.f({X}, nan, list[1], a=1.0)")


def test_in_place_calls_are_told_from_the_rest():
    names = ["abs_", "__setitem__", "__iadd__", "abs", "__add__", "__invert__", "__int__"]

    writes = [Case(f"paddle.Tensor.{name}").writes_receiver for name in names]

    assert writes == [True, True, True, False, False, False, False]


def read(tmp_path, content):
    (tmp_path / "cases.txt").write_bytes(content)
    return list(read_cases(tmp_path / "cases.txt"))


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, ending):
    mark = b"\xef\xbb\xbf"
    rows = [mark + b"paddle.f(1)", b"", b"  # note", b" paddle.f(2) ", mark + b"paddle.f(3)"]

    lines = read(tmp_path, ending.join(rows))

    assert [(line.number, line.case.args) for line in lines] == [(1, (1,)), (4, (2,)), (5, (3,))]


def test_reading_goes_on_after_malformed_lines(tmp_path):
    endless = b"paddle.f(" + b"1," * (2 * MAX_LENGTH)
    rows = [b"paddle.f(.)", b'paddle.f("\xe9")', endless, b"paddle.f()"]

    syntax, encoding, length, good = read(tmp_path, b"\n".join(rows))

    assert str(syntax).endswith("cases.txt:1:10: expected a value, found '.)'")
    assert (encoding.column, encoding.text) == (11, 'paddle.f("\ufffd")')
    assert isinstance(length, MalformedLine) and "longer than" in length.message
    assert isinstance(good, CaseLine) and good.number == 4


@pytest.mark.parametrize(
    ("line", "bound"),
    [
        (f"paddle.cumsum({X}, 1)", {"x": SPEC, "axis": 1}),
        (f"paddle.mean(dim=1, input={X})", {"x": SPEC, "axis": 1}),
        (f"paddle.Tensor.sum(self={X}, dim=0)", {"x": SPEC, "axis": 0}),
        (f"paddle.Tensor.__radd__({X}, 2)", {"x": SPEC, "y": 2}),
        (f"paddle.Tensor.reshape({X}, 3, 2)", {"x": SPEC, "shape": (3, 2)}),
        ("paddle.zeros(3, 2)", {"shape": (3, 2)}),
        (f"paddle.repeat_interleave({X}, 3, 1)", {"x": SPEC, "repeats": 3, "axis": 1}),
        (f'paddle.einsum("ab", {X})', {"equation": "ab", "operands": (SPEC,)}),
        (f'paddle.meshgrid({X}, name="m")', {"args": (SPEC,), "kwargs": {"name": "m"}}),
    ],
)
def test_arguments_are_bound_to_paddles_names_in_order(line, bound):
    assert list(bind(parse(line), defaults=False).items()) == list(bound.items())


def test_binding_fills_in_defaults():
    bound = bind(parse(f"paddle.linalg.matrix_norm({X})"))

    assert bound == {"x": SPEC, "p": "fro", "axis": (-2, -1), "keepdim": False, "name": None}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("paddle.nothing(1)", "not a known function"),
        ("paddle.abs()", "needs `x`"),
        ("paddle.abs(1, colour=2)", "no parameter `colour`"),
        ("paddle.abs(1, input=2)", "got `x` twice"),
        ("paddle.abs(1, None, 3)", "takes 2 positional arguments, but got 3"),
        (f"paddle.transpose({X}, 0, 1)", "does not describe"),
    ],
)
def test_arguments_that_fit_no_signature_are_refused(line, message):
    with pytest.raises(BindError, match=message):
        bind(parse(line))


def test_every_recorded_signature_loads():
    assert all(signature(api) is not None for api in known_apis())

import numpy as np
import pytest

from oarlock.check.cases import parse, read_cases
from oarlock.check.default_cases import default_files
from oarlock.check.inputs import MAX_BYTES, build
from oarlock.check.inputs.storage import bytes_needed
from oarlock.check.sweeps import KINDS, MAX_PER_KIND, derive


def T(*shape, dtype="float32", values=None):
    return f'Tensor({list(shape)},"{dtype}"{f",values={values}" if values else ""})'


def L(*shape, values=None):
    return T(*shape, dtype="int64", values=values)


def call(name, *arguments):
    return parse(f"paddle.{name}({', '.join(map(str, arguments))})")


def swept(kind, name, *arguments):
    return {derived.case: derived for derived in derive(call(name, *arguments), [kind])}


def shapes(cases):
    return {tuple(tensor.shape for tensor in case.tensors()) for case in cases}


@pytest.mark.parametrize("path", default_files(), ids=lambda path: path.stem)
def test_derived_cases_are_new_and_replay_from_their_lines(path):
    for line in list(read_cases(path))[::12]:
        derived = [each.case for each in derive(line.case, KINDS)]
        assert len({line.case, *derived}) == len(derived) + 1
        for case in derived[::3]:
            replayed = parse(case.line)
            assert replayed == case
            if sum(tensor.size for tensor in case.tensors()) < 10**4:
                for one, other in zip(build(case).tensors, build(replayed).tensors, strict=True):
                    assert one.array.tobytes() == other.array.tobytes()


def test_an_unknown_sweep_is_refused_before_anything_is_derived():
    with pytest.raises(ValueError, match="unknown sweep `tiny`: choose from zero-size"):
        derive(call("abs", T(2)), ["dtypes", "tiny"])


def test_the_number_of_cases_is_bounded():
    many = ", ".join(T(*range(size, size + 9)) for size in range(2, 12))

    assert len(swept("bad-args", "concat", f"list[{many}]")) == MAX_PER_KIND


def test_a_call_without_a_known_signature_is_still_swept():
    kinds = {derived.kind for derived in derive(call("unheard_of", T(2, 3), 1), KINDS)}

    assert kinds == set(KINDS)


def test_zero_size_empties_related_axes_together():
    assert shapes(swept("zero-size", "matmul", T(2, 3), T(3, 5))) >= {
        ((0, 3), (3, 5)),
        ((2, 0), (0, 5)),
        ((2, 3), (3, 0)),
    }
    assert call("reshape", T(2, 0), "list[0,4]") in swept("zero-size", "reshape", T(2, 6), "[3,4]")
    assert call("ones", "list[2,0]") in swept("zero-size", "ones", "list[2,3]")
    assert call("tile", T(2), "list[3,0]") in swept("zero-size", "tile", T(2), "list[3,2]")


def test_zero_size_marks_an_index_into_nothing_as_invalid():
    cases = swept("zero-size", "gather_nd", T(4, 3), L(2, 1))

    assert cases[call("gather_nd", T(0, 3), L(2, 1))].invalid
    assert not cases[call("gather_nd", T(4, 3), L(2, 0))].invalid


def test_zero_dim_adapts_axes_and_shapes():
    assert call("cumsum", T(), "dim=0") in swept("zero-dim", "cumsum", T(2, 3), "dim=1")
    assert call("transpose", T(), "list[]") in swept("zero-dim", "transpose", T(2, 3), "[1,0]")
    assert call("Tensor.reshape", T(), "list[]") in swept("zero-dim", "Tensor.reshape", T(6), 2, 3)
    assert ((2, 3), ()) in shapes(swept("zero-dim", "add", T(2, 3), T(3)))


def test_dtypes_change_data_but_keep_indices_whole():
    cases = swept("dtypes", "gather", L(4), L(2))

    pairs = {tuple(tensor.dtype for tensor in case.tensors()) for case in cases}
    assert {("bool", "int64"), ("float8_e5m2", "int64"), ("int64", "int32")} <= pairs
    assert {index for _, index in pairs} == {"int32", "int64"}
    assert call("cumprod", L(3), 0, "dtype=Dtype(int8)") in swept("dtypes", "cumprod", L(3), 0)


def test_strides_change_the_layout_and_not_the_values():
    original = call("linalg.inv", T(2, 3, 3))
    derived = [each.case for each in derive(original, ["strides"])]

    assert {case.tensors()[0].strides for case in derived} == {(1, 2, 6), (18, 6, 2), (18, 6, 1)}
    for case in derived:
        assert np.array_equal(build(case).tensors[0].array, build(original).tensors[0].array)


@pytest.mark.parametrize(
    ("original", "wanted"),
    [
        (("linalg.eig", T(3, 3)), (T(3, 3, values="nan"),)),
        (("unique", T(6)), (T(6, values='"nan"'),)),
        (("std", T(2, 3), 1), (T(2, 3, values=0.3), 1)),
        (("cumprod", L(4), 0), (L(4, values='"zeros"'), 0)),
        (("divide", T(4), T(4)), (T(4), T(4, values='"zeros"'))),
        (("linalg.norm", T(3)), (T(2**22, values=0.3),)),
        (("dist", T(3), T(3)), (T(2**22, values=0.3), T(2**22, values="list[0]"))),
        (("var", T(2, 3), 0), (T(4096, 1, dtype="float16", values='"large"'), 0)),
    ],
    ids=lambda part: part[0][:16],
)
def test_values_reach_the_inputs_that_break_frameworks(original, wanted):
    assert call(original[0], *wanted) in swept("values", *original)


POOL = ("nn.functional.max_pool2d", T(1, 2, 4, 4))
ROI = ("vision.ops.roi_pool", T(3, 1, 4, 4), T(6, 4))


@pytest.mark.parametrize(
    ("original", "wanted", "must_raise"),
    [
        (("transpose", T(2, 3, 4), "[1,0,2]"), (T(2, 3, 4), "[1,0]"), True),
        (("trace", T(3, 3)), (T(3, 3), "axis1=-70000"), True),
        (("split", T(4, 4), 2), (T(4, 4), -2), True),
        ((*POOL, 2, 1), (POOL[1], 0, 1), True),
        ((*POOL, 2, "stride=[1,1]"), (POOL[1], 2, "stride=[1,0]"), True),
        (("index_select", T(3), L(2)), (T(3), L(2, values=2**31 - 1)), True),
        (("Tensor.__getitem__", T(3), "[0,1]"), (T(3), f"[0,{2**31 - 1}]"), True),
        (("Tensor.__getitem__", T(3), "slice(0,2,1)"), (T(3), "slice(0,2,0)"), True),
        (("Tensor.__getitem__", T(3), L(1)), (T(3), L(1, values=-4)), False),
        (("take", T(3), L(2), '"wrap"'), (T(3), L(2, values=2**31 - 1), '"wrap"'), False),
        (("as_strided", T(12), "[3]", "[1]"), (T(12), "[13]", "[1]"), False),
        (("linalg.solve", T(3, 3), T(3)), (T(3, 3), T(4)), False),
        (("nn.functional.embedding", L(2), T(5, 4)), (L(2), T(0, 4)), False),
        (("nn.functional.affine_grid", T(4, 2, 3), L(4)), (T(4, 2, 3), L(4, values="[0]")), False),
        ((*ROI, L(3), 2), (*ROI[1:], L(3, values=1), 2), True),
        ((*ROI, L(6), 2), (*ROI[1:], L(6, values=1), 2), False),
        (("einsum", '"a,a"', T(2), T(2)), ('"a,a"', T(2)), False),
        (("median", T(2)), (T(2), 'mode="unheard-of"'), False),
    ],
    ids=lambda part: part[0][-16:] if isinstance(part, tuple) else "",
)
def test_bad_args_make_each_careless_mistake(original, wanted, must_raise):
    derived = swept("bad-args", *original)[call(original[0], *wanted)]

    assert (derived.invalid, derived.must_raise) == (True, must_raise)


def test_bad_args_zero_all_lengths_and_labels_at_once():
    name, zero = "nn.functional.ctc_loss", "list[0]"
    wanted = call(name, T(4, 2, 5), L(2, 3, values=zero), L(2, values=zero), L(2, values=zero))

    assert wanted in swept("bad-args", name, T(4, 2, 5), L(2, 3), L(2), L(2))


@pytest.mark.parametrize(
    "original", [("abs", T(3, 5, dtype="float64")), ("add", T(3, 5), T(3, 5)), ("sum", L(7))]
)
def test_big_cases_pass_the_32_bit_limit_within_the_memory_bound(original):
    cases = swept("big", *original)

    assert cases
    for case in cases:
        assert case.tensors()[0].size > 2**31
        assert sum(map(bytes_needed, case.tensors())) <= MAX_BYTES


def test_big_stretches_a_requested_shape_and_skips_what_cannot_fit():
    assert call("ones", f"list[{2**30 + 2},2]") in swept("big", "ones", "list[2,2]")
    assert not swept("big", "abs", T(3, dtype="complex128"))


def test_a_bad_argument_does_not_make_a_huge_result():
    cases = swept("bad-args", "nn.functional.avg_pool2d", T(1, 512, 5, 5), 2, 1, 0)

    strides, paddings = ({case.args[at] for case in cases} for at in (2, 3))
    assert (max(strides), max(paddings)) == (513, 9)


def test_odd_values_in_a_tensor_that_stands_for_an_argument_may_be_refused():
    cases = swept("values", "nn.functional.dropout", T(3), T())

    assert {(case.args[1].values is not None, each.invalid) for case, each in cases.items()} == {
        (False, False),
        (True, True),
    }

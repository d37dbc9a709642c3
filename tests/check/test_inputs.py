from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from oarlock.check.cases import DTYPES, Case, known_apis, parse, read_cases, signature
from oarlock.check.default_cases import default_files
from oarlock.check.inputs import InputError, build
from oarlock.check.inputs.rules import RULES


def T(*shape, dtype="float32", more=""):
    return f'Tensor({list(shape)},"{dtype}"{more})'


def L(*shape, dtype="int64"):
    return T(*shape, dtype=dtype)


def arrays(name, *arguments, seed=0):
    inputs = build(parse(f"paddle.{name}({', '.join(map(str, arguments))})"), seed)
    assert inputs.unmet == ()
    return [tensor.array for tensor in inputs.tensors]


def is_distinct(values):
    return len(np.unique(values, axis=0)) == len(values)


def test_values_follow_from_the_line_and_the_seed():
    x, y = arrays("add", T(5), T(5), seed=3)

    assert np.array_equal(x, arrays("Tensor.add_", T(5), T(5), seed=3)[0])
    assert not np.array_equal(x, arrays("add", T(5), T(5), seed=4)[0])
    assert not np.array_equal(x, y)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["abs", "log", "sort", "prod", "linalg.inv"])
def test_each_dtype_holds_its_values_exactly(name, dtype):
    (x,) = arrays(name, T(2, 3, 3, dtype=dtype))

    assert x.shape == (2, 3, 3) and x.flags.c_contiguous and x.any()
    assert x.dtype == (np.float32 if hasattr(ml_dtypes, dtype) else dtype)
    assert np.array_equal(x.astype(getattr(ml_dtypes, dtype, dtype)).astype(x.dtype), x)


def test_arguments_come_back_in_place_with_plain_lists():
    inputs = build(parse(f"paddle.concat(list[{T()}, {T(0, 2)}], axis=tuple(list[1]))"))

    assert inputs.args == (list(inputs.tensors),)
    assert inputs.kwargs == {"axis": ([1],)}
    assert [tensor.array.shape for tensor in inputs.tensors] == [(), (0, 2)]


def test_labels_statistics_and_integers_are_not_differentiated():
    def flags(line):
        return [tensor.differentiable for tensor in build(parse(line)).tensors]

    assert flags(f"paddle.nn.functional.batch_norm({f'{T(3)}, ' * 4})") == [
        True,
        False,
        False,
        True,
    ]
    assert flags(f"paddle.nn.functional.kl_div({T(3)}, {T(3)})") == [True, False]
    assert flags(f"paddle.add({L(3)}, {T(3, dtype='complex64')})") == [False, True]


def test_every_rule_names_a_parameter_that_exists():
    known = {
        (function, parameter.name)
        for api in known_apis()
        for function in (Case(api).name, "*")
        for parameter in signature(api).parameters
    }

    assert RULES.keys() - known == set()


def test_the_rules_can_be_met_on_every_shipped_line_whatever_the_seed():
    files = [*default_files(), Path(__file__).with_name("constrained_cases.txt")]
    lines = [line for path in files for line in read_cases(path)]

    assert [line.text for line in lines if build(line.case, seed=line.number).unmet] == []


def test_sparse_attention_gets_a_legal_pattern_and_masks_leave_a_key():
    head = T(1, 2, 5, 4)
    *_, offsets, columns = arrays(
        "nn.functional.sparse_attention", head, head, head, L(1, 2, 6), L(1, 2, 17)
    )
    rows = np.split(columns[0, 1], offsets[0, 1, 1:-1])
    assert offsets[0, 1, [0, -1]].tolist() == [0, 17] and columns.max() < 5
    assert all(len(row) and (np.diff(row) > 0).all() for row in rows)

    name = "nn.functional.scaled_dot_product_attention"
    assert arrays(name, head, head, head, L(99, 2, dtype="bool"))[-1].any(-1).all()


@pytest.mark.parametrize("seed", range(4))
def test_written_positions_are_distinct(seed):
    _, index, _ = arrays("scatter", T(6, 2), L(6), T(6, 2), seed=seed)
    assert sorted(index) == list(range(6))

    _, rows, columns, _ = arrays("index_put", T(3, 4), f"tuple({L(11)},{L(11)})", T(11), seed=seed)
    assert is_distinct(np.stack([rows, columns], 1)) and rows.max() < 3 and columns.max() < 4

    _, index, _ = arrays("put_along_axis", T(4, 7), L(4, 7), T(4, 7), 0, seed=seed)
    assert all(sorted(lane) == [0, 1, 2, 3] for lane in index.T)


@pytest.mark.parametrize("seed", range(4))
def test_subscripts_fit_as_numpy_reads_them(seed):
    subscript = f"tuple(None, {L(9)}, ..., {L(9)})"
    x, first, last = arrays("Tensor.__getitem__", T(2, 50, 50, 3), subscript, seed=seed)
    assert x[None, first, ..., last].shape == (9, 1, 50, 50)

    subscript = f"tuple({L(4, 5, dtype='bool')}, 1)"
    x, mask, value = arrays("Tensor.__setitem__", T(4, 5, 2, 3), subscript, T(17, 3), seed=seed)
    assert x[mask, 1].shape == value.shape


@pytest.mark.parametrize("seed", range(4))
def test_sizes_held_in_tensors_agree_with_the_input(seed):
    _, one, two = arrays("reshape", T(6, 5, 22), f"list[{L()}, 0, {L(2)}, 2]", seed=seed)
    assert one * 5 * two.prod() * 2 == 660

    _, one, two = arrays("sum", T(2, 2, 2, 2), f"list[{L()}, -1, {L(2)}]", seed=seed)
    assert sorted([one, *two]) == [0, 1, 2]

    _, _, counts = arrays("vision.ops.roi_pool", T(3, 1, 8, 8), T(7, 4), L(3), 2, seed=seed)
    assert counts.sum() == 7


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_matrices_are_well_conditioned(dtype):
    (square,) = arrays("linalg.inv", T(3, 40, 40, dtype=dtype))
    (definite,) = arrays("linalg.cholesky", T(3, 40, 40, dtype=dtype))

    assert np.linalg.cond(square).max() < 4
    assert np.array_equal(definite, definite.conj().swapaxes(1, 2))
    assert np.linalg.eigvalsh(definite).min() > 0.5


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int8"])
def test_sorted_values_have_no_ties_along_their_axis(dtype):
    (x,) = arrays("sort", T(200, 30, dtype=dtype), "axis=0")

    assert all(map(is_distinct, x.T))


def test_values_stay_clear_of_kinks():
    (x,) = arrays("nn.functional.hardtanh", T(999), -2.0, 3.0)
    assert min(abs(x + 2).min(), abs(x - 3).min()) > 0.049 and x.min() < -2 and x.max() > 3

    x, y = arrays("remainder", T(999), T(999))
    assert abs(x / y - np.round(x / y)).min() > 0.01

    x, y = arrays("maximum", T(999, 1, dtype="bfloat16"), T(999, dtype="bfloat16"))
    assert (x != y).all()


def test_long_products_neither_overflow_nor_vanish():
    assert 1e-4 < abs(arrays("prod", T(50_000))[0].prod()) < 1e4
    assert 1 < abs(arrays("prod", L(500, dtype="int8"))[0].prod()) < 128


def test_elements_that_share_memory_hold_one_value():
    (x,) = arrays("abs", T(4, 3, more=",strides=[1, 1]"))
    assert np.array_equal(x[1:, :-1], x[:-1, 1:]) and is_distinct(x[0])

    (x,) = arrays("abs", T(4, 3, more=",strides=[0, 1]"))
    assert (x == x[0]).all()


def test_a_line_can_name_its_values():
    def filled(values, dtype="float32"):
        return arrays("log", T(2, 4, dtype=dtype, more=f",values={values}"))[0]

    assert filled("list[1,2,3]").ravel().tolist() == [1, 2, 3, 1, 2, 3, 1, 2]
    assert np.isnan(filled('"nan"')).sum() == 2 and np.nanmin(filled('"nan"')) > 0
    assert sorted(filled('"inf"').flat)[::7] == [-np.inf, np.inf]
    assert sorted(filled('"extremes"', "int64").flat)[::7] == [-(2**63), 2**63 - 1]
    assert filled('"large-mean"').mean() > 1000 * filled('"large-mean"').std() > 0


def test_a_large_tensor_is_filled_throughout():
    (x,) = arrays("log", T(2**22 + 9))

    assert x.min() > 0


@pytest.mark.parametrize(
    "line",
    [
        f"paddle.nn.functional.embedding({L(2)}, {T(0, 4)})",
        f"paddle.index_select({T(3)}, {L(2)}, 7)",
        f"paddle.index_sample(None, {L(2)})",
        f"paddle.sum({T(3)}, list[{L(1)}, {L(1)}])",
        f"paddle.reshape({T(3)}, {L(5000)})",
    ],
)
def test_a_constraint_that_cannot_be_met_is_reported(line):
    assert len(build(parse(line)).unmet) == 1


def test_kernel_entry_points_share_their_functions_rules():
    assert arrays("_C_ops.log", T(50))[0].min() > 0
    assert arrays("_C_ops.unheard_of", T(50))[0].min() < 0


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (T(2**20, 2**20), "over 10,240 MiB"),
        (T(2, more=f",strides=[{2**40}]"), "over 10,240 MiB"),
        (T(*[1] * 40), "32 axes"),
        (T(0, 2**62, 2**62), "cannot hold"),
        (T(2, more=',values="plaid"'), "not one of nan"),
        (T(2, dtype="int32", more=',values="nan"'), "cannot hold"),
    ],
)
def test_tensors_that_cannot_be_made_are_refused(tensor, message):
    with pytest.raises(InputError, match=message):
        build(parse(f"paddle.abs({tensor})"))

"""The rule for each legacy op. The regular ones are rows here."""

import functools
from collections.abc import Mapping
from typing import Any

from oarlock.core.dtype import int64
from oarlock.formats.legacy import detection, irregular, layers
from oarlock.formats.legacy.calls import Call, Integers, Number, Operand, Rule, Was, dtype, row

# Each is a legacy name, followed by PIR's if that differs.
_OF_X = (
    "abs acos acosh angle as_complex as_real asin asinh atan atanh bernoulli bitwise_not ceil conj "
    "cos cosh digamma eigvals erf erfinv exp expm1 floor imag is_empty isfinite_v2:isfinite "
    "isinf_v2:isinf isnan_v2:isnan l1_norm lgamma log log10 log1p log2 logical_not logsigmoid "
    "mean:mean_all poisson real reciprocal relu rsqrt sigmoid sign silu sin sinh softsign sqrt "
    "square squared_l2_norm tan tanh tanh_shrink trunc lod_array_length:array_length "
    # These had attributes, which Paddle ignores.
    "hard_swish:hardswish relu6 swish"
)
_OF_X_AND_Y = (
    "bitwise_and bitwise_or bitwise_xor bmm complex dot elementwise_fmax:fmax "
    "elementwise_fmin:fmin elementwise_heaviside:heaviside equal_all kron logical_and logical_or "
    "logical_xor minus:subtract solve"
)
_OF_INPUT = "determinant:det shape size:numel slogdeterminant:slogdet"
_SHAPE = Integers("shape", "ShapeTensor", "ShapeTensorList")


@functools.cache
def rules() -> Mapping[str, Rule]:
    return {
        **_alike(_OF_X, "X"),
        **_alike(_OF_X_AND_Y, "X Y"),
        **_alike(_OF_INPUT, "Input"),
        **{name: row(name, "x", to="out") for name in ("i0", "i0e", "i1", "i1e")},
        **_maths(),
        **_shapes(),
        **_searches(),
        **_creation(),
        **_linear_algebra(),
        **layers.rules(),
        **detection.rules(),
        **irregular.rules(),
    }


def _alike(names: str, slots: str) -> dict[str, Rule]:
    pairs = [each.partition(":") for each in names.split()]
    return {old: row(new or old, slots) for old, _, new in pairs}


def _tolerance(name: str) -> Rule:
    def bound(attribute: str, default: str) -> Operand:
        return lambda call: (
            call.optional(attribute.title())
            or call.number(irregular.parsed(call, call.op.attributes.get(attribute, default)))
        )

    return row(name, "Input Other", bound("rtol", "1e-5"), bound("atol", "1e-8"), equal_nan=False)


def _maths() -> dict[str, Rule]:
    scan: dict[str, Any] = {"flatten": False, "exclusive": False, "reverse": False}
    return {
        "addmm": row("addmm", "Input X Y", beta=Was("Beta", 1.0), alpha=Was("Alpha", 1.0)),
        "allclose": _tolerance("allclose"),
        "isclose": _tolerance("isclose"),
        "atan2": row("atan2", "X1 X2"),
        "cast": row("cast", "X", dtype=dtype("out_dtype")),
        "clip": row("clip", "X", Number("min", float, "Min"), Number("max", float, "Max")),
        "cross": row("cross", "X Y", axis=Was("dim", 9)),
        "cummax": row("cummax", "x", to="out indices", axis=-1, dtype=dtype(default=3)),
        "cummin": row("cummin", "x", to="out indices", axis=-1, dtype=dtype(default=3)),
        "cumprod": row("cumprod", "X", dim=int, exclusive=False, reverse=False),
        "cumsum": row("cumsum", "X", Number("axis", -1), **scan),
        "logcumsumexp": row("logcumsumexp", "X", axis=-1, **scan),
        "dist": row("dist", "X Y", p=2.0),
        "increment": row("increment", "X", value=Was("step", 1.0)),
        "lerp": row("lerp", "X Y Weight"),
        "logit": row("logit", "X", eps=1e-6),
        "logsumexp": row("logsumexp", "X", axis=[0], keepdim=False, reduce_all=False),
        "matmul_v2": row(
            "matmul", "X Y", transpose_x=Was("trans_x", False), transpose_y=Was("trans_y", False)
        ),
        "mul": row("matmul_with_flatten", "X Y", x_num_col_dims=1, y_num_col_dims=1),
        "mv": row("mv", "X Vec"),
        "nanmedian": row("nanmedian", "X", to="Out MedianIndex", axis=[], keepdim=True, mode="avg"),
        "nextafter": row("nextafter", "x y", to="out"),
        "p_norm": row(
            "p_norm", "X", porder=2.0, axis=-1, epsilon=1e-12, keepdim=False, asvector=False
        ),
        "polygamma": row("polygamma", "x", to="out", n=int),
        "renorm": row("renorm", "X", p=float, axis=int, max_norm=float),
        "round": row("round", "X", decimals=0),
        "scale": row(
            "scale", "X", Number("scale", 1.0, "ScaleTensor"), bias=0.0, bias_after_scale=True
        ),
        "stanh": row("stanh", "X", scale_a=0.67, scale_b=1.7159),
        "sum": row("add_n", "X*"),
        "fft_c2c": row("fft_c2c", "X", axes=list, normalization=str, forward=bool),
        "fft_c2r": row("fft_c2r", "X", axes=list, normalization=str, forward=bool, last_dim_size=0),
        "fft_r2c": row("fft_r2c", "X", axes=list, normalization=str, forward=bool, onesided=bool),
        "frame": row("frame", "X", frame_length=int, hop_length=int, axis=-1),
        "overlap_add": row("overlap_add", "X", hop_length=int, axis=-1),
        "stft": row("stft", "X Window", n_fft=int, hop_length=int, normalized=bool, onesided=bool),
    }


def _shapes() -> dict[str, Rule]:
    reshape = row("reshape", "X", Integers("shape", "Shape", "ShapeTensor"))
    squeeze = row("squeeze", "X", Integers("axes"))
    unsqueeze = row("unsqueeze", "X", Integers("axes", "AxesTensor", "AxesTensorList"))
    transpose = row("transpose", "X", perm=Was("axis", list))
    planes: dict[str, Any] = {"offset": 0, "axis1": 0, "axis2": 1}
    return {
        **dict.fromkeys(["reshape", "reshape2"], reshape),
        **dict.fromkeys(["squeeze", "squeeze2"], squeeze),
        **dict.fromkeys(["unsqueeze", "unsqueeze2"], unsqueeze),
        **dict.fromkeys(["transpose", "transpose2"], transpose),
        **dict.fromkeys(["flip", "reverse"], row("flip", "X", axis=list)),
        "as_strided": row("as_strided", "input", to="out", dims=[], stride=[], offset=0),
        "broadcast_tensors": row("broadcast_tensors", "X*", to="Out*"),
        "crop_tensor": row(
            "crop",
            "X",
            Integers("shape", "Shape", "ShapeTensor"),
            Integers("offsets", "Offsets", "OffsetsTensor"),
        ),
        "diag_embed": row("diag_embed", "Input", offset=0, dim1=-2, dim2=-1),
        "diag_v2": row("diag", "X", offset=0, padding_value=0.0),
        "diagonal": row("diagonal", "Input", **planes),
        "trace": row("trace", "Input", **planes),
        "expand": row("tile", "X", Integers("expand_times", "ExpandTimes", "expand_times_tensor")),
        "expand_as_v2": row("expand_as", "X Y?", target_shape=[]),
        "expand_v2": row("expand", "X", Integers("shape", "Shape", "expand_shapes_tensor")),
        "fill_diagonal": row("fill_diagonal", "X", value=0.0, offset=0, wrap=False),
        "fill_diagonal_tensor": row("fill_diagonal_tensor", "X Y", offset=0, dim1=0, dim2=1),
        "flatten_contiguous_range": row("flatten", "X", start_axis=1, stop_axis=1),
        "meshgrid": row("meshgrid", "X*", to="Out*"),
        "pad": row("pad", "X", Number("pad_value", 0.0), paddings=list),
        "roll": row("roll", "X", Integers("shifts", "ShiftsTensor"), axis=[]),
        "stack": row("stack", "X*", to="Y", axis=0),
        "tensor_unfold": row("tensor_unfold", "input", to="out", axis=int, size=int, step=int),
        "tile": row("tile", "X", Integers("repeat_times", "RepeatTimes", "repeat_times_tensor")),
        "unbind": row("unbind", "X", to="Out*", axis=0),
        "unstack": row("unstack", "X", to="Y*", axis=0, num=0),
        "view_dtype": row("view_dtype", "input", to="out", dtype=dtype()),
        "view_shape": row("view_shape", "input", to="out", dims=[]),
        "read_from_array": row("array_read", "X I"),
        "tensor_array_to_tensor": row(
            "array_to_tensor", "X", to="Out OutIndex", axis=0, use_stack=False
        ),
    }


def _searches() -> dict[str, Rule]:
    extreme: dict[str, Any] = {"keepdims": False, "flatten": False, "dtype": _index_dtype}
    top = row(
        "topk", "X", Number("k", 1, "K"), to="Out Indices", axis=-1, largest=True, sorted=True
    )
    distinct: dict[str, Any] = {"return_inverse": False, "return_counts": False, "axis": []}
    return {
        "arg_max": row("argmax", "X", Number("axis", int), **extreme),
        "arg_min": row("argmin", "X", Number("axis", int), **extreme),
        "argsort": row("argsort", "X", to="Out Indices", axis=-1, descending=False, stable=False),
        "bincount": row("bincount", "X Weights?", Number("minlength", 0)),
        "gather": row("gather", "X Index", Number("axis", 0, "Axis")),
        "gather_nd": row("gather_nd", "X Index"),
        "gather_tree": row("gather_tree", "Ids Parents"),
        "histogram": row("histogram", "X Weight?", bins=100, min=0.0, max=0.0, density=False),
        "index_add": row("index_add", "X Index AddValue", axis=0),
        "index_put": row("index_put", "x indices* value", to="out", accumulate=False),
        "index_sample": row("index_sample", "X Index"),
        "index_select": row("index_select", "X Index", axis=Was("dim", 0)),
        "kthvalue": row("kthvalue", "X", to="Out Indices", k=1, axis=-1, keepdim=False),
        "masked_select": row("masked_select", "X Mask", to="Y"),
        "mode": row("mode", "X", to="Out Indices", axis=-1, keepdim=False),
        "multiplex": row("multiplex", "X* Ids"),
        "put_along_axis": row(
            "put_along_axis",
            "Input Index Value",
            to="Result",
            axis=Was("Axis", int),
            reduce=Was("Reduce", "assign"),
            include_self=Was("Include_self", True),
        ),
        "scatter": row("scatter", "X Ids Updates", overwrite=True),
        "scatter_nd_add": row("scatter_nd_add", "X Index Updates"),
        "searchsorted": row("searchsorted", "SortedSequence Values", out_int32=False, right=False),
        "shard_index": row(
            "shard_index", "X", index_num=int, nshards=int, shard_id=int, ignore_value=-1
        ),
        "take_along_axis": row(
            "take_along_axis", "Input Index", to="Result", axis=Was("Axis", int)
        ),
        **dict.fromkeys(["top_k", "top_k_v2"], top),
        "unique": row(
            "unique",
            "X",
            to="Out Indices Index Counts",
            return_index=False,
            dtype=_index_dtype,
            is_sorted=False,
            **distinct,
        ),
        "unique_consecutive": row(
            "unique_consecutive", "X", to="Out Index Counts", dtype=_index_dtype, **distinct
        ),
        "where": row("where", "Condition X Y"),
        "where_index": row("nonzero", "Condition"),
    }


def _index_dtype(call: Call) -> object:
    return call.dtype(default=3) or int64


def _creation() -> dict[str, Rule]:
    corner: dict[str, Any] = {"to": "out", "offset": 0, "dtype": dtype(default=3)}
    return {
        "empty": row("empty", _SHAPE, dtype=dtype()),
        "fill_any": row("fill", "X", Number("value", 0.0)),
        "fill_any_like": row("full_like", "X", Number("value", 0.0), dtype=dtype(default=-1)),
        "fill_zeros_like": row("full_like", "X", Number("value", 0.0), dtype=dtype(default=-1)),
        "linspace": row("linspace", "Start Stop Num", dtype=dtype()),
        "logspace": row("logspace", "Start Stop Num Base", dtype=dtype()),
        "tril_indices": row("tril_indices", rows=0, cols=0, **corner),
        "triu_indices": row("triu_indices", row=0, col=0, **corner),
        "exponential": row("exponential", "X", lam=Was("lambda", 1.0)),
        "gaussian_random": row("gaussian", _SHAPE, mean=0.0, std=1.0, seed=0, dtype=dtype()),
        "multinomial": row("multinomial", "X", Number("num_samples", 1), replacement=False),
        "randint": row("randint", _SHAPE, low=int, high=int, dtype=dtype(default=3)),
        "randperm": row("randperm", n=int, dtype=dtype(default=3)),
        "uniform_random": row(
            "uniform", _SHAPE, Number("min", -1.0), Number("max", 1.0), dtype=dtype(), seed=0
        ),
    }


def _linear_algebra() -> dict[str, Rule]:
    eigen = "Eigenvalues Eigenvectors"
    return {
        "cholesky": row("cholesky", "X", upper=False),
        "cholesky_solve": row("cholesky_solve", "X Y", upper=False),
        "eig": row("eig", "X", to=eigen),
        "eigh": row("eigh", "X", to=eigen, UPLO="L"),
        "eigvalsh": row("eigvalsh", "X", to=eigen, uplo=Was("UPLO", "L"), is_test=False),
        "einsum": row("einsum", "Operands*", equation=str),
        "inverse": row("inverse", "Input", to="Output"),
        "lstsq": row(
            "lstsq",
            "X Y",
            Number("rcond", 0.0),
            to="Solution Residuals Rank SingularValues",
            driver="gels",
        ),
        "lu": row("lu", "X", to="Out Pivots Infos", pivot=Was("pivots", True)),
        "lu_unpack": row(
            "lu_unpack", "X Pivots", to="Pmat L U", unpack_ludata=True, unpack_pivots=True
        ),
        "matrix_power": row("matrix_power", "X", n=int),
        "multi_dot": row("multi_dot", "X*"),
        "qr": row("qr", "X", to="Q R", mode="reduced"),
        "svd": row("svd", "X", to="U S VH", full_matrices=False),
        "triangular_solve": row(
            "triangular_solve", "X Y", upper=True, transpose=False, unitriangular=False
        ),
    }

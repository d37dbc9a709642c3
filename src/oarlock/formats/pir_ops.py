"""The table between Oarlock's ops and those of Paddle's PIR, which is read in both directions."""

import functools
import re
from collections.abc import Sequence
from typing import Any

from oarlock.core.dtype import int32
from oarlock.core.op import Op
from oarlock.formats import pir_forms as forms
from oarlock.formats import pir_layers
from oarlock.formats.pir_calls import Call, Field, Given, Row, Word, full, plain, value_of
from oarlock.ops import (
    activations,
    arithmetic,
    bounds,
    comparisons,
    complexes,
    copies,
    floats,
    fourier,
    gathers,
    joins,
    maths,
    optimizers,
    p_norms,
    reductions,
    scans,
    searches,
    softmaxes,
    special,
    statistics,
    trigonometry,
    views,
)
from oarlock.ops import integers as bits
from oarlock.ops.linalg import determinants, eigen, factorizations, singular, solvers
from oarlock.ops.pointwise import Pointwise
from oarlock.ops.rules import promote

_BY_OWN_NAME = {
    maths: "Exp Expm1 Log Log1p Log2 Log10 Sqrt Rsqrt Erf Floor Ceil Trunc Sign Reciprocal "
    "Square Conj",
    trigonometry: "Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh Angle",
    arithmetic: "Add Subtract Multiply Divide FloorDivide Remainder Lerp",
    bounds: "Maximum Minimum Fmax Fmin Clip",
    comparisons: "Equal NotEqual LessThan LessEqual Where",
    activations: "Relu Relu6 Sigmoid Silu Hardswish Gelu Mish Softplus",
    softmaxes: "Softmax LogSoftmax",
    special: "Erfinv Lgamma Logit",
    floats: "Copysign Nextafter",
    bits: "BitwiseAnd BitwiseOr BitwiseXor",
    complexes: "AsReal AsComplex",
    gathers: "GatherNd",
    searches: "Nonzero Argsort Searchsorted",
    scans: "Cumprod",
    views: "Transpose",
    fourier: "FftC2c FftR2c FftC2r",
    determinants: "Det Slogdet",
    eigen: "Eig Eigvals Eigh Eigvalsh",
    factorizations: "Cholesky Lu Qr",
    solvers: "Inverse Solve TriangularSolve",
}
_STEPS = "Sgd Momentum Adagrad Adadelta Rmsprop Rprop Adam Adamax Nadam Radam"


def snake_name(op: type[Op]) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", op.__name__.lstrip("_")).lower()


@functools.cache
def rows() -> list[Row]:
    """An op is spelled by the first row that fits it, and a name is read by its first row."""
    own = [
        getattr(module, name) for module, names in _BY_OWN_NAME.items() for name in names.split()
    ]
    return [
        *[forms.scale(arithmetic.Add, at, lambda n: (1, n)) for at in (0, 1)],
        *[forms.scale(arithmetic.MultiplyByNumber, at, lambda n: (n, 0)) for at in (0, 1)],
        *[forms.scale(arithmetic.Multiply, at, lambda n: (n, 0)) for at in (0, 1)],
        forms.scale(arithmetic.Subtract, 0, lambda n: (-1, n)),
        forms.scale(arithmetic.Subtract, 1, lambda n: (1, -n)),
        forms.scale(arithmetic.DivideByNumber, 1, lambda n: (1 / n, 0)),
        Row(
            "pd_op.scale",
            maths.Negative,
            lambda _, x: ((x, full(-1)), {"bias": 0, "bias_after_scale": True}),
            None,
        ),
        forms.mirrored("pd_op.greater_than", comparisons.LessThan),
        forms.mirrored("pd_op.greater_equal", comparisons.LessEqual),
        *[plain(f"pd_op.{snake_name(kind)}", kind) for kind in own],
        plain("pd_op.multiply", arithmetic.MultiplyByNumber),
        plain("pd_op.divide", arithmetic.DivideByNumber),
        Row(
            "pd_op.pow",
            arithmetic.Power,
            lambda _, x, y: None if y.number is None else ((x,), {"y": y.number}),
            lambda given, x: (arithmetic.Power(), x, given["y"]),
        ),
        plain("pd_op.elementwise_pow", arithmetic.Power),
        plain("pd_op.abs", maths.Absolute),
        plain("pd_op.rint", maths.Rint),
        plain("pd_op.isnan", floats.IsNan),
        plain("pd_op.isinf", floats.IsInf),
        plain("pd_op.isfinite", floats.IsFinite),
        plain("pd_op.leaky_relu", activations.LeakyRelu, negative_slope=Field("slope")),
        plain("pd_op.hardtanh", activations.Hardtanh, t_min=Field("low"), t_max=Field("high")),
        plain("pd_op.elu", activations.Elu, {"slope": 1, "rate": 1}),
        plain("pd_op.polygamma", special.Polygamma, n=Field("order")),
        plain("pd_op.svd", singular.Svd, full_matrices=Field("full")),
        plain("pd_op.svdvals", singular.SingularValues),
        plain("pd_op.take_along_axis", gathers.TakeAlong),
        plain("pd_op.put_along_axis", gathers.PutAlong),
        plain("pd_op.scatter_nd_add", gathers.ScatterNd, {"adds": True}),
        plain("pd_op.cross_entropy_with_softmax", softmaxes.CrossEntropy),
        plain("pd_op.cross_entropy_with_softmax_grad", softmaxes.CrossEntropyGrad),
        plain("pd_op.softmax_grad", softmaxes.SoftmaxGrad),
        plain("pd_op.logsumexp", statistics.LogSumExp, axis=Field("axes")),
        plain("pd_op.p_norm", p_norms.PNorm, axis=Field("axes"), porder=Field("p")),
        plain("pd_op.p_norm", reductions.EuclideanNorm, axis=Field("axes"), porder=2)._replace(
            read=None
        ),
        plain("pd_op.all", reductions.AllTrue, axis=Field("axes")),
        plain("pd_op.any", reductions.AnyTrue, axis=Field("axes")),
        plain("pd_op.argmax", reductions.ArgMax, axis=Field("axes"), keepdims=Field("keepdim")),
        plain("pd_op.argmin", reductions.ArgMin, axis=Field("axes"), keepdims=Field("keepdim")),
        plain("pd_op.cumsum", scans.Cumsum),
        forms.reduction("pd_op.sum", reductions.Sum, dtype=Word("Undefined")),
        forms.reduction("pd_op.mean", reductions.Mean),
        forms.reduction("pd_op.prod", reductions.Prod),
        forms.reduction("pd_op.max", reductions.Max),
        forms.reduction("pd_op.min", reductions.Min),
        forms.with_array("pd_op.reshape", views.Reshape),
        forms.with_array("pd_op.expand", views.BroadcastTo),
        forms.with_array("pd_op.tile", joins.Tile),
        Row("pd_op.slice", views.Slice, forms.write_slice, forms.read_slice),
        plain("pd_op.strided_slice", views.Slice),
        plain("pd_op.set_value_with_tensor", joins.SetSlice),
        Row(
            "pd_op.concat",
            joins.Concat,
            lambda op, *parts: (([*parts], full(op.axis, int32)), {}),
            lambda _, parts, axis: (joins.Concat(value_of(axis)), *parts),
        ),
        Row(
            "pd_op.assign",
            copies.Cast,
            lambda op, x: ((x,), {}) if op.dtype is x.spec.dtype or x.spec.is_number else None,
            lambda _, x: (copies.Cast(x.spec.dtype), x),
        ),
        plain("pd_op.cast", copies.Cast),
        Row(
            "pd_op.full",
            copies.Full,
            forms.write_full,
            lambda given: (
                copies.Full(tuple(given["shape"]), given["dtype"], "cpu"),
                given["value"],
            ),
        ),
        plain("pd_op.full_with_tensor", copies.Full, {"device": "cpu"}),
        *[
            plain(f"pd_op.{name.lower()}_", getattr(optimizers, f"{name}Step"))
            for name in _STEPS.split()
        ],
        *pir_layers.ROWS,
    ]


@functools.cache
def _rows_by_kind() -> dict[type[Op], list[Row]]:
    return {each.kind: [row for row in rows() if row.kind is each.kind] for each in rows()}


def call_for(op: Op, operands: Sequence[Given]) -> Call:
    """Paddle's spelling of a call. An op that Paddle lacks is in the dialect `oarlock`."""
    if factors := pir_layers.without_bias(op, operands):
        return pir_layers.biased(call_for(op, factors), op, operands[-1])
    for row in _rows_by_kind().get(type(op), ()):
        if (parts := row.write(op, *operands)) is not None:
            return Call(row.name, _filled(op, parts[0], operands), parts[1])
    attributes = {field: getattr(op, field) for field in op.fields}
    return Call(f"oarlock.{snake_name(type(op))}", _filled(op, operands, operands), attributes)


def _filled(op: Op, spelled: Sequence[Any], operands: Sequence[Given]) -> list[Any]:
    """Paddle has no numbers, only tensors of the dtype that the op works in."""

    def filled(x: Any) -> Any:
        if not isinstance(x, Given) or x.number is None:
            return x
        if isinstance(op, copies.Cast):
            return full(x.number, op.dtype, ())
        peers = [each.spec for each in operands[isinstance(op, comparisons.Where) :]]
        tensors = [spec for spec in peers if isinstance(op, Pointwise) and not spec.is_number]
        return full(x.number, promote([*tensors[:1], x.spec]), ())

    return [*map(filled, spelled)]


def op_for(call: Call) -> tuple[Any, ...]:
    """The op for a call that `call_for` gave, and then its operands, which may be numbers."""
    for row in rows():
        if row.name == call.name and row.read is not None:
            return row.read(call.attributes, *call.operands)
    raise NotImplementedError(f"Paddle's op {call.name} is not implemented")

"""Layers that Oarlock composes of several ops. As one op, Paddle's passes and tools know them."""

from fractions import Fraction
from typing import Any

from oarlock import ops
from oarlock.core.dtype import float64, int32, uint8
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import filled, pir, pir_results, speller, spells, typed, wanted
from oarlock.formats.spelling.layers import batch_normalized, dropped, flat_parameters
from oarlock.formats.spelling.windows import is_poolable, planar, pooled
from oarlock.ops.windows import Window, Windows
from oarlock.paddle import _args as args
from oarlock.paddle._spelling.tensors import by_counts
from oarlock.paddle.nn.functional.geometry import channels_first, in_format, windows_over

_F = "paddle.nn.functional"
_RNN_MODES = {"lstm": "LSTM", "gru": "GRU", "tanh": "RNN_TANH", "relu": "RNN_RELU"}


def _is_last(data_format: str | None) -> bool:
    return data_format is not None and data_format.upper()[1] != "C"


@spells(f"{_F}.dropout")
def _dropout(x: Tensor, p: Any, axis: Any, training: bool, mode: str, **_: Any) -> Tensor | None:
    if axis is not None:
        return None
    is_test = speller().predicts or not training
    return dropped(x, args.real(p, "p"), mode == "upscale_in_train", is_test)


@spells(f"{_F}.batch_norm")
def _batch_norm(x: Tensor, training: bool, use_global_stats: bool | None, **given: Any) -> Any:
    is_fixed = not training if use_global_stats is None else bool(use_global_stats)
    if not (is_fixed or speller().predicts) or x.spec.rank > 5:
        return None
    return batch_normalized(
        x,
        [given[name] for name in ("running_mean", "running_var", "weight", "bias")],
        x.spec.rank - 1 if _is_last(given["data_format"]) else 1,
        is_test=True,
        use_global_stats=is_fixed,
        **{name: args.real(given[name], name) for name in ("momentum", "epsilon")},
    )[0]


@spells(f"{_F}.group_norm")
def _group_norm(x: Tensor, num_groups: int, epsilon: float, data_format: str, **given: Any) -> Any:
    if x.spec.rank < 3:
        return None
    groups, layout = (
        args.integer(num_groups, "num_groups"),
        "NHWC" if _is_last(data_format) else "NCHW",
    )
    statistics = x.spec.dense((x.spec.shape[0], groups))
    operands = x, *flat_parameters(x, given["weight"], given["bias"])
    settings = {"epsilon": args.real(epsilon, "epsilon"), "groups": groups, "data_format": layout}
    return pir_results("group_norm", operands, [x.spec, statistics, statistics], **settings)[0]


@spells(f"{_F}.instance_norm")
def _instance_norm(x: Tensor, eps: float, data_format: str, **given: Any) -> Any:
    if _is_last(data_format) or not 3 <= x.spec.rank <= 5:
        return None
    statistics = x.spec.dense((x.spec.shape[0] * x.spec.shape[1],))
    operands = x, *flat_parameters(x, given["weight"], given["bias"])
    results = x.spec, statistics, statistics
    return pir_results("instance_norm", operands, results, epsilon=args.real(eps, "eps"))[0]


@spells(f"{_F}.embedding")
def _embedding(x: Tensor, weight: Tensor, padding_idx: Any, **given: Any) -> Tensor | None:
    if given["max_norm"] or given["scale_grad_by_freq"]:
        return None
    rows = weight.spec.shape[0]
    padding = -1 if padding_idx is None else args.integer(padding_idx, "padding_idx") % rows
    return pir("embedding", x, weight, padding_idx=padding) if isinstance(padding, int) else None


@spells(f"{_F}.hardsigmoid")
def _hardsigmoid(x: Tensor, slope: float, offset: float, **_: Any) -> Tensor:
    return pir(
        "hardsigmoid", x, slope=args.real(slope, "slope"), offset=args.real(offset, "offset")
    )


@spells(f"{_F}.prelu")
def _prelu(x: Tensor, weight: Tensor, data_format: str, **_: Any) -> Tensor | None:
    if weight.spec.rank != 1 or weight.spec.dtype is not x.spec.dtype or x.spec.rank < 2:
        return None
    if _is_last(data_format) and speller().is_for_file:  # Paddle's predictor ignores the format
        return None
    layout = "NHWC" if _is_last(data_format) else "NCHW"
    mode = "all" if weight.spec.size == 1 else "channel"
    return pir("prelu", x, weight, data_format=layout, mode=mode)


def _pool(x: Tensor, windows: Windows, layout: str, kind: str, **settings: bool) -> Tensor:
    batch, *others = wanted().shape
    shape = (batch, others[-1], *others[:-1]) if _is_last(layout) else wanted().shape
    return in_format(pooled(x, windows, wanted().dense(shape), kind, **settings), layout)


@spells(*[f"{_F}.avg_pool{count}d" for count in (1, 2, 3)])
def _avg_pool(
    x: Tensor, kernel_size: Any, stride: Any, padding: Any, **given: Any
) -> Tensor | None:
    layout, ceil_mode = given.get("data_format", "NCL"), bool(given["ceil_mode"])
    x, stride = (
        channels_first(x, layout, x.spec.rank - 2),
        kernel_size if stride is None else stride,
    )
    windows = windows_over(x.spec.shape[2:], kernel_size, stride, padding, 1, ceil_mode, layout)
    # Paddle's oneDNN kernel counts a partial window's padding in another way than its own.
    is_whole = given["exclusive"] or not (ceil_mode or any(w.before != w.after for w in windows))
    if given.get("divisor_override") is not None or not is_poolable(windows) or not is_whole:
        return None
    return _pool(x, windows, layout, "avg", exclusive=bool(given["exclusive"]))


def _are_counts(extents: Any) -> bool:
    return all(isinstance(each, int) and each for each in extents)


@spells(*[f"{_F}.adaptive_avg_pool{count}d" for count in (1, 2, 3)])
def _adaptive_avg_pool(x: Tensor, data_format: str = "NCL", **_: Any) -> Tensor | None:
    extents: Any = wanted().shape[1:-1] if _is_last(data_format) else wanted().shape[2:]
    if not _are_counts(extents):
        return None
    x = channels_first(x, data_format, x.spec.rank - 2)
    return _pool(x, tuple(map(Window, extents)), data_format, "avg", adaptive=True)


@spells(*[f"{_F}.adaptive_max_pool{count}d" for count in (1, 2, 3)])
def _adaptive_max_pool(x: Tensor, **_: Any) -> Any:
    """Not as `pool2d`, whose adaptive maximum takes other windows."""
    shape = wanted().shape
    if not _are_counts(shape[2:]):
        return None
    like = wanted().dense(planar(shape))
    found = pir_results(
        f"max_pool{like.rank - 2}d_with_index",
        [ops.reshape(x, planar(x.spec.shape))],
        [like, like.dense(dtype=int32)],
        kernel_size=like.shape[2:],
        adaptive=True,
    )
    pairs = zip(found, speller().wanted, strict=False)
    return [ops.cast(ops.reshape(each, shape), spec.dtype) for each, spec in pairs]


@spells(f"{_F}.interpolate")
def _interpolate(x: Tensor, mode: str, data_format: str | None, **given: Any) -> Any:
    mode, count, factor = mode.lower(), x.spec.rank - 2, given["scale_factor"]
    if speller().is_deferred:
        return by_counts(f"{_F}.interpolate", "size")(
            x=x, mode=mode, data_format=data_format, **given
        )
    if mode == "area" or given["antialias"] or not x.spec.dtype.is_float:
        return None
    extents = wanted().shape[1:-1] if _is_last(data_format) else wanted().shape[2:]
    shape = wanted().shape
    settings: dict[str, Any] = {"out_d": -1, "out_h": -1, "out_w": -1}
    listed = None
    # The sizes say as much as a factor that is exact.
    if factor is not None and not given["recompute_scale_factor"]:
        factors = factor if isinstance(factor, list | tuple) else [factor] * count
        ratios = [Fraction(args.real(each, "scale_factor")) for each in factors]
        old = x.spec.shape[1:-1] if _is_last(data_format) else x.spec.shape[2:]
        rows = zip(old, extents, ratios, strict=True)
        is_exact = all(a * ratio.numerator == b * ratio.denominator for a, b, ratio in rows)
        if not is_exact and not given["align_corners"]:
            return None
    # Paddle's default predictor fails on the two ops that it has oneDNN kernels for.
    if speller().is_for_file and mode in ("nearest", "bilinear") and x.spec.dtype is not float64:
        if mode == "nearest" or 1 in extents:
            return None
        at, mode, count, extents = 1 if _is_last(data_format) else 2, "trilinear", 3, (1, *extents)
        x = ops.reshape(x, (*x.spec.shape[:at], 1, *x.spec.shape[at:]))
        shape = (*shape[:at], 1, *shape[at:])
    if all(isinstance(each, int) for each in extents):
        settings |= dict(zip([*settings][-count:], extents, strict=True))
    else:
        listed = [ops.reshape(typed(ops.size_of(each), int32), (1,)) for each in extents]
    settings["data_format"] = "NHWC" if _is_last(data_format) else "NCHW"  # at any rank
    settings |= {name: given[name] for name in ("align_corners", "align_mode")}
    settings |= {"like": x.spec.dense(shape), "interp_method": mode}
    resized = pir(f"{mode}_interp", x, None, listed, None, **settings)
    return resized if shape == wanted().shape else ops.reshape(resized, wanted().shape)


@spells(f"{_F}.grid_sample")
def _grid_sample(x: Tensor, grid: Tensor, **given: Any) -> Tensor | None:
    settings = {name: given[name] for name in ("mode", "padding_mode", "align_corners")}
    return pir("grid_sample", x, grid, **settings) if grid.spec.dtype is x.spec.dtype else None


@spells("rnn")
def _rnn(x: Tensor, states: Any, lengths: Tensor | None, weights: Any, **given: Any) -> Any:
    """`weights` has each cell's two matrices and two biases, and `x` has its steps first."""
    outputs, *last = speller().wanted
    states = [ops.zeros(each) for each in last] if states is None else states
    listed = [each for part in (slice(2), slice(2, 4)) for cell in weights for each in cell[part]]
    operands = x, states, listed, None if lengths is None else ops.cast(lengths, int32)
    # Paddle has no gradient for the op as it acts after `eval()`. Without dropout, both agree.
    drops = given["training"] and not speller().predicts
    out, _, ends, _ = pir_results(
        "rnn",
        [*operands, filled(0, uint8, (1,))],
        [outputs, Spec((), x.spec.dtype), last, Spec((), x.spec.dtype)],
        mode=_RNN_MODES[given["kind"]],
        dropout_prob=given["dropout"] if drops else 0,
        is_test=False,
        is_bidirec=len(weights) > given["layers"],
        num_layers=given["layers"],
        input_size=weights[0][0].spec.shape[1],
        hidden_size=weights[0][1].spec.shape[1],
    )
    return out, *ends

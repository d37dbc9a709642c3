"""The rules for the legacy ops of layers and losses."""

from typing import Any

from oarlock.formats.legacy.calls import (
    Call,
    Integers,
    Number,
    Operand,
    Rule,
    Was,
    dtype,
    layout,
    row,
)

_RESIZES = {"linear": 1, "bilinear": 2, "bicubic": 2, "nearest": 2, "trilinear": 3}


def rules() -> dict[str, Rule]:
    return {
        **_activations(),
        **_windows(),
        **_norms(),
        **_others(),
        **_losses(),
        **_quantization(),
        **{f"{kind}_interp{end}": _resize(kind) for kind in _RESIZES for end in ("", "_v2")},
    }


def _activations() -> dict[str, Rule]:
    return {
        "brelu": row("hardtanh", "X", t_min=0.0, t_max=24.0),
        "celu": row("celu", "X", alpha=1.0),
        "elu": row("elu", "X", alpha=1.0),
        "gelu": row("gelu", "X", approximate=False),
        "gumbel_softmax": row("gumbel_softmax", "X", temperature=1.0, hard=False, axis=-1),
        "hard_shrink": row("hardshrink", "X", threshold=0.5),
        "hard_sigmoid": row("hardsigmoid", "X", slope=0.2, offset=0.5),
        "leaky_relu": row("leaky_relu", "X", negative_slope=Was("alpha", 0.02)),
        "log_softmax": row("log_softmax", "X", axis=-1),
        "maxout": row("maxout", "X", groups=int, axis=1),
        "mish": row("mish", "X", to="Out", **{"lambda": Was("threshold", 20.0)}),
        "prelu": row("prelu", "X Alpha", data_format=layout(), mode="all"),
        "rrelu": row("rrelu", "X", lower=1 / 8, upper=1 / 3, is_test=False),
        "selu": row("selu", "X", scale=1.0507009873554805, alpha=1.6732632423543772),
        "soft_relu": row("soft_relu", "X", threshold=40.0),
        "softmax": row("softmax", "X", axis=-1),
        "softplus": row("softplus", "X", beta=1.0, threshold=20.0),
        "softshrink": row("softshrink", "X", threshold=Was("lambda", 0.5)),
        "thresholded_relu": row("thresholded_relu", "X", threshold=1.0, value=0.0),
    }


def _steps(axes: int) -> dict[str, Any]:
    return {"strides": [1] * axes, "paddings": [0] * axes}


def _windows() -> dict[str, Rule]:
    def window(axes: int) -> dict[str, Any]:
        order = layout(default="NCHW" if axes == 2 else "NCDHW")
        return {**_steps(axes), "padding_algorithm": "EXPLICIT", "data_format": order}

    def convolution(axes: int) -> dict[str, Any]:
        return {**window(axes), "to": "Output", "groups": 1, "dilations": [1] * axes}

    size, inputs = Integers("output_size"), "Input Filter"
    reach: dict[str, Any] = {"global_pooling": False, "adaptive": False, "ceil_mode": False}
    pool: dict[str, Any] = {**reach, "exclusive": True, "pooling_type": str}
    with_index: dict[str, Any] = {**reach, "to": "Out Mask", "kernel_size": Was("ksize", list)}
    patches: dict[str, Any] = dict.fromkeys(
        ["kernel_sizes", "strides", "paddings", "dilations"], list
    )
    return {
        **{name: row(name, inputs, **convolution(2)) for name in ("conv2d", "depthwise_conv2d")},
        **{
            name: row(name, inputs, size, output_padding=[], **convolution(2))
            for name in ("conv2d_transpose", "depthwise_conv2d_transpose")
        },
        "conv3d": row("conv3d", inputs, **convolution(3)),
        "conv3d_transpose": row(
            "conv3d_transpose", inputs, output_padding=[], output_size=[], **convolution(3)
        ),
        "pool2d": row("pool2d", "X", Integers("ksize"), **pool, **window(2)),
        "pool3d": row("pool3d", "X", kernel_size=Was("ksize", list), **pool, **window(3)),
        "max_pool2d_with_index": row("max_pool2d_with_index", "X", **with_index, **_steps(2)),
        "max_pool3d_with_index": row("max_pool3d_with_index", "X", **with_index, **_steps(3)),
        "unpool": row(
            "unpool",
            "X Indices",
            size,
            ksize=list,
            strides=[1, 1],
            padding=Was("paddings", [0, 0]),
            data_format=layout(),
        ),
        "unpool3d": row(
            "unpool3d", "X Indices", ksize=list, output_size=list, data_format="NCDHW", **_steps(3)
        ),
        "fold": row("fold", "X", to="Y", output_sizes=list, **patches),
        "unfold": row("unfold", "X", to="Y", **patches),
    }


def _norms() -> dict[str, Rule]:
    order = layout("data_layout")
    batch_norm = row(
        "batch_norm",
        "X Mean Variance Scale? Bias?",
        to="Y",
        is_test=False,
        momentum=_momentum,
        epsilon=1e-5,
        data_format=order,
        use_global_stats=False,
        trainable_statistics=False,
    )
    affine, moments = "X Scale? Bias?", "Y Mean Variance"
    return {
        **dict.fromkeys(["batch_norm", "sync_batch_norm"], batch_norm),
        "affine_channel": row("affine_channel", "X Scale Bias", data_layout=order),
        "group_norm": row(
            "group_norm", affine, to="Y", epsilon=1e-5, groups=int, data_format=order
        ),
        "instance_norm": row("instance_norm", affine, to="Y", epsilon=1e-5),
        "layer_norm": row("layer_norm", affine, to=moments, epsilon=1e-5, begin_norm_axis=1),
        "lrn": row("lrn", "X", n=5, k=2.0, alpha=1e-4, beta=0.75, data_format=layout()),
        "norm": row("norm", "X", axis=int, epsilon=1e-10, is_test=False),
        "spectral_norm": row("spectral_norm", "Weight U V", dim=0, power_iters=1, eps=1e-12),
    }


def _momentum(call: Call) -> Any:
    call.names("MomentumTensor")  # only training reads it, and then the attribute stands in
    return call.attribute("momentum", 0.9)


def _resize(kind: str) -> Rule:
    def scale(call: Call) -> Any:
        if isinstance(call.op.attributes.get("scale", []), list):
            return call.attribute("scale", [])
        factor = call.attribute("scale", float)  # the first version has one for all axes
        return [factor] * _RESIZES[kind] if factor.real > 0 else []

    return row(
        f"{kind}_interp",
        "X OutSize? SizeTensor*? Scale?",
        data_format=layout("data_layout"),
        out_d=0,
        out_h=0,
        out_w=0,
        scale=scale,
        interp_method=kind,
        align_corners=True,
        align_mode=1,
    )


def _without_last_axis(slot: str) -> Operand:
    """Paddle 1 wanted indices as a column."""
    return lambda call: call.emit("squeeze", call.one(slot), call.integers([-1]))


def _others() -> dict[str, Rule]:
    depth = Number("depth", -1, "depth_tensor")
    return {
        "affine_grid": row(
            "affine_grid",
            "Theta",
            Integers("output_shape", "OutputShape"),
            to="Output",
            align_corners=True,
        ),
        "bilinear_tensor_product": row("bilinear", "X Y Weight Bias?"),
        "channel_shuffle": row("channel_shuffle", "X", groups=int, data_format=layout()),
        "shuffle_channel": row("channel_shuffle", "X", groups=Was("group", 1), data_format="NCHW"),
        "dropout": row(
            "dropout",
            "X Seed?",
            Number("dropout_prob", 0.5),
            is_test=False,
            mode=Was("dropout_implementation", "downgrade_in_infer"),
            seed=0,
            fix_seed=False,
        ),
        "fc": row("fc", "Input W Bias?", in_num_col_dims=1, activation_type=""),
        "flash_attn": row(
            "flash_attn",
            "q k v fixed_seed_offset? attn_mask?",
            to="out",
            dropout=0.0,
            causal=False,
            is_test=False,
        ),
        "fused_softmax_mask": row("fused_softmax_mask", "X Mask"),
        "fused_softmax_mask_upper_triangle": row("fused_softmax_mask_upper_triangle", "X"),
        "grid_sampler": row(
            "grid_sample",
            "X Grid",
            to="Output",
            mode="bilinear",
            padding_mode="zeros",
            align_corners=True,
        ),
        "label_smooth": row("label_smooth", "X PriorDist?", epsilon=0.0),
        "lookup_table": row(
            "embedding", _without_last_axis("Ids"), "W", padding_idx=-1, sparse=False
        ),
        "lookup_table_v2": row("embedding", "Ids W", padding_idx=-1, sparse=False),
        "one_hot": row("one_hot", _without_last_axis("X"), depth),
        "one_hot_v2": row("one_hot", "X", depth),
        "pad3d": row(
            "pad3d",
            "X",
            Integers("paddings", "Paddings"),
            mode="constant",
            pad_value=Was("value", 0.0),
            data_format="NCDHW",
        ),
        "pixel_shuffle": row("pixel_shuffle", "X", upscale_factor=1, data_format=layout()),
        "pixel_unshuffle": row("pixel_unshuffle", "X", downscale_factor=1, data_format=layout()),
        "rnn": row(
            "rnn",
            "Input PreState* WeightList* SequenceLength? DropoutState?",
            to="Out - State*",
            dropout_prob=0.0,
            is_bidirec=False,
            input_size=10,
            hidden_size=100,
            num_layers=1,
            mode="RNN_TANH",
            seed=0,
            is_test=False,
        ),
        "sequence_mask": row(
            "sequence_mask",
            "X",
            Number("maxlen", -1, "MaxLenTensor"),
            to="Y",
            out_dtype=dtype("out_dtype", 3),
        ),
        "temporal_shift": row(
            "temporal_shift", "X", seg_num=int, shift_ratio=0.25, data_format=layout()
        ),
        "viterbi_decode": row(
            "viterbi_decode", "Input Transition Length", to="Scores Path", include_bos_eos_tag=True
        ),
    }


def _quantization() -> dict[str, Rule]:
    grid: dict[str, Any] = {"bit_length": 8, "round_type": 1}
    linear: dict[str, Any] = {"to": "Y", "quant_axis": 0, "bit_length": 8, "only_observer": False}
    given, whole = "X Scale ZeroPoint? InAccum? InState?", grid | {"to": "Out OutScale"}
    by_channel = whole | {"quant_axis": 0}
    made = {
        "quantize_linear": (given, {**linear, "round_type": 0}),
        "dequantize_linear": (given, linear),
        "fake_quantize_abs_max": ("X", whole),
        "fake_quantize_dequantize_abs_max": ("X", whole),
        "fake_channel_wise_quantize_abs_max": ("X", by_channel),
        "fake_channel_wise_quantize_dequantize_abs_max": ("X", by_channel),
        "fake_quantize_range_abs_max": ("X InScale Iter?", grid),
        "fake_quantize_moving_average_abs_max": ("X InScale InAccum? InState?", grid),
        "fake_quantize_dequantize_moving_average_abs_max": ("X InScale InAccum? InState?", grid),
        "fake_dequantize_max_abs": ("X Scale", {"max_range": float}),
        "dequantize_abs_max": ("X Scale", {"max_range": float}),
        "fake_channel_wise_dequantize_max_abs": (
            "X Scales*",
            {"quant_bits": [8], "quant_axis": 0, "x_num_col_dims": 1},
        ),
        "moving_average_abs_max_scale": ("X InAccum? InState?", {}),
    }
    return {name: row(name, slots, **attributes) for name, (slots, attributes) in made.items()}


def _losses() -> dict[str, Rule]:
    return {
        "bce_loss": row("bce_loss", "X Label"),
        "hierarchical_sigmoid": row(
            "hsigmoid_loss", "X Label W Bias? PathTable? PathCode?", num_classes=2
        ),
        "identity_loss": row("identity_loss", "X", reduction=1),
        "warpctc": row(
            "warpctc",
            "Logits Label LogitsLength? LabelLength?",
            to="Loss",
            blank=0,
            norm_by_times=False,
        ),
        "warprnnt": row(
            "warprnnt",
            "input label input_lengths label_lengths",
            to="loss",
            blank=0,
            fastemit_lambda=0.0,
        ),
        "huber_loss": row("huber_loss", "X Y", delta=float),
        "kldiv_loss": row("kldiv_loss", "X Target", to="Loss", reduction="mean", log_target=False),
        "log_loss": row("log_loss", "Predicted Labels", to="Loss", epsilon=float),
        "margin_cross_entropy": row(
            "margin_cross_entropy",
            "Logits Label",
            to="Softmax Loss",
            margin1=1.0,
            margin2=0.5,
            margin3=0.0,
            scale=64.0,
        ),
        "nll_loss": row("nll_loss", "X Label Weight?", ignore_index=-100, reduction="mean"),
        "sigmoid_cross_entropy_with_logits": row(
            "sigmoid_cross_entropy_with_logits",
            "X Label pos_weight?",
            normalize=False,
            ignore_index=-100,
        ),
        "softmax_with_cross_entropy": row(
            "cross_entropy_with_softmax",
            "Logits Label",
            to="Softmax Loss",
            soft_label=False,
            use_softmax=True,
            numeric_stable_mode=True,
            ignore_index=-100,
            axis=-1,
        ),
    }

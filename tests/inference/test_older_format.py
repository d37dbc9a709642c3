"""Programs in the protobuf format that real Paddle writes give its outputs."""

from imported_models import imports

test_layers_agree = imports(
    """
    net = nn.Sequential(nn.Conv2D(3, 4, 3, 2, [1, 0, 2, 1]), nn.BatchNorm2D(4), nn.Hardswish())
        net.append(nn.Conv2D(4, 4, 3, groups=4, padding="SAME")).append(nn.AdaptiveAvgPool2D(2))
        net.append(nn.Flatten()).append(nn.Dropout(0.3, mode="downscale_in_infer")).eval()
        nn.Linear(16, 3)(net(floats(2, 3, 9, 8, open=True)))
    nn.LayerNorm(8)(nn.Embedding(10, 8, padding_idx=0)(ints(2, 5)))
    nn.$net(3, 4, 2, "bidirect")(floats(2, 5, 3, open=True))
    """,
    net="LSTM GRU",
)

test_other_layers_agree = imports(
    """
    nn.Conv3D(2, 2, 2)(floats(1, 2, 3, 3, 3))
    nn.Conv2DTranspose(2, 2, 2, 2, groups=2)(floats(1, 2, 3, 3))
    x = floats(2, 4, 3, 3); nn.GroupNorm(2, 4)(x), nn.InstanceNorm2D(4)(x), nn.PReLU(4)(x)
    x = floats(7)
        F.hardshrink(x), F.softsign(x), F.tanhshrink(x), F.thresholded_relu(x), F.mish(x)
    x = floats(1, 2, 3, 4); F.interpolate(x, None, 1.5, "bicubic")
    F.interpolate(floats(1, 2, 3, 4), given([5, 2], "int32"))
    x = floats(1, 2, 3, 4); F.interpolate(x, [paddle.shape(x)[3], 7], mode="bilinear")
    F.interpolate(floats(1, 2, 3), [5], mode="linear", data_format="NCW")
    F.interpolate(floats(1, 1, 2, 3, 2), None, 2, "trilinear", True, data_format="NCDHW")
    """,
    compiled=False,
)

test_tensor_functions_agree = imports(
    """
    x = floats(4, 6, open=True)
        x.reshape([0, paddle.shape(x)[1] // 2, -1]), x[1], x[-1, 2], x[::2, 1]
    x = floats(4, 6); paddle.split(x, 2), paddle.split(x, [1, given([2], "int32") * 1, -1], 1)
    x = floats(3, 4); x.mean(), x.prod(0), x.max(given([1])), x.mean([0, 1], keepdim=True)
    x = floats(3, 4); x.topk(given([2], "int32")), x.cumsum(given(1)), x.pow(2), x.norm("fro")
    op("reduce_sum", dict(X=ints(3, 4, dtype="int32")), "Out:int64", dim=[1], out_dtype=3,
        in_dtype=2)
    op("reduce_amax", dict(X=floats(3, 4)), dim=[1] * (not $flag), reduce_all=$flag)
    op("arg_max", dict(X=floats(3, 4)), "Out:int64", axis=0)
    op("tril_triu", dict(X=floats(3, 4)), diagonal=1, lower=$flag)
    op("isclose", dict(Input=floats(9), Other=floats(9)), "Out:bool", atol="0.8")
    x = ints(3, 4)
        x.clip(max=2), x.clip(3), x.repeat_interleave(2), x.repeat_interleave(ints(3), 0)
    paddle.full([2], 2**40 + 1, "int64") + ints(2), paddle.full([given(2), 3], -np.inf)
    [paddle.full([2], given([1.5], "float32")), paddle.eye(3),
        paddle.eye(2, 3), paddle.arange(given(5))]
    x = floats(3, 4)
        paddle.static.setitem(x, (0, slice(1, 3)), 7.0), paddle.static.setitem(x, 1, floats(4))
    paddle.assign(np.array([[1.5, 2]], "float32")) * floats(2), paddle.assign([1, 2]) + ints(2)
    paddle.diagonal_scatter(floats(3, 4), floats(3))
    paddle.linalg.matrix_rank(floats(3, 4), given(1.0, "float32"))
    paddle.linalg.matrix_rank(floats(3, 4))
    """,
    compiled=False,
    flag="False True",
)

test_ops_of_paddle_1_agree = imports(
    """
    op("elementwise_$f", dict(X=floats(2, 3, 3), Y=floats(3, low=1)), axis=1)
    op("elementwise_sub", dict(X=floats(3), Y=floats(3, 3, 3)), axis=0)
    op("mul", dict(X=floats(2, 3, 2, 2), Y=floats(4, 2, 3)), x_num_col_dims=2)
    op("matmul", dict(X=floats(2, 3, 4), Y=floats(2, 3, 2)), transpose_X=True, alpha=0.5)
    op("lookup_table", dict(W=floats(10, 3), Ids=ints(4, 2, 1)), padding_idx=$padding)
    settings = dict(scale=1.5, interp_method="$resize", align_corners=False)
        op("$resize_interp", dict(X=floats(1, 2, 3, 4)), **settings)
    op("bilinear_interp", dict(X=floats(1, 2, 3, 4)), out_h=5, out_w=3)
    op("flatten2", dict(X=floats(2, 3, 4)), "Out:float32 XShape:float32", axis=$axis)[0]
    op("scale", dict(X=floats(3)), scale=2.0, bias=1.0, bias_after_scale=False)
    op("pool2d", dict(X=floats(1, 2, 2, 6)), ksize=[3, 2], strides=[3, 2], pooling_type="avg")
    op("pool2d", dict(X=floats(1, 2, 3, 4)), ksize=[2, 2], global_pooling=True, pooling_type="max")
    op("top_k", dict(X=floats(2, 5)), "Out:float32 Indices:int64", k=2)
    inputs = dict(X=floats(2, 3, 2, 2), Scale=floats(3), Bias=floats(3))
        op("affine_channel", inputs, data_layout="NCHW")
    op("fill_constant_batch_size_like", dict(Input=floats(3, 2)), shape=[-1, 4], value=2.0)
    op("lrn", dict(X=floats(1, 6, 2, 2)), "Out:float32 MidOut:float32", alpha=0.1)[0]
    op("shuffle_channel", dict(X=floats(1, 6, 2, 2)), group=2)
    op("pow", dict(X=floats(3, low=1), FactorTensor=floats(1)))
    """,
    compiled=False,
    f="add div",
    padding="-1 5",
    resize="nearest bilinear",
    axis="0 2",
)

# Paddle 3.3 computes `dequantize_linear` rightly only in this format.
test_quantised_values_agree = imports(
    """
    inputs = dict(Scale=floats(4, low=1), ZeroPoint=given(np.zeros(4, "float32")))
        (levels,) = op("quantize_linear", dict(X=floats(3, 4), **inputs), "Y:float32", quant_axis=1)
        levels, op("dequantize_linear", dict(X=levels, **inputs), "Y:float32", quant_axis=1)
    levels, scale = op("fake_quantize_abs_max", dict(X=floats(3, 4)), SCALED)
        levels, op("fake_dequantize_max_abs", dict(X=levels, Scale=scale), max_range=127.0)
    op("fake_quantize_$stored_abs_max", dict(X=floats(9), InScale=floats(1, low=1)), SCALED,
        is_test=True)[0]
    op("fake_channel_wise_dequantize_max_abs", dict(X=floats(3, 3), Scales=[floats(3)]))
    inputs = dict(X=floats(2, 3, 3), Scales=[floats(3), floats(1)])
        op("fake_channel_wise_dequantize_max_abs", inputs, quant_bits=[8, 4], x_num_col_dims=$axis)
    """,
    compiled=False,
    setup='SCALED = "Out:float32 OutScale:float32"\n',
    stored="range moving_average",
    axis="1 2",
)

test_branches_and_loops_agree = imports(
    """
    x = floats(3, low=1)
        S.cond(x.mean() > $limit, lambda: (x * 2, x), lambda: (x[:1] - 1, x + 1))
    x = floats(3, low=1); S.cond(x.mean() > $limit, lambda: (1, x), lambda: (2, -x))
    x = floats(3, low=1)
        S.case([(x.mean() > 99, lambda: x * 2), (x.mean() > $limit, lambda: -x)], lambda: x + 1)
    turn = lambda i, x: (i + 1, S.cond(i % 2 == 0, lambda: x * 2, lambda: x - 1))
        S.while_loop(lambda i, x: i < $limit, turn, [ints(1, high=1) + 0, floats(2) + 0])
    inner = lambda x: S.while_loop(lambda y: y.mean() < 10, lambda y: y * 2, [x + 0])[0]
        start = [ints(1, high=1) + 0, floats(2, low=1) + 0]
        S.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, inner(x) / 3), start)
    x, items = floats(4, 2), paddle.tensor.create_array("float32")
        turn = lambda i: [paddle.tensor.array_write(x[i[0]] * 2, i, items), i + 1][1]
        S.while_loop(lambda i: i < 3, turn, [paddle.zeros([1], "int64")])
        second = paddle.tensor.array_read(items, paddle.ones([1], "int64"))
        joined = paddle.stack(items), paddle.concat(items)
        joined, paddle.tensor.array_length(items), second, items[0], paddle.stack(items[1:])
    x = floats(3); S.static_pylayer(lambda x: x * x + 1, [x]) * 2
    x = floats(3, low=1); S.control_flow.Assert(x.mean() > 0); paddle.static.Print(x) + 1
    """,
    limit="0 7",
)

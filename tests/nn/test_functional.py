"""`paddle.nn.functional` gives real Paddle's values, gradients and exception classes."""

from against_paddle import agrees, refuses

test_activations = agrees(
    """
    F.$name(leaf(3, 5, low=-8, high=8))
    F.$name(leaf())
    F.$name(leaf(0, 3))
    """,
    name=[
        "relu",
        "relu6",
        "leaky_relu",
        "elu",
        "gelu",
        "sigmoid",
        "tanh",
        "silu",
        "swish",
        "softplus",
        "mish",
        "hardtanh",
        "hardsigmoid",
        "hardswish",
        "softmax",
        "log_softmax",
    ],
)

test_activation_settings = agrees("""
    F.leaky_relu(leaf(7), 0.3)
    F.elu(leaf(7), 0.5)
    F.gelu(leaf(7), True)
    F.gelu(input=leaf(7), approximate="tanh")
    F.softplus(leaf(9), 2, 1)
    F.softplus(leaf(9, dtype="float64"))
    F.hardtanh(leaf(9), -0.5, 1.5)
    F.hardsigmoid(leaf(9), 0.4, 0.3)
    x = leaf(4) * 1; F.silu(x, True); x
    F.softmax(leaf(2, 3, 4), 1)
    F.softmax(leaf(2, 3), dim=0, dtype="float64")
    F.log_softmax(leaf(2, 3), 0, "float64")
""")

test_linear_and_embedding = agrees("""
    F.linear(leaf(2, 3, 4), leaf(4, 5), leaf(5))
    F.linear(leaf(4), leaf(4, 5), leaf(5))
    F.linear(leaf(3, 4), leaf(4, 5))
    F.linear(leaf(3, 4), leaf(4, 1), leaf(5))
    F.embedding(ints(2, 3), leaf(10, 4))
    F.embedding(ints(dtype="int32"), leaf(10, 4))
    F.embedding(T([0, 4, 2]), leaf(5, 3), padding_idx=-1)
    F.embedding(T([1, 1, 2, 1]), leaf(5, 3), scale_grad_by_freq=True)
    w = floats(5, 3); F.embedding(T([1, 3, 1]), w, max_norm=1.0), w
    w = floats(5, 3); F.embedding(T([1, 3]), w, max_norm=1.0, norm_type=1), w
    F.one_hot(ints(2, 3, high=4), 4)
    F.one_hot(T([0, 2]))
""")

test_dropout_without_chance = agrees("""
    F.dropout(leaf(5), 0.0)
    F.dropout(leaf(5), 1.0)
    F.dropout(leaf(5), 0.3, training=False)
    F.dropout(leaf(2, 5), 0.3, training=False, mode="downscale_in_infer")
    F.dropout(leaf(0, 2), 0.3)
""")

test_convolution = agrees(
    """
    F.conv2d(leaf(2, 4, 7, 6), leaf(6, 4, 3, 2), leaf(6), $settings)
    """,
    settings=[
        "",
        "stride=2, padding=1",
        "stride=[2, 1], padding=[1, 2], dilation=(1, 2)",
        "padding=[1, 0, 2, 1]",
        "padding=[[0, 0], [0, 0], [1, 2], [0, 1]]",
        "stride=2, padding='same'",
        "padding='SAME', dilation=2",
        "padding='valid'",
    ],
)

test_convolution_layouts = agrees("""
    F.conv2d(leaf(2, 4, 5, 5), leaf(6, 2, 3, 3), groups=2)
    F.conv2d(leaf(2, 4, 5, 5), leaf(4, 1, 3, 3), leaf(4), groups=4)
    F.conv2d(leaf(2, 5, 5, 3), leaf(4, 3, 3, 3), leaf(4), padding=1, data_format="NHWC")
    F.conv2d(leaf(2, 3, 5, 5), leaf(4, 3, 3, 3), leaf(1))
    F.conv2d(leaf(1, 1, 4, 4, dtype="float64"), leaf(2, 1, 2, 2, dtype="float64"))
    F.conv2d(floats(0, 3, 5, 5), floats(4, 3, 3, 3))
    F.conv2d(leaf(1, 1, 5, 5), leaf(1, 1, 2, 2), stride=[np.int64(2), 1])
""")

test_pooling = agrees(
    """
    F.$pool(leaf(2, 3, 7, 6), 2)
    F.$pool(leaf(2, 3, 7, 6), [3, 2], [2, 1], [1, 0])
    F.$pool(leaf(2, 3, 7, 6), 3, 2, 1, ceil_mode=True)
    F.$pool(leaf(2, 3, 7, 6), 3, 2, "same")
    F.$pool(leaf(2, 7, 6, 3), 2, data_format="NHWC")
    F.$pool(leaf(1, 1, 2, 4), 3)
    F.$pool(floats(0, 3, 4, 4), 2)
    F.adaptive_$pool(leaf(2, 3, 6, 4), 1)
    F.adaptive_$pool(leaf(2, 3, 6, 4), 2)
    F.adaptive_$pool(leaf(2, 3, 7, 5), [3, None])
    F.adaptive_$pool(leaf(1, 2, 3, 3), 5)
    """,
    pool=["max_pool2d", "avg_pool2d"],
)

test_pooling_settings = agrees("""
    y, at = F.max_pool2d(leaf(2, 2, 5, 5), 3, 2, 1, return_mask=True); y, at.numpy()
    y, at = F.adaptive_max_pool2d(leaf(2, 2, 4, 4), 2, True); y, at.numpy()
    y, at = F.adaptive_max_pool2d(leaf(2, 2, 5, 7), 3, True); y, at.numpy()
    F.avg_pool2d(leaf(1, 2, 5, 5), 3, 2, 1, exclusive=False)
    F.avg_pool2d(leaf(1, 2, 6, 6), 3, 2, 1, ceil_mode=True, exclusive=False)
    F.avg_pool2d(leaf(1, 2, 5, 5), 2, divisor_override=3)
    F.adaptive_avg_pool2d(leaf(2, 5, 5, 3), 2, "NHWC")
""")

test_normalisation = agrees("""
    m, v = floats(3), floats(3, low=1); F.batch_norm(leaf(4, 3, 2, 2), m, v, leaf(3), leaf(3)), m
    m, v = floats(3), floats(3, low=1); F.batch_norm(leaf(4, 3, 2), m, v, training=True), m, v
    m, v = floats(3), floats(3, low=1)
        F.batch_norm(leaf(4, 2, 2, 3), m, v, leaf(3), leaf(3), True, 0, 0.1, "NHWC"), m, v
    m, v = floats(3), floats(3, low=1)
        F.batch_norm(leaf(4, 3), m, v, leaf(3), leaf(3), True, use_global_stats=True), m, v
    m, v = floats(3), floats(3, low=1); F.batch_norm(floats(1, 3), m, v, training=True), m, v
    F.layer_norm(leaf(2, 3, 4), 4)
    F.layer_norm(leaf(2, 3, 4), [3, 4], leaf(12), leaf(12), 0.001)
    F.layer_norm(leaf(2, 5), [5], None, leaf(5), eps=0.001)
""")

test_losses = agrees(
    """
    F.mse_loss(leaf(3, 4), leaf(4), $reduction)
    F.cross_entropy(leaf(6, 4), ints(6, high=4), reduction=$reduction)
    F.cross_entropy(leaf(6, 4), ints(6, 1, high=4, dtype="int32"), reduction=$reduction)
    F.cross_entropy(leaf(2, 4, 3), ints(2, 3, high=4), axis=1, reduction=$reduction)
    F.cross_entropy(leaf(3, 4), T([1, 2, 1]), None, 2, $reduction)
    F.cross_entropy(leaf(3, 4), T([1, -100, 1]), reduction=$reduction)
    F.cross_entropy(leaf(3, 4), T([1, 2, 0]), floats(4, low=1), 2, $reduction)
    F.cross_entropy(leaf(3, 4), F.softmax(floats(3, 4)), soft_label=True, reduction=$reduction)
    F.cross_entropy(leaf(3, 4), F.softmax(floats(3, 4)), floats(4, low=1), -100, $reduction, True)
    F.cross_entropy(leaf(3, 4), T([1, 2, 0]), label_smoothing=0.2, reduction=$reduction)
    F.cross_entropy(F.softmax(leaf(3, 4)), T([1, 2, 0]), use_softmax=False, reduction=$reduction)
    x, y = F.softmax(leaf(3, 4)), F.softmax(floats(3, 4))
        F.cross_entropy(x, y, soft_label=True, use_softmax=False, reduction=$reduction)
    """,
    reduction=["'mean'", "'sum'", "'none'"],
)

test_bad_arguments = refuses("""
    F.relu(ints(3))
    F.relu([1.0])
    F.softmax(floats(2, 3), 2)
    F.linear(floats(2, 3), floats(4, 5))
    F.linear(np.ones((2, 3), "float32"), floats(3, 5))
    F.dropout(floats(3), 1.5)
    F.dropout(floats(3), "half")
    F.dropout(floats(3), mode="other")
    F.dropout(floats(3, 2), axis=2)
    F.embedding(floats(3), floats(5, 2))
    F.embedding(T([5]), floats(5, 2))
    F.embedding(T([-2]), floats(5, 2))
    F.embedding(T([1]), floats(5))
    F.embedding(T([1]), floats(5, 2), padding_idx=5)
    F.one_hot(T([4]), 3)
    F.conv2d(floats(3, 5, 5), floats(2, 3, 3, 3))
    F.conv2d(floats(1, 3, 5, 5), floats(2, 3, 3))
    F.conv2d(floats(1, 3, 5, 5), floats(2, 2, 3, 3))
    F.conv2d(floats(1, 3, 5, 5), floats(2, 3, 3, 3), stride=0)
    F.conv2d(floats(1, 3, 5, 5), floats(2, 3, 3, 3), stride=1.5)
    F.conv2d(floats(1, 3, 5, 5), floats(2, 3, 3, 3), stride=[1, 1, 1])
    F.conv2d(floats(1, 3, 5, 5), floats(2, 3, 3, 3), groups=0)
    F.conv2d(floats(1, 3, 5, 5), floats(2, 3, 3, 3), padding="full")
    F.conv2d(floats(1, 3, 5, 5), floats(2, 3, 3, 3), padding=[[1, 1], [0, 0], [0, 0], [0, 0]])
    F.conv2d(floats(1, 3, 5, 5), floats(2, 3, 3, 3), data_format="CHWN")
    F.conv2d(floats(1, 3, 5, 5), floats(2, 3, 3, 3, dtype="float64"))
    F.max_pool2d(floats(1, 1, 4, 4), 2, padding="valid", ceil_mode=True)
    F.max_pool2d(floats(1, 4, 4, 1), 2, return_mask=True, data_format="NHWC")
    F.avg_pool2d(floats(4, 4), 2)
    F.batch_norm(floats(3), floats(3), floats(3))
    F.batch_norm(floats(2, 3), floats(3), floats(3), floats(4), floats(4))
    F.batch_norm(floats(2, 3), None, floats(3))
    F.batch_norm(floats(2, 3), floats(3), floats(3), data_format="CN")
    F.layer_norm(floats(2, 3), 4)
    F.layer_norm(floats(2, 3), 3, floats(4))
    F.mse_loss(floats(3), floats(3), "max")
    F.mse_loss(floats(3), floats(4))
    F.cross_entropy(floats(), T(0))
    F.cross_entropy(floats(2, 3), T([0, 3]))
    F.cross_entropy(floats(2, 3), T([0, 1, 2]))
    F.cross_entropy(floats(2, 3), T([0, 1]), floats(4))
    F.cross_entropy(floats(2, 3), T([0, 1]), reduction="max")
    F.cross_entropy(floats(2, 3), floats(2, 3), soft_label=True, ignore_index=1)
""")

"""Each layer gives real Paddle's results, gradients, state, names and repr."""

from against_paddle_training import agrees, refuses

test_activations = agrees(
    "tried(nn.$layer, leaf(3, 4))",
    layer=[
        "ReLU()",
        "ReLU6()",
        "LeakyReLU(0.2)",
        "ELU(0.5)",
        "GELU(True)",
        "Sigmoid()",
        "Silu()",
        "Swish()",
        "Tanh('t')",
        "Softplus(2)",
        "Mish()",
        "Hardtanh(-0.5)",
        "Hardsigmoid()",
        "Hardswish()",
        "Softmax(0)",
        "LogSoftmax()",
        "Identity(3)",
        "Flatten(0)",
        "Dropout(0.4).eval()",
    ],
)

test_layers_over_images = agrees(
    "tried(nn.$layer, leaf(2, 4, 6, 5))",
    layer=[
        "Conv2D(4, 3, 3)",
        "Conv2D(4, 6, [3, 2], 2, 1, 2, 2, bias_attr=False)",
        "Conv2D(4, 2, 3, padding='same', bias=False)",
        "Conv2D(4, 2, 3, padding=2, padding_mode='reflect')",
        "Conv2D(4, 2, 3, padding=1, padding_mode='replicate')",
        "Conv2D(5, 2, 3, padding=1, padding_mode='circular', data_format='NHWC')",
        "BatchNorm2D(4)",
        "BatchNorm2D(4).eval()",
        "BatchNorm2D(5, 0.5, 0.1, data_format='NHWC')",
        "BatchNorm2D(4, weight_attr=False, bias_attr=False)",
        "BatchNorm2D(4, use_global_stats=True)",
        "LayerNorm([6, 5], 0.001)",
        "LayerNorm(5, bias=False)",
        "LayerNorm(5, elementwise_affine=False)",
        "MaxPool2D(2)",
        "AvgPool2D(3, 2, 1, exclusive=False)",
        "AdaptiveAvgPool2D([2, 3])",
        "AdaptiveMaxPool2D(2)",
        "Flatten(1, 2)",
        "Linear(5, 3)",
        "Linear(5, 3, bias_attr=False, name='head')",
        "Sequential(nn.Conv2D(4, 2, 3), nn.Sequential(nn.ReLU(), nn.Flatten()))",
    ],
)

test_other_layers = agrees("""
    tried(nn.BatchNorm1D(3), leaf(5, 3))
    tried(nn.BatchNorm1D(3, data_format="NLC"), leaf(5, 2, 3))
    tried(nn.Embedding(10, 3), ints(2, 4))
    tried(nn.Embedding(10, 3, padding_idx=-2), T([8, 1]))
    e = nn.Embedding(4, 3, 1); e.padding_idx, e.weight[1]
    e = nn.Embedding(4, 3, _weight=floats(4, 3), _freeze=True); e(T([2]))
    nn.CrossEntropyLoss(floats(4, low=1), 1, "sum")(leaf(5, 4), target=ints(5, high=4))
    tried(nn.MSELoss("none"), leaf(5), floats(5))
    paddle.set_default_dtype("float64"); tried(nn.Linear(2, 3), leaf(4, 2, dtype="float64"))
""")

test_attention = agrees(
    """
    tried(nn.MultiHeadAttention(8, 2), leaf(2, 3, 8))
    m = nn.MultiHeadAttention(8, 2, kdim=3, vdim=5, need_weights=True)
        tried(m, leaf(2, 3, 8), leaf(2, 4, 3), leaf(2, 4, 5), floats(2, 1, 3, 4))
    tried(nn.MultiHeadAttention(8, 2), leaf(2, 2, 8), attn_mask=T([[True, False], [True, True]]))
    tried(nn.MultiHeadAttention(8, 2, 0.5).eval(), leaf(2, 2, 8), attn_mask=T([[1, 0], [1, 1]]))
    m, x = fixed(nn.MultiHeadAttention(8, 2)), leaf(2, 3, 8)
        _, cache = m(x, cache=m.gen_cache(x))
        m(x[:, :1], cache=m.gen_cache(*cache))
    m, x = fixed(nn.MultiHeadAttention(8, 2)), leaf(2, 3, 8)
        m(leaf(2, 1, 8), cache=m.gen_cache(x, x, m.StaticCache))
    tried(nn.TransformerEncoderLayer(8, 2, 12, 0.0), leaf(2, 3, 8), floats(3, 3))
    m = nn.TransformerEncoderLayer(8, 2, 12, 0.1, "gelu", 0.2, 0.3, True, bias_attr=[False, None])
        tried(m.eval(), leaf(2, 3, 8))
    m = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 4, 0.0), 2, nn.LayerNorm(8))
        tried(m, leaf(2, 3, 8))
    m, x = fixed(nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 4, 0.0), 2)), leaf(2, 3, 8)
        m(x, cache=m.gen_cache(x))
    """,
    tolerance=1e-4,
)

test_names_of_parameters = agrees(
    "m = fresh(lambda: nn.$layer); m.full_name(), [(k, p.name) for k, p in m.named_parameters()]",
    layer=[
        "Sequential(nn.Linear(2, 2), nn.Linear(2, 2, 'own', nn.initializer.Constant()))",
        "Conv2D(1, 1, 1)",
        "BatchNorm2D(2)",
        "BatchNorm1D(2, name='bn')",
        "Embedding(2, 2)",
        "LeakyReLU()",
        "TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4), 2)",
    ],
)

test_bad_arguments = refuses("""
    nn.Linear(-1, 2)
    nn.Linear(2, 2, weight_attr=3)
    nn.Embedding(0, 2)
    nn.Embedding(3, 2, padding_idx=3)
    nn.Embedding(3, 2, _weight=floats(2, 2))
    nn.Conv2D(3, 2, 3, groups=2)
    nn.Conv2D(3, 2, 3, padding_mode="mirror")
    nn.Conv2D(3, 2, 3, padding=[1, 1], padding_mode="reflect")
    nn.Conv2D(3, 2, 3, weight_attr=False)
    nn.Conv2D(3, 2, 3, data_format="NCW")
    nn.Conv2D(1, 2, 3, padding=3, padding_mode="reflect")(floats(1, 1, 3, 3))
    nn.BatchNorm2D(3)(floats(2, 3))
    nn.BatchNorm2D(3)(floats(2, 4, 2, 2))
    nn.Flatten(2, 1)(floats(2, 3, 4))
    nn.MSELoss("max")
    nn.MultiHeadAttention(7, 2)
    nn.MultiHeadAttention(8, 0)
    nn.MultiHeadAttention(8, 2)(floats(3, 8))
    nn.TransformerEncoderLayer(8, 2, 0)
    nn.TransformerEncoderLayer(8, 2, 4, activation="nothing")
    nn.TransformerEncoderLayer(8, 2, 4, bias_attr=[None])
""")

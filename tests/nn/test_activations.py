"""Rarer activations, dropouts, distances and bilinear maps agree with real Paddle."""

from against_paddle_training import agrees, refuses

test_layers = agrees(
    "tried(nn.$layer, leaf(3, 4))",
    layer=[
        "CELU(0.5)",
        "SELU(1.5, 2.0)",
        "PReLU()",
        "PReLU(4, 0.1, data_format='NLC')",
        "RReLU().eval()",
        "ThresholdedReLU(0.5, 2.0)",
        "Hardshrink(lambd=1.0)",
        "Softshrink(1.0, 'named')",
        "Softsign()",
        "Tanhshrink()",
        "LogSigmoid()",
        "SiLU()",
        "GLU(dim=1)",
        "Unflatten(1, [2, 2])",
        "AlphaDropout(0.3).eval()",
        "FeatureAlphaDropout(1.0)",
    ],
)

test_over_images = agrees("""
    tried(nn.Maxout(2), leaf(1, 4, 2, 2))
    F.maxout(leaf(1, 2, 2, 4).round() + leaf(1), 2, -1)
    tried(nn.Softmax2D(), leaf(3, 2, 2))
    F.prelu(leaf(2, 3, 2), leaf(3))
    tried(nn.Dropout2D(0.3).eval(), leaf(1, 2, 2, 2))
    tried(nn.Dropout3D(1.0, "NDHWC"), leaf(1, 2, 2, 2, 2))
    F.dropout1d(leaf(3, 4), 1.0)
""")

test_slopes_at_corners = agrees(
    """
    x = T([-3.0, -0.5, 0, 0.5, 1, 3], stop_gradient=False); y = F.$name(x); y.sum().backward()
        y, x.grad
    """,
    name="hardswish hardshrink softshrink thresholded_relu celu selu",
)

test_in_place = agrees(
    "x = leaf(3, 4) * 1; F.$name(x) is x, x",
    name="relu_ elu_ leaky_relu_ hardtanh_ tanh_ softmax_ thresholded_relu_",
)

test_pairs = agrees("""
    F.swiglu(leaf(3, 4)), paddle.incubate.nn.functional.swiglu(leaf(3, 4), leaf(3, 4))
    tried(nn.Bilinear(4, 2, 3), leaf(3, 4), leaf(3, 2))
    F.bilinear(leaf(3, 4), leaf(3, 2), leaf(3, 4, 2))
    tried(nn.CosineSimilarity(dim=0, eps=4.0), leaf(3, 4), leaf(1, 4))
    tried(nn.PairwiseDistance(3.0, keepdim=True), leaf(3, 4), leaf(4))
    layer = nn.PairwiseDistance(eps=0.5); layer.norm = 1.0; layer.p, layer.eps, repr(layer)
    F.normalize(leaf(3, 4)), F.normalize(leaf(3, 4), 1, dim=0), F.normalize(floats(3, 4), eps=3)
    F.pdist(leaf(4, 3), 1.0)
""")

test_refusals = refuses("""
    F.celu(floats(2), 0)
    F.selu(floats(2), 0.5)
    F.softshrink(floats(2), -1)
    F.rrelu(floats(2), 0, 1)
    F.rrelu(floats(2), 0.5, 0.25)
    F.prelu(floats(2, 3), floats(2))
    F.glu(floats(2, 3))
    F.swiglu(floats(2, 3), floats(3))
    F.maxout(floats(2, 4, 3), 2)
    F.maxout(floats(1, 4, 1, 1), 3)
    F.gumbel_softmax(floats(2), 0.0)
    nn.Softmax2D()(floats(2, 2))
    F.dropout1d(floats(2))
    F.dropout2d(floats(1, 2, 2))
    F.dropout3d(floats(1, 1, 1, 1, 1), data_format="NCHW")
    F.alpha_dropout(floats(2), 2)
    F.feature_alpha_dropout(floats(2))
    F.bilinear(floats(2, 3), floats(2, 4), floats(5, 3, 4), floats(5))
    F.normalize(floats(2))
""")

"""The losses give real Paddle's values, gradients, denominators and exception classes."""

from against_paddle_training import agrees, refuses

test_reductions = agrees(
    """
    F.l1_loss(leaf(2, 3), leaf(3), "$r")
    F.nll_loss(leaf(4, 3), T([0, 2, 9, 2]), leaf(3, low=0.5), 9, "$r")
    F.kl_div(leaf(2, 3), leaf(2, 3), "$r")
    """,
    r="mean sum none",
)

test_regression = agrees("""
    F.square_error_cost(leaf(2, 3), leaf(2, 3))
    tried(nn.L1Loss(), leaf(2, 3), leaf(2, 3))
    tried(nn.SmoothL1Loss("none", 0.7), leaf(2, 3), target=leaf(2, 3))
    F.smooth_l1_loss(leaf(2, 3), leaf(2, 3), delta=2.0, is_huber=False)
    F.poisson_nll_loss(leaf(2, 3, dtype="float16"), label=leaf(2, 3)).dtype
    tried(nn.PoissonNLLLoss(), leaf(2, 3), leaf(2, 3))
    F.poisson_nll_loss(leaf(2, 3, low=0.1), leaf(2, 3, low=0.2, high=3), False, True, 0.1)
    tried(nn.GaussianNLLLoss(True, 0.5), leaf(2, 3), leaf(2, 3), floats(2, 3, low=0))
    F.gaussian_nll_loss(leaf(2, 3), leaf(2, 3), floats(2, low=0.1), reduction="none")
""")

test_probabilities = agrees("""
    tried(nn.BCELoss(floats(3)), leaf(2, 3, low=0.1, high=0.9), leaf(2, 3, low=0, high=1))
    x = T([0.0, 1, 0, 1], stop_gradient=False); y = F.binary_cross_entropy(x, T([0.0, 1, 1, 0]))
        y.backward(); y, x.grad
    tried(nn.BCEWithLogitsLoss(floats(3), "sum", leaf(3, low=0)), leaf(2, 3), leaf(2, 3, low=0))
    F.binary_cross_entropy_with_logits(leaf(3) * 60, T([0.0, -100, 1]))
    F.log_loss(leaf(3, 1, low=0, high=1), leaf(3, 1, low=0, high=1), 0.01)
    F.sigmoid_focal_loss(leaf(2, 3), floats(2, 3, low=0, high=1), T([3.0]), 0.3, 1.5)
    tried(nn.MultiLabelSoftMarginLoss(floats(3), "none"), leaf(2, 3), leaf(2, 3))
    tried(nn.SoftMarginLoss(), leaf(3), T([1, -1, 1]))
    tried(nn.KLDivLoss("batchmean", True), leaf(2, 3), leaf(2, 3))
    F.kl_div(leaf(2, 3), floats(2, 3, dtype="float64"))
    tried(nn.NLLLoss(ignore_index=1), leaf(2, 3, 2), ints(2, 2, high=3))
    F.nll_loss(leaf(2, 3), T([1, 1]), ignore_index=1)
    F.dice_loss(leaf(2, 2, 3, low=0), ints(2, 2, 1, high=3))
    F.softmax_with_cross_entropy(leaf(2, 3, 2), ints(2, 1, 2, high=3), ignore_index=1, axis=1)
    F.softmax_with_cross_entropy(floats(2, 3), F.softmax(floats(2, 3)), True, return_softmax=True)
    F.label_smooth(leaf(2, 3)), F.label_smooth(leaf(2, 3), leaf(1, 3), 0.3)
""")

test_margins = agrees("""
    tried(nn.MarginRankingLoss(0.5), leaf(3), leaf(3), T([1.0, -1, 1]))
    F.margin_ranking_loss(leaf(), leaf(), T(1.0), 9.0, "none")
    tried(nn.HingeEmbeddingLoss(1.5, "none"), leaf(2, 3), T([[1.0, -1, 0], [-1, -1, 1]]))
    tried(nn.CosineEmbeddingLoss(-0.9, "none"), leaf(3, 4), leaf(3, 4), T([1, -1, -1]))
    tried(nn.TripletMarginLoss(2.0, 1.0, 0.1, True, "none"), leaf(3, 4), leaf(3, 4), leaf(3, 4))
    tried(nn.TripletMarginWithDistanceLoss(margin=3.0), leaf(3, 4), leaf(3, 4), leaf(3, 4))
    F.triplet_margin_with_distance_loss(leaf(3), leaf(3), leaf(3), lambda x, y: (x - y).abs())
    tried(nn.MultiMarginLoss(2, 0.5, floats(4), "none"), leaf(3, 4), T([0, 3, 1]))
    tried(nn.MultiLabelMarginLoss("none"), leaf(3, 3), T([[2, -1, 1], [0, 1, -1], [-1, 0, 0]]))
    F.npair_loss(leaf(3, 4), leaf(3, 4), T([1.0, 2, 1]), 0.5)
""")

test_hierarchies = agrees("""
    tried(nn.HSigmoidLoss(4, 5), leaf(3, 4), T([[0], [4], [2]]))
    paths = T([[0, 1, -1], [2, -1, -1]]), T([[1, 0, -1], [1, -1, -1]])
        tried(nn.HSigmoidLoss(4, 3, bias_attr=False, is_custom=True), leaf(2, 4), T([1, 0]), *paths)
    layer = nn.AdaptiveLogSoftmaxWithLoss(4, 6, [2, 3], div_value=2.0, head_bias=True)
        layer.tail_weights = [[leaf(*each.shape) for each in pair] for pair in layer.tail_weights]
        x = leaf(3, 4); fixed(layer)(x, T([5, 1, 3])), layer.log_prob(x), list(layer.state_dict())
    F.adaptive_log_softmax_with_loss(leaf(4), T(2), leaf(4, 3), [[leaf(4, 2), leaf(2, 2)]], [2, 4])
""")

# The samples have a repeat, no label, too few frames for the repeat, and every frame in use.
test_alignments = agrees(
    """
    labels = T([[1, 1, 2], [0, 0, 0], [2, 2, 0], [2, 1, 2]], "int32"), T([4, 2, 2, 5])
        tried(nn.CTCLoss(0, "none"), leaf(5, 4, 3), *labels, T([3, 0, 2, 3]))
    labels = T([[1, 0, 0], [0, 1, 0]], "int32"), T([4, 5]), T([3, 2])
        tried(nn.CTCLoss(2, zero_infinity=True), leaf(5, 2, 3), *labels, norm_by_times=True)
    labels = [T(each, "int32") for each in ([[1, 2], [2, 0], [0, 0]], [4, 2, 3], [2, 1, 0])]
        tried(nn.RNNTLoss(0, 0.5), F.log_softmax(leaf(3, 4, 3, 3)), *labels)
    """,
    tolerance=1e-5,
)

test_refusals = refuses("""
    F.l1_loss(floats(2), floats(2), "max")
    nn.L1Loss("max")
    F.smooth_l1_loss(floats(2, 3), floats(3))
    nn.PoissonNLLLoss(epsilon=0)
    F.gaussian_nll_loss(floats(2), floats(2), -floats(2, low=1))
    F.gaussian_nll_loss(floats(2, 3), floats(2, 3), floats(2, 2, low=1))
    F.binary_cross_entropy(T([1.5]), T([1.0]))
    F.log_loss(floats(2, 3), floats(2, 3))
    F.nll_loss(floats(2, 3), T([1, 3]))
    F.nll_loss(floats(2, 3), T([1, -1]))
    F.nll_loss(floats(2, 3), T([0.5, 1]))
    F.nll_loss(floats(2, 0), T([0, 0]))
    F.dice_loss(floats(2, 3), T([1, 2]))
    F.label_smooth(floats(2), epsilon=2.0)
    nn.CosineEmbeddingLoss(2)
    F.triplet_margin_loss(floats(2), floats(2), floats(2), -1.0)
    F.triplet_margin_with_distance_loss(floats(2), floats(2), floats(2), lambda x, y: -x.abs())
    F.multi_label_margin_loss(floats(1, 2), T([[2, 0]]))
    F.hsigmoid_loss(floats(1, 2), T([0]), 1, floats(1, 2))
    nn.AdaptiveLogSoftmaxWithLoss(4, 6, [3, 2])
    nn.AdaptiveLogSoftmaxWithLoss(4, 6, [2])(floats(1, 4), T([6]))
    F.class_center_sample(T([1]), 3, 4)
    F.class_center_sample(T([1]), 3, 2, group="all")
""")

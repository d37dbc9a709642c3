"""Convolution and pooling in one and three dimensions, and their layers, against real Paddle."""

from against_paddle_training import agrees, refuses

test_convolution = agrees("""
    F.conv1d(leaf(2, 4, 9), leaf(6, 2, 3), leaf(6), 2, [1, 2], 2, 2)
    F.conv1d(leaf(2, 9, 3), leaf(4, 3, 2), leaf(4), 2, "same", data_format="NLC")
    F.conv3d(leaf(1, 2, 4, 5, 3), leaf(4, 2, 2, 3, 1), leaf(4), [1, 2, 1], [1, 0, 0, 1, 1, 1])
    F.conv3d(leaf(1, 3, 4, 3, 2), leaf(4, 2, 2, 2, 2), padding=1, data_format="NDHWC")
    F.conv1d(floats(1, 2, 0), floats(3, 2, 3), floats(3), padding=2)
    F.conv1d_transpose(leaf(2, 4, 5), leaf(4, 3, 3), leaf(6), 2, 1, 1, 2)
    F.conv1d_transpose(leaf(2, 5, 2), leaf(2, 3, 3), leaf(3), 2, "same", data_format="NLC")
    F.conv2d_transpose(leaf(1, 2, 3, 4), leaf(2, 3, 3, 2), leaf(3), [2, 3], [0, 1, 1, 0], 0, 2)
    F.conv2d_transpose(leaf(1, 2, 3, 4), leaf(2, 3, 3, 3), stride=2, output_size=[8, 9])
    F.conv2d_transpose(floats(1, 1, 0, 3), floats(1, 1, 3, 3), floats(1), 2)
    F.conv3d_transpose(leaf(1, 2, 2, 3, 2), leaf(2, 2, 2, 2, 3), leaf(2), 2, [0, 1, 1], 1)
""")

test_pooling = agrees(
    """
    F.$kind_pool1d(leaf(2, 3, 9), 3, 2, 1, ceil_mode=True)
    F.$kind_pool1d(leaf(2, 3, 9), 4, 3, "same")
    F.$kind_pool3d(leaf(1, 2, 4, 5, 6), [2, 3, 2], 2, [0, 1, 1])
    F.$kind_pool3d(leaf(1, 5, 4, 3, 2), 2, ceil_mode=True, data_format="NDHWC")
    F.$kind_pool2d(floats(1, 2, 4, 0), 3, 2, 1), F.$kind_pool2d(floats(1, 2, 4, 0), 3, 1, 1)
    F.adaptive_$kind_pool1d(leaf(2, 3, 11), 4)
    F.adaptive_$kind_pool3d(leaf(1, 2, 5, 3, 7), [2, None, 9])
    """,
    kind="max avg",
)

test_pooling_settings = agrees(
    """
    F.avg_pool2d(leaf(1, 1, 3, 4), 2, 1, 4)
    F.avg_pool1d(leaf(1, 2, 8), 3, 2, [2, 0], exclusive=False)
    F.avg_pool3d(leaf(1, 1, 4, 4, 5), 3, 2, [1, 0, 0, 1, 1, 1], True, False, 5)
    y, at = F.max_pool3d(leaf(1, 2, 4, 5, 4), 2, 2, 1, True); y, at.numpy()
    y, at = F.adaptive_max_pool3d(leaf(1, 2, 4, 5, 7), 3, True); y, at.numpy()
    F.adaptive_max_pool1d(leaf(1, 1, 5) * 0, 2)
    F.adaptive_avg_pool2d(floats(1, 1, 0, 3), 2)
    F.lp_pool1d(leaf(2, 2, 9, low=0.1), 3, 3, 2, 1)
    F.lp_pool1d(leaf(2, 9, 2), float("inf"), 2, data_format="NLC")
    F.lp_pool2d(leaf(1, 2, 5, 5), 2, 2, 2, True)
    F.lp_pool2d(leaf(1, 2, 4, 5, low=0.5), -1.5, [2, 3], 1)
    y, at = F.fractional_max_pool2d(leaf(1, 2, 11, 25), [4, 18], None, $u, True); y, at.numpy()
    F.fractional_max_pool2d(leaf(1, 2, 9, 13), [1, 5], [2, 3], $u)
    F.fractional_max_pool3d(leaf(1, 1, 5, 7, 9), [3, None, 4], random_u=$u)
    F.max_unpool1d(*F.max_pool1d(leaf(2, 2, 8), 2, return_mask=True), 2)
    y, at = F.max_pool2d(leaf(2, 2, 5, 5), 2, return_mask=True)
        F.max_unpool2d(y, at, 2, output_size=[2, 2, 5, 5])
    F.max_unpool3d(*F.max_pool3d(leaf(1, 2, 4, 4, 4), 2, 2, 1, True), 2, 2, 1)
    """,
    u=[0.1, 0.8],
)

test_layers = agrees(
    """
    tried(nn.Conv1D(4, 2, 3, 2, 2, groups=2, padding_mode="reflect"), leaf(2, 4, 7))
    tried(nn.Conv3D(2, 2, 2, padding=1, padding_mode="circular"), leaf(1, 2, 3, 2, 3))
    tried(nn.Conv1DTranspose(2, 4, 3, 2, 1, 1, 2), leaf(2, 2, 4))
    tried(nn.Conv2DTranspose(2, 3, 3, 2, output_padding=1), leaf(1, 2, 3, 4), [7, 10])
    tried(nn.Conv3DTranspose(2, 1, 2, bias_attr=False, data_format="NDHWC"), leaf(1, 2, 2, 3, 2))
    tried(nn.MaxPool1D(3, 2, 1, ceil_mode=True), leaf(2, 3, 9))
    tried(nn.AvgPool1D(3, 2, 1, False), leaf(2, 3, 9))
    tried(nn.$kindPool3D(2, 1, 1), leaf(1, 2, 2, 3, 4))
    tried(nn.Adaptive$kindPool1D(4), leaf(2, 3, 11))
    tried(nn.Adaptive$kindPool3D([1, 2, 3]), leaf(1, 2, 2, 3, 4))
    tried(nn.LPPool1D(2, 2, 2, True), leaf(2, 2, 5))
    tried(nn.LPPool2D(2, 2), leaf(1, 2, 4, 4))
    tried(nn.FractionalMaxPool2D(3, 2, 0.4), leaf(1, 2, 7, 7))
    tried(nn.FractionalMaxPool3D(2, None, 0.4), leaf(1, 1, 3, 5, 7))
    tried(nn.MaxUnPool1D(2), leaf(1, 1, 2), T([[[1, 4]]], "int32"), [1, 1, 5])
    tried(nn.MaxUnPool2D(2, output_size=[3, 5]), leaf(1, 1, 1, 2), T([[[[1, 14]]]], "int32"))
    tried(nn.MaxUnPool3D(2), leaf(1, 1, 1, 1, 2), T([[[[[1, 14]]]]], "int32"))
    tried(paddle.compat.nn.AvgPool1D(3, 2, 1), leaf(2, 3, 9))
    tried(paddle.compat.nn.AvgPool2D(2, None, 1, count_include_pad=False), leaf(1, 2, 3, 4))
    tried(paddle.compat.nn.AvgPool3d(2, divisor_override=3), leaf(1, 2, 2, 3, 4))
    m = nn.AdaptiveMaxPool2D(1); m.return_indices = True; m.return_indices, repr(m)
    m = nn.AdaptiveAvgPool2D(1); m.output_size = 2; m.output_size, repr(m)
    m = nn.MaxPool1D(2); m.kernel_size = 3; m.kernel_size, repr(m)
    """,
    kind="Max Avg",
)

test_parameter_names = agrees(
    "[(p.name, p.shape) for p in fresh(lambda: nn.$kind(2, 4, 3)).parameters()]",
    kind="Conv1D Conv3d Conv1DTranspose Conv2DTranspose Conv3DTranspose",
)

test_refusals = refuses("""
    F.conv1d(floats(1, 1, 4, 4), floats(1, 1, 3))
    F.conv3d(floats(1, 1, 4, 4, 4), floats(1, 1, 3, 3, 3), data_format="NCHW")
    F.conv2d_transpose(floats(1, 2, 3, 3), floats(3, 1, 3, 3))
    F.conv1d_transpose(floats(1, 1, 3), floats(1, 1, 3), stride=2, output_padding=2)
    F.conv1d_transpose(floats(1, 1, 3), floats(1, 1, 3), stride=2, output_size=9)
    F.conv1d_transpose(floats(1, 1, 3), floats(1, 1, 3), None, 2, 0, 1, output_size=8)
    F.avg_pool3d(floats(1, 1, 2, 4, 4), 2, stride=[0, 1, 1])
    F.lp_pool2d(floats(1, 1, 4, 4), 0, 2)
    F.fractional_max_pool2d(floats(1, 1, 3, 7), 3, 2, 0.5)
    F.fractional_max_pool2d(floats(1, 1, 3, 7), 2, None, 1.5)
    F.max_unpool2d(floats(1, 1, 1, 1), ints(1, 1, 1, 1, high=1), 2, output_size=[4, 2])
    F.max_unpool2d(floats(1, 1, 1, 1), ints(1, 1, 1, 1, high=1), 2, output_size=[2])
    F.max_unpool2d(floats(1, 1, 1, 1), ints(1, 1, 1, 1, high=1), 2, data_format="NHWC")
""")

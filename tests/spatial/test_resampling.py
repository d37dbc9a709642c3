"""Padding, interpolation, grid sampling, folding and shuffles, against real Paddle."""

from against_paddle_training import agrees, refuses

test_padding = agrees(
    """
    F.pad(leaf(1, 2, 4), [3, 1], "$mode", 1.5)
    F.pad(leaf(2, 3, 4, 2), [1, 2, 2, 0], "$mode", data_format="NHWC")
    F.pad(leaf(1, 1, 3, 3, 4), T([1, 0, 0, 2, 1, 1], "int32"), "$mode")
    F.pad(leaf(1, 2, 5), [-1, 2], "$mode")
    F.pad(ints(1, 2, 3), [1, 2], "$mode", 2.7)
    tried(nn.Pad2D(1, "$mode"), leaf(1, 2, 3, 3))
    paddle.compat.nn.functional.pad(leaf(2, 3, 4), [1, 2, 2, 0], "$mode")
    F.pad(leaf(1, 1, 3), [7, 4], "circular")
    F.pad(leaf(2, 3), [1, 0, 2, 3])
    F.pad(leaf(2, 3), [1, 0, 2, 3], pad_from_left_axis=False)
    F.pad(leaf(2, 3, 2, 2), (1, 2))
    F.zeropad2d(leaf(1, 1, 2, 2), [1, 0, 2, 1])
    """,
    mode="constant reflect replicate circular",
)

test_padding_layers = agrees(
    """
    tried(nn.$kindPad1D([1, 2]), floats(1, 2, 4))
    tried(nn.$kindPad2d(1, "NHWC"), floats(1, 3, 3, 2))
    tried(nn.$kindPad3D(1), floats(1, 1, 2, 2, 3))
    [nn.ConstantPad1D(1, 2)(floats(1, 1, 2)), nn.ConstantPad2D(1, 3)(floats(1, 1, 2, 2))]
    tried(nn.ConstantPad3D(1, 4), floats(1, 1, 1, 1, 2))
    """,
    kind="Zero Reflection Replication Circular",
)

test_interpolation = agrees(
    """
    F.interpolate(leaf(2, 2, 7), [11], mode="linear", $grid)
    F.interpolate(leaf(1, 2, 5, 7), [8, 3], mode="bilinear", $grid)
    F.interpolate(leaf(1, 5, 7, 2), None, [0.7, 1.6], "bicubic", $grid, data_format="NHWC")
    F.interpolate(leaf(1, 2, 5, 7), [1, 4], mode="bicubic", $grid)
    F.interpolate(leaf(1, 1, 3, 4, 5), None, 1.5, "trilinear", $grid)
    F.interpolate(leaf(1, 2, 9, 5), [4, 7], mode="bilinear", antialias=True, $grid)
    F.interpolate(leaf(1, 2, 9, 13), None, [1.3, 0.3], "bicubic", antialias=True, $grid)
    F.interpolate(leaf(1, 2, 14, 26), [46, 22])
    F.interpolate(ints(1, 3, 2, 4, 2), None, [2, 1.7, 0.6], data_format="NDHWC")
    F.interpolate(leaf(1, 2, 5, 7), None, 1.5, "bilinear", False, True)
    F.interpolate(leaf(1, 2, 5, 7), None, 1.1, "bilinear")
    F.interpolate(leaf(1, 2, 5, 7), [2, 3], mode="area")
    F.interpolate(ints(1, 1, 3, 4, high=255, dtype="uint8"), [6, 8], mode="bilinear")
    F.upsample(leaf(1, 1, 2, 3), T([4, 5]), mode="bilinear")
    tried(nn.Upsample(None, 2, "BICUBIC", data_format="NCHW"), leaf(1, 1, 2, 3))
    tried(nn.UpsamplingNearest2D(5), leaf(1, 1, 2, 3))
    tried(nn.UpsamplingBilinear2D(scale_factor=2), leaf(1, 1, 2, 3))
    """,
    grid=["align_mode=0", "align_mode=1", "align_corners=True"],
)

test_grids = agrees(
    """
    F.grid_sample(leaf(2, 2, 4, 5), leaf(2, 3, 4, 2, low=-3, high=3), "bilinear", "$rule", $corners)
    F.grid_sample(leaf(1, 2, 3, 4, 2), leaf(1, 2, 3, 2, 3), "bilinear", "$rule", $corners)
    F.grid_sample(leaf(2, 2, 4, 5), leaf(2, 3, 4, 2), "nearest", "$rule", $corners)
    F.affine_grid(leaf(2, 2, 3), [2, 1, 3, 4], $corners)
    F.affine_grid(leaf(1, 3, 4), T([1, 1, 2, 3, 4], "int32"), $corners)
    """,
    rule="zeros border reflection",
    corners=[True, False],
)

test_rearrangements = agrees("""
    tried(nn.PixelShuffle(2), leaf(2, 8, 2, 3))
    tried(nn.PixelShuffle(2, "NHWC"), leaf(2, 2, 3, 8))
    tried(nn.PixelUnshuffle(2), leaf(2, 2, 4, 6))
    tried(nn.PixelUnshuffle(2, "NHWC"), leaf(2, 4, 6, 2))
    tried(nn.ChannelShuffle(3, "NHWC", "mix"), leaf(2, 2, 2, 6))
    F.temporal_shift(leaf(6, 10, 2, 1), 3, 0.35)
    F.temporal_shift(leaf(4, 2, 1, 5), 2, data_format="NHWC")
    tried(nn.Unfold([2, 3], [2, 1], [1, 0, 2, 1], [1, 2]), leaf(2, 2, 5, 6))
    F.unfold(leaf(1, 2, 5, 2), [2, 3], 2), F.unfold(floats(1, 2, 5, 0), [2, 3], 2, 1)
    tried(paddle.compat.nn.Unfold(2, stride=2), leaf(1, 2, 4, 4))
    paddle.compat.nn.functional.unfold(leaf(1, 1, 4, 5), 2, 2, 1)
    tried(nn.Fold([4, 5], 2, padding=1, stride=[2, 1]), leaf(2, 8, 18))
    m = nn.Fold(4, 2); m.stride = 2; m.strides, m.output_size
""")

test_refusals = refuses("""
    F.pad(floats(1, 1, 4), [4, 2], "reflect")
    F.pad(floats(1, 1, 2, 4), [1, 2], "reflect")
    F.pad(floats(2, 4), [1, 2], "reflect")
    F.pad(floats(1, 2, 4), [1, 2], "mirror")
    F.pad(floats(1, 2, 4), [1, 2], data_format="NCHW")
    F.pad(floats(2), [-2, -1])
    paddle.compat.nn.functional.pad(floats(2, 4), [1, 1, 1, 1], "reflect")
    F.interpolate(floats(1, 1, 3, 3))
    F.interpolate(floats(1, 1, 3, 3), [2, 2], 2)
    F.interpolate(floats(1, 1, 3, 3), [2])
    F.interpolate(floats(1, 1, 3, 3), [2, 0])
    F.interpolate(floats(1, 1, 3, 3), None, -1)
    F.interpolate(floats(1, 1, 3, 3), None, 0.1)
    F.interpolate(floats(1, 1, 0, 3), [2, 2])
    F.interpolate(floats(1, 1, 3, 3), [2, 2], mode="linear")
    F.interpolate(floats(1, 1, 3, 3), [2, 2], align_corners=True)
    F.interpolate(floats(1, 1, 3, 3), [2, 2], align_corners=1)
    F.interpolate(floats(1, 1, 3, 3), [2, 2], align_mode=2)
    F.interpolate(floats(1, 1, 3, 3), [2, 2], antialias=True)
    F.interpolate(ints(1, 1, 3, 3), [2, 2], mode="bilinear")
    F.grid_sample(floats(1, 1, 3, 3), floats(1, 2, 2))
    F.grid_sample(floats(1, 1, 3, 3), floats(2, 2, 2, 2))
    F.grid_sample(floats(1, 1, 3, 3), floats(1, 2, 2, 2), "bicubic")
    F.affine_grid(floats(1, 2, 3), [1, 1, 2])
    F.pixel_shuffle(floats(1, 6, 2, 2), 2)
    F.pixel_shuffle(floats(1, 4, 2, 2), 2.0)
    F.temporal_shift(floats(3, 4, 1, 1), 2)
    F.temporal_shift(floats(2, 4, 1, 1), 2, 0.5)
    F.unfold(floats(1, 4, 4), 2)
    F.fold(floats(1, 5, 9), 4, 2)
    F.fold(floats(1, 4, 8), 4, 2)
""")

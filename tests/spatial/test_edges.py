"""What holds for every spatial function, and where Oarlock is right and Paddle is not."""

import math

import numpy as np
import pytest

from oarlock import paddle
from oarlock.paddle import nn

F, V, T = nn.functional, paddle.vision.ops, paddle.to_tensor


def like(x, *shape):
    """Eighths, which every float holds exactly."""
    return T((np.arange(math.prod(shape)) * 4 % 15 - 7) / 8).reshape(shape).astype(x.dtype)


def batched(x, *shape):
    return like(x, 1, *shape).tile([len(x), *[1] * len(shape)])


def regions(pool):
    def pooled(x):
        boxes = T([[0.5, 1, 4, 5]]).tile([len(x), 1]).astype(x.dtype)
        return pool(x, boxes, paddle.ones([len(x)], "int32"), 2)

    return pooled


# Each takes [batch, 4, 6, 6].
FUNCTIONS = {
    "conv1d": lambda x: F.conv1d(x[:, :, 0], like(x, 2, 4, 3)),
    "conv2d_transpose": lambda x: F.conv2d_transpose(x, like(x, 4, 2, 2, 2), like(x, 2), 2),
    "max_pool3d": lambda x: F.max_pool3d(x[:, None], 2),
    "avg_pool2d": lambda x: F.avg_pool2d(x, 3, 2, 1),
    "lp_pool2d": lambda x: F.lp_pool2d(x, 2, 2),
    "adaptive_avg_pool2d": lambda x: F.adaptive_avg_pool2d(x, 4),
    "adaptive_max_pool2d": lambda x: F.adaptive_max_pool2d(x, 4),
    "fractional_max_pool2d": lambda x: F.fractional_max_pool2d(x, 4, random_u=0.5),
    "max_unpool2d": lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_mask=True), 2),
    "group_norm": lambda x: F.group_norm(x, 2, weight=like(x, 4)),
    "instance_norm": F.instance_norm,
    "rms_norm": lambda x: F.rms_norm(x, [6], like(x, 6)),
    "local_response_norm": lambda x: F.local_response_norm(x, 3),
    "pad": lambda x: F.pad(F.pad(x, [1, 2, 0, 1], "reflect"), [1, 1], value=2),
    "nearest": lambda x: F.interpolate(x, [7, 4]),
    "bilinear": lambda x: F.interpolate(x, [7, 4], mode="bilinear"),
    "grid_sample": lambda x: F.grid_sample(x, F.affine_grid(batched(x, 2, 3), [len(x), 4, 2, 2])),
    "fold": lambda x: F.fold(F.unfold(x, 2), 6, 2),
    "shuffles": lambda x: F.pixel_unshuffle(F.pixel_shuffle(F.channel_shuffle(x, 2), 2), 3),
    "temporal_shift": lambda x: F.temporal_shift(x, 2),
    "deform_conv2d": lambda x: V.deform_conv2d(x, batched(x, 2, 6, 6), like(x, 2, 4, 1, 1)),
    "roi_align": regions(V.roi_align),
    "roi_pool": regions(V.roi_pool),
    "psroi_pool": regions(V.psroi_pool),
}
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def both_ways(function, batch, dtype):
    # Distinct within a plane, and exact in bfloat16.
    values = np.arange(batch * 144) * 37 % 127 / 64 - 1
    x = T(values.reshape(batch, 4, 6, 6)).astype(dtype)
    x.stop_gradient = False
    result = function(x)
    result.backward(like(result, *result.shape) if batch else result.detach())
    return result, x.grad


@every_function
def test_an_empty_batch_passes_forward_and_backward(function):
    result, gradient = both_ways(function, 0, "float32")

    assert result.shape == [0, *both_ways(function, 2, "float32")[0].shape[1:]]
    assert gradient.shape == [0, 4, 6, 6]


@every_function
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 4e-3), ("bfloat16", 3e-2)])
def test_narrow_floats_follow_float32(function, dtype, tolerance):
    pairs = zip(both_ways(function, 2, dtype), both_ways(function, 2, "float32"), strict=True)
    for got, wanted in pairs:
        assert got.dtype == getattr(paddle, dtype)
        scale = float(wanted.abs().max())
        np.testing.assert_allclose(
            got.astype("float32").numpy(), wanted.numpy(), atol=tolerance * scale
        )


@pytest.mark.parametrize(
    "pool",
    [
        lambda x: F.max_pool1d(x, 3, 2),
        lambda x: F.max_pool3d(x[None, None], [1, 1, 3], 2),
        lambda x: F.adaptive_max_pool1d(x, 2),
        lambda x: F.fractional_max_pool2d(x[None], [1, 2], [1, 3], 0.5),
        lambda x: F.lp_pool1d(x, math.inf, 3, 2),
    ],
)
def test_maxima_keep_nan_and_minus_infinity(pool):
    x = T([[[-math.inf, -math.inf, -math.inf, math.nan, 5.0]]])

    np.testing.assert_equal(pool(x).numpy().ravel(), [-math.inf, math.nan])


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *[(f"adaptive_{kind}", (-1,)) for kind in ("avg", "max")],
        *[(kind, bad) for kind in ("avg", "max") for bad in [(0, 1), (-2, 1), (2, 0), (2, 1, -1)]],
    ],
)
def test_pooling_refuses_sizes_below_their_least(name, settings, count):
    with pytest.raises(ValueError, match=f"{name}_pool{count}d: `"):
        getattr(F, f"{name}_pool{count}d")(paddle.ones([1, 2, *[4] * count]), *settings)


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("index", [-9, -1, 8])
def test_unpooling_refuses_an_index_outside_its_plane(index, count):
    shape = [1, 2, *[1] * count]

    with pytest.raises(ValueError, match="an index must lie in"):
        getattr(F, f"max_unpool{count}d")(paddle.ones(shape), paddle.full(shape, index, "int32"), 2)


@pytest.mark.parametrize(
    "name", ["nearest", "bilinear", "grid_sample", "roi_align", "deform_conv2d"]
)
def test_mixed_precision_leaves_the_sampling_places_alone(name):
    x = T(np.random.default_rng(0).normal(size=(1, 4, 6, 6)), "float32")

    with paddle.amp.auto_cast(level="O2", dtype="bfloat16", use_promote=False):
        got = FUNCTIONS[name](x)

    assert got.tolist() == FUNCTIONS[name](x).tolist()


def test_a_float16_mean_does_not_overflow_in_its_sum():
    x = paddle.full([1, 1, 4, 4], 60000, "float16")

    assert F.avg_pool2d(x, 2).max().item() == F.adaptive_avg_pool2d(x, 2).max().item() == 60000


def test_positions_do_not_change_the_padding():
    largest, position = F.max_pool1d(T([[[0.0, 1, 2, 3, 4]]]), 2, padding="same", return_mask=True)

    assert largest.tolist() == position.tolist() == [[[1, 3, 4]]]


def test_lp_pooling_has_a_minimum_and_a_gradient_at_zero():
    x = T([[[0.0, 0, 3, 4]]], stop_gradient=False)

    F.lp_pool1d(x, 2, 2).sum().backward()

    np.testing.assert_allclose(x.grad.numpy(), [[[0, 0, 0.6, 0.8]]], rtol=1e-6)
    assert F.lp_pool1d(x, -math.inf, 2).tolist() == [[[0, 3]]]


def test_fractional_windows_are_drawn_under_the_seed():
    x = paddle.arange(25.0).reshape([1, 1, 1, 25])

    def drawn(seed):
        paddle.seed(seed)
        return str(F.fractional_max_pool2d(x, [1, 18]).tolist())

    assert drawn(1) == drawn(1)
    assert len(set(map(drawn, range(8)))) > 1


def test_output_padding_may_exceed_the_stride_under_dilation():
    x, weight = T([[[1.0, 10, 100]]]), T([[[1.0, 2, 3]]])

    got = F.conv1d_transpose(x, weight, padding=1, output_padding=1, dilation=2)

    # In full, with the taps 2 apart: 1, 10, 102, 20, 203, 30, 300.
    assert got.tolist() == [[[10, 102, 20, 203, 30, 300]]]


@pytest.mark.parametrize(
    "settings",
    [
        {"size": [2, 3], "mode": "area"},
        {"scale_factor": 1.5, "mode": "bilinear", "recompute_scale_factor": True},
    ],
)
def test_interpolation_honours_channels_last_in_every_mode(settings):
    x = like(T(0.0), 1, 2, 5, 7)

    got = F.interpolate(x.transpose([0, 2, 3, 1]), data_format="NHWC", **settings)

    wanted = F.interpolate(x, **settings).transpose([0, 2, 3, 1])
    np.testing.assert_allclose(got.numpy(), wanted.numpy(), atol=1e-6)


def test_a_sample_on_an_element_ignores_an_infinite_neighbour():
    got = F.interpolate(T([[[1.0, math.inf]]]), [3], mode="linear", align_corners=True)

    assert got.tolist() == [[[1, math.inf, math.inf]]]


def test_a_grid_of_one_row_lies_at_the_centre():
    identity = T([[[1.0, 0, 0], [0, 1, 0]]])

    assert F.affine_grid(identity, [1, 1, 1, 2]).tolist() == [[[[-1, 0], [1, 0]]]]


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
def test_an_infinite_place_lies_outside_and_nan_spoils_a_blend(mode):
    grid = T([[[[math.nan, 0], [math.inf, 0], [0, -1e30], [0, 0]]]])

    got = F.grid_sample(paddle.ones([1, 1, 3, 3]), grid, mode).numpy()

    np.testing.assert_array_equal(got, [[[[0 if mode == "nearest" else math.nan, 0, 0, 1]]]])


def test_norms_take_values_whose_squares_overflow():
    x = T([[-3e30, 0, 3e30]])

    np.testing.assert_allclose(F.layer_norm(x, 3).numpy(), [[-(1.5**0.5), 0, 1.5**0.5]], 1e-6)
    assert F.lp_pool1d(x[None], 2, 3).item() == pytest.approx(3e30 * 2**0.5)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(("stride", "padding", "extra"), [(2, 0, 0), (1, 1, 2), (1, 5, 2)])
def test_a_nan_tap_of_a_transposed_convolution_spoils_only_where_it_lands(
    groups, stride, padding, extra
):
    weight = np.ones((2, 1, 3), "float32")
    weight[:, :, 0] = np.nan
    dilation, whole = extra + 1, np.zeros(20)
    for step, tap in np.ndindex(3, 3):
        whole[step * stride + tap * dilation] += weight[0, 0, tap] * 2 / groups
    x = paddle.ones([1, 2, 3])
    got = F.conv1d_transpose(x, T(weight), None, stride, padding, extra, groups, dilation)
    size = 2 * stride + 2 * dilation + 1 - 2 * padding + extra
    np.testing.assert_array_equal(got.numpy()[0, 0], whole[padding : padding + size])


def test_the_gradient_of_a_norm_over_two_values_keeps_its_digits():
    x = T([[-1.0, 2.0]], stop_gradient=False)
    F.layer_norm(x, 2)[0, 1].backward()
    slope = 1e-5 / 2 / (1.5**2 + 1e-5) ** 1.5
    np.testing.assert_allclose(x.grad.numpy(), [[-slope, slope]], 1e-6)


def test_a_tap_moved_to_infinity_reads_nothing_and_has_no_slope():
    offset = T([math.inf, 0.5]).reshape([1, 2, 1, 1]).detach().requires_grad_()
    result = V.deform_conv2d(paddle.ones([1, 1, 1, 1]), offset, paddle.ones([1, 1, 1, 1]))
    result.backward()

    assert (result.item(), offset.grad.flatten().tolist()) == (0, [0, 0])


def test_a_nan_score_comes_first_as_in_a_descending_sort():
    assert V.nms(T([[0.0, 0, 1, 1], [2, 2, 3, 3]]), 0.5, T([0.9, math.nan])).tolist() == [1, 0]


def test_the_priors_of_an_image_without_pixels_are_zeros():
    results = V.prior_box(paddle.ones([1, 1, 1, 1]), paddle.ones([1, 3, 0, 4]), [2.0])

    assert [each.tolist() for each in results] == [[[[[0, 0, 0, 0]]]]] * 2


def test_a_grid_over_no_channels_has_a_gradient_of_zero():
    grid = T([[[[math.nan, 0.3], [0.1, math.inf]]]], stop_gradient=False)

    F.grid_sample(paddle.zeros([1, 0, 3, 3]), grid).sum().backward()

    assert not grid.grad.numpy().any()


def test_a_table_without_columns_still_refuses_a_row_that_it_lacks():
    assert F.embedding(T([1]), paddle.zeros([2, 0])).shape == [1, 0]
    with pytest.raises(ValueError, match=r"`x` must lie in \[0, 2\)"):
        F.embedding(T([2]), paddle.zeros([2, 0]))


def test_a_padding_row_keeps_the_dtype_of_the_table():
    rows = F.embedding(T([0, 1]), T([[True], [True]]), padding_idx=1)

    assert (rows.dtype, rows.tolist()) == (paddle.bool, [[True], [False]])


@pytest.mark.parametrize(
    "call",
    [
        lambda z: F.interpolate(z[None], [3], mode="linear", data_format="NCW"),
        lambda z: F.dice_loss(z, T([[0]])),
        lambda z: F.cross_entropy(z.real(), z, soft_label=True),
    ],
)
def test_imaginary_parts_are_not_dropped(call):
    with pytest.raises(RuntimeError, match="must hold floats, but got complex64"):
        call(T([[1j, 2]]))

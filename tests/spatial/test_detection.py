"""`paddle.vision.ops`, against real Paddle where its CPU build has the function."""

import io

import numpy as np
import pytest
from against_paddle import table
from against_paddle_training import agrees, refuses
from PIL import Image

from oarlock import paddle

V = paddle.vision.ops

_NAMES = (
    "V = paddle.vision.ops; counts = T([3, 0, 2], 'int32'); "
    "boxes = lambda *n, low=0, high=8: floats(*n, 4, low=low, high=high).reshape([*n, 2, 2])"
    ".sort(-2).reshape([*n, 4]); "
)


def with_boxes(text):
    return "\n".join(_NAMES + line.replace("\n", "\n    ") for line in table(text))


test_regions = agrees(
    with_boxes("""
    V.roi_align(floats(3, 2, 6, 7), boxes(5, low=-3, high=16), counts, 3, 0.5, $ratio, $aligned)
    V.roi_align(leaf(3, 2, 6, 7), boxes(5) + T([-3.0, -3, 2, 2]), counts, 2, 1.0, $ratio, $aligned)
    V.roi_pool(leaf(3, 2, 6, 7), boxes(5, low=-3, high=16), counts, (2, 3), 0.5)
    V.psroi_pool(leaf(3, 12, 6, 7), boxes(5, low=-3, high=16), counts, (2, 3), 0.5)
    tried(V.RoIAlign(2), floats(3, 2, 6, 7), boxes(5), counts)
    tried(V.RoIPool(2), leaf(3, 2, 6, 7), boxes(5), counts)
    tried(V.PSRoIPool(2), leaf(3, 8, 6, 7), boxes(5), counts)
    """),
    ratio=[-1, 2],
    aligned=[True, False],
)

test_convolutions = agrees(
    with_boxes("""
    x, w, mask = leaf(2, 4, 5, 6), leaf(6, 2, 2, 3), leaf(2, 12, 3, 4)
        V.deform_conv2d(x, leaf(2, 24, 3, 4), w, leaf(6), [2, 1], [1, 1], [1, 2], 2, 2, mask)
    tried(V.DeformConv2D(2, 3, 2), leaf(1, 2, 4, 4), leaf(1, 8, 3, 3))
    tried(V.ConvNormActivation(2, 3, dilation=2).eval(), leaf(1, 2, 4, 4))
    tried(V.ConvNormActivation(2, 3, norm_layer=None, activation_layer=None), leaf(1, 2, 4, 4))
    """)
)

test_boxes = agrees(
    with_boxes("""
    V.prior_box(floats(1, 1, 2, 3), floats(1, 1, 9, 12), [2, 4], [5, 9], [2, 0.5, 3], flip=$flag)
    maps = floats(1, 1, 2, 3), floats(1, 1, 9, 9)
        V.prior_box(*maps, [4], [9], [2], [1, 2, 3, 4], True, $flag, [3, 2], 0.2, True)
    V.box_coder(boxes(3), floats(3, 4, low=1), boxes(2), box_normalized=$flag)
    V.box_coder(boxes(3), [1, 2, 1, 2], floats(2, 3, 4), "decode_center_size", $flag)
    V.box_coder(boxes(2), floats(2, 4), floats(2, 3, 4), "decode_center_size", axis=1)
    V.nms(boxes(30), 0.2), V.nms(boxes(30), 0.1, floats(30))
    V.nms(boxes(30), 0.1, floats(30), ints(30, high=4), [0, 1, 3], 7)
    V.matrix_nms(boxes(2, 9), floats(2, 3, 9), 0.1, 0.2, 4, 5, $flag, 1.5, 1, $flag, True)
    V.matrix_nms(boxes(1, 3), floats(1, 2, 3), 5.0, 0.2, -1, -1, return_rois_num=False)
    V.distribute_fpn_proposals(boxes(5, high=600), 2, 5, 4, 224, $flag, counts)
    sizes = T([[9.0, 14], [12, 8]])
        given = floats(2, 3, 2, 4), floats(2, 12, 2, 4), sizes, boxes(2, 4, 3, high=14)
        V.generate_proposals(*given, floats(2, 4, 3, 4) / 4, $settings, $flag, True)
    """),
    flag=[True, False],
    settings=["20, 9, 0.3, 2, 1", "20, 9, 0.9, 0.1, 0.8", "20, 9, 0.5, 99, 1", "0, 9, 0.0, 1, 1"],
)

test_yolo = agrees(
    with_boxes("""
    x, sizes = floats(2, 14 + 2 * $flag, 3, 4), T([[40, 60], [30, 20]], "int32")
        V.yolo_box(x, sizes, [9, 12, 20, 15], 2, 0.4, 8, $flag, None, 1.1, $flag)
    truth = floats(2, 9, 4, low=0.1, high=0.9) * (floats(2, 9, 1) > -1).astype("float32")
        given = leaf(2, 16, 3, 3), truth, ints(2, 9, high=3, dtype="int32"), [5, 6, 10, 18, 17, 9]
        V.yolo_loss(*given, [2, 1], 3, 0.3, 8, floats(2, 9, low=0) if $flag else None, $flag)
    """),
    flag=[True, False],
)

test_refusals = refuses(
    with_boxes("""
    V.roi_align(floats(2, 1, 4, 4), boxes(5), counts, 2)
    V.roi_pool(floats(3, 1, 4, 4), floats(5, 5), counts, 2)
    V.psroi_pool(floats(3, 5, 4, 4), boxes(5), counts, 2)
    V.deform_conv2d(floats(1, 2, 4, 4), floats(1, 6, 3, 3), floats(2, 2, 2, 2))
    V.DeformConv2D(3, 2, 1, groups=2)
    V.DeformConv2D(2, 2, 1, weight_attr=False)
    V.prior_box(floats(1, 1, 2, 3), floats(1, 1, 9, 9), [4], steps=[1])
    V.prior_box(floats(1, 1, 2, 3), floats(1, 1, 9, 9), [4], [3])
    V.box_coder(boxes(3), None, boxes(2))
    V.box_coder(boxes(3), [1, 2], boxes(2))
    V.nms(boxes(3), 0.1, floats(3), ints(3))
    V.nms(boxes(3), 0.1, floats(3), ints(3), [0], 4)
    V.distribute_fpn_proposals(boxes(5), 3, 3, 4, 224, rois_num=counts)
    V.yolo_box(floats(1, 13, 2, 2), ints(1, 2, dtype="int32"), [1, 2, 3, 4], 2, 0.5, 8)
    """)
)


@pytest.mark.parametrize("pool", [V.roi_align, V.roi_pool, V.psroi_pool])
@pytest.mark.parametrize(
    ("box", "counts", "problem"),
    [
        ([0, 0, 2, 2], [1, 1], "add up to the number of boxes"),
        ([0, 0, 2, 2], [2, -1], "add up to the number of boxes"),
        ([0, 0, np.nan, 2], [1, 0], "must be finite"),
    ],
)
def test_pooling_refuses_boxes_that_it_cannot_place(pool, box, counts, problem):
    with pytest.raises(ValueError, match=problem):
        pool(
            paddle.ones([2, 1, 4, 4]),
            paddle.to_tensor([box], "float32"),
            paddle.to_tensor(counts),
            1,
        )


def test_a_box_smaller_than_a_pixel_sends_its_gradient_where_it_sampled():
    x = paddle.ones([1, 1, 2, 2])
    x.stop_gradient = False

    V.roi_align(x, paddle.to_tensor([[0.5, 0.5, 1, 1]]), paddle.to_tensor([1]), 1).backward()

    # Its one sample lies a quarter of the way from the first pixel to the next.
    assert x.grad.tolist() == [[[[9 / 16, 3 / 16], [3 / 16, 1 / 16]]]]


def test_true_boxes_that_share_a_prediction_each_send_a_gradient():
    def gradient(count):
        x = paddle.zeros([1, 6, 1, 1])
        x.stop_gradient = False
        truth, labels = paddle.full([1, count, 4], 0.25), paddle.zeros([1, count], "int32")
        V.yolo_loss(x, truth, labels, [4, 4], [0], 1, 0.7, 8).backward()
        return x.grad.flatten()[0].item()

    # (2 - area) * (sigmoid(0) - x), for each box.
    assert [gradient(1), gradient(2)] == [31 / 64, 31 / 32]


def test_a_box_far_larger_than_its_map_is_refused_before_it_fills_the_memory():
    box = paddle.to_tensor([[0, 0, 1e9, 1e9]])

    with pytest.raises(ValueError, match="at most 1024 samples"):
        V.roi_align(paddle.ones([1, 1, 4, 4]), box, paddle.to_tensor([1]), 2)


@pytest.mark.parametrize(
    ("saved", "mode", "wanted"),
    [
        ((200, 100, 50), "unchanged", [200, 100, 50]),
        ((200, 100, 50), "gray", [124]),
        (77, "unchanged", [77]),
        (77, "rgb", [77, 77, 77]),
    ],
)
def test_a_jpeg_file_is_read_and_decoded_with_its_channels_first(tmp_path, saved, mode, wanted):
    path = tmp_path / "照片.jpg"
    Image.new("L" if saved == 77 else "RGB", (6, 4), saved).save(path, quality=100)

    image = V.decode_jpeg(V.read_file(path), mode)

    assert (image.shape, image.dtype) == ([len(wanted), 4, 6], paddle.uint8)
    np.testing.assert_allclose(image.numpy()[:, 2, 3], wanted, atol=1)


@pytest.mark.parametrize(("kind", "kept"), [("PNG", None), ("JPEG", -20), ("JPEG", 0)])
def test_bytes_that_are_no_whole_jpeg_are_refused(kind, kept):
    Image.effect_noise((32, 32), 50).save(file := io.BytesIO(), kind)

    with pytest.raises(ValueError, match="decode_jpeg: `x` must hold a whole JPEG image"):
        V.decode_jpeg(paddle.to_tensor(np.frombuffer(file.getvalue()[:kept], np.uint8)))

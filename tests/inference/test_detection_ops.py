"""The detection ops of exported models, in both formats, against real Paddle."""

from imported_models import imports

BOTH = "json pdmodel"
# As PaddleDetection calls the op, for which Paddle has no public function.
SUPPRESS = """def suppress(boxes, scores, counts=None, **changes):
    given = dict(score_threshold=0.3, nms_top_k=20, keep_top_k=12, nms_threshold=0.4)
    given |= dict(normalized=True, nms_eta=1.0, background_label=-1) | changes
    if paddle.framework.in_pir_mode():
        return paddle._C_ops.multiclass_nms3(boxes, scores, counts, *given.values())
    inputs = dict(BBoxes=boxes, Scores=scores, RoisNum=[] if counts is None else counts)
    return op("multiclass_nms3", inputs, "Out:float32 Index:int32 NmsRoisNum:int32", **given)
"""

test_suppression_by_class_agrees = imports(
    """
    suppress(boxes(2, 30, open=True), floats(2, 3, 30, low=0, high=1, open=True), $changes)
    suppress(boxes(14, 3), floats(14, 3, low=0, high=1), given([5, 0, 9], "int32"), $changes)
    """,
    formats=BOTH,
    setup=SUPPRESS,
    changes=[
        "keep_top_k=7",
        "score_threshold=1.5",
        "nms_top_k=-1, keep_top_k=-1, nms_threshold=0.8, nms_eta=0.9",
        "nms_top_k=4, normalized=False, background_label=1",
    ],
)

test_equal_scores_keep_paddles_order = imports(
    "suppress(boxes(1, 30), ints(1, 3, 30, high=3, dtype='float32'), keep_top_k=5)", setup=SUPPRESS
)

test_older_suppression_agrees = imports(
    """
    op("multiclass_nms", dict(BBoxes=boxes(2, 9), Scores=floats(2, 3, 9)), $limits)
    """,
    limits=[f"score_threshold={least}, nms_top_k=5, keep_top_k=4" for least in (0.0, 9.0)],
)

test_boxes_are_found_and_sifted_alike = imports(
    """
    V.matrix_nms(boxes(2, 9), floats(2, 3, 9, high=1), 0.1, 0.2, 6, 8, return_index=True)
    V.matrix_nms(boxes(2, 9), floats(2, 3, 9, high=1), 1.5, 0.2, 6, 8, True, normalized=False)[:2]
    V.nms(boxes(12), 0.4), V.nms(boxes(12), 0.4, floats(12))
    sizes = given([[60, 80], [48, 64]], "int32")
        V.yolo_box(floats(2, 14, 3, 4), sizes, [10, 13, 16, 30], 2, 0.4, 8)
    V.prior_box(floats(1, 2, 3, 4), floats(1, 3, 24, 32), [4.0], [8.0], [2.0], flip=True, clip=True)
    V.box_coder(boxes(5), floats(5, 4, low=0.1), boxes(3), box_normalized=False)
    V.box_coder(boxes(5), [0.1, 0.1, 0.2, 0.2], floats(5, 3, 4), "decode_center_size", axis=1)
    maps = floats(2, 3, 4, 4), floats(2, 12, 4, 4, low=-0.3, high=0.3)
        sizes = given([[40, 40]] * 2, "float32")
        anchors = boxes(4, 4, 3), floats(4, 4, 3, 4, low=0.5, high=1)
        V.generate_proposals(*maps, sizes, *anchors, 30, 8, 0.6, return_rois_num=True)
    V.distribute_fpn_proposals(boxes(9), 2, 5, 3, 12, rois_num=given([4, 5], "int32"))
    """,
    formats=BOTH,
)

test_regions_are_pooled_alike = imports(
    """
    V.$pool(floats(2, 8, 10, 10), boxes(5, open=True), given([2, 3], "int32"), 2, 0.25)
    V.roi_align(floats(1, 2, 5, 5), boxes(0, open=True), given([0], "int32"), 2)
    operands = floats(1, 4, 5, 5), floats(1, 16, 3, 3), floats(2, 2, 2, 2)
        V.deform_conv2d(*operands, None, 2, 1, 1, 2, 2, $mask)
    """,
    formats=BOTH,
    pool="roi_align roi_pool",
    mask=["None", "floats(1, 8, 3, 3)"],
)

test_position_sensitive_pooling_agrees = imports(
    'V.psroi_pool(floats(2, 8, 10, 10), boxes(5), given([2, 3], "int32"), 2, 0.25)', formats="json"
)

test_the_loss_of_yolo_agrees = imports(
    """
    truth = floats(2, 3, 4, low=0.1, high=0.8), ints(2, 3, high=2, dtype="int32")
        V.yolo_loss(floats(2, 14, 3, 3), *truth, [10, 13, 16, 30], [0, 1], 2, 0.7, 8)
    """,
    formats=BOTH,
    compiled=False,
)

test_a_head_like_that_of_pp_yoloe_agrees = imports(
    """
    image, factors, parts = floats(2, 3, 32, 32, open=True), floats(2, 2, low=1, open=True), []
        for stride in 8, 16:
            features = F.swish(nn.Conv2D(3, 8, stride, stride)(image))
            side = paddle.shape(features)[2]
            steps = paddle.arange(side).astype("float32") + 0.5
            points = paddle.stack(paddle.meshgrid(steps, steps)[::-1], -1).reshape([-1, 2])
            bins = F.softmax(nn.Conv2D(8, 20, 1)(features).reshape([0, 4, 5, -1]), 2)
            reach = (bins * paddle.linspace(0, 20, 5).unsqueeze(1)).mean(2).transpose([0, 2, 1])
            before, after = paddle.split(reach, 2, -1)
            found = paddle.concat([points - before, points + after], -1) * stride
            parts.append((found, F.hardsigmoid(nn.Conv2D(8, 3, 1)(features)).flatten(2)))
        found, scores = zip(*parts)
        scaled = paddle.concat(found, 1) / paddle.tile(factors, [1, 2]).unsqueeze(1)
        suppress(scaled, paddle.concat(scores, 2), score_threshold=$least)
    """,
    formats=BOTH,
    setup=SUPPRESS,
    least="0.5 1.0",
)

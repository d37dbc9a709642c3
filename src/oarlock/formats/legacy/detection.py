"""The rules for the legacy ops of object detection."""

from typing import Any

from oarlock.formats.legacy.calls import Rule, Was, row


def rules() -> dict[str, Rule]:
    sifting: dict[str, Any] = {
        "score_threshold": float,
        "nms_top_k": int,
        "keep_top_k": int,
        "normalized": True,
        "background_label": 0,
    }
    suppression = row(
        "multiclass_nms3",
        "BBoxes Scores RoisNum?",
        to="Out Index NmsRoisNum",
        nms_threshold=0.3,
        nms_eta=1.0,
        marks_nothing=lambda call: "Index" not in call.op.outputs,
        **sifting,
    )
    cells: dict[str, Any] = {"pooled_height": 1, "pooled_width": 1, "spatial_scale": 1.0}
    regions = "X ROIs RoisNum?"
    deformable = row(
        "deformable_conv",
        "Input Offset Filter Mask?",
        to="Output",
        dilations=[1, 1],
        deformable_groups=1,
        groups=1,
        im2col_step=64,
        strides=[1, 1],
        paddings=[0, 0],
    )
    return {
        **{f"multiclass_nms{version}": suppression for version in ("", "2", "3")},
        **dict.fromkeys(["deformable_conv", "deformable_conv_v1"], deformable),
        "matrix_nms": row(
            "matrix_nms",
            "BBoxes Scores",
            to="Out Index RoisNum",
            post_threshold=0.0,
            use_gaussian=False,
            gaussian_sigma=2.0,
            **sifting,
        ),
        "nms": row("nms", "Boxes", to="KeepBoxesIdxs", threshold=Was("iou_threshold", 1.0)),
        "roi_align": row("roi_align", regions, sampling_ratio=-1, aligned=False, **cells),
        "roi_pool": row("roi_pool", regions, **cells),
        "psroi_pool": row("psroi_pool", regions, output_channels=1, **cells),
        "box_coder": row(
            "box_coder",
            "PriorBox PriorBoxVar? TargetBox",
            to="OutputBox",
            code_type="encode_center_size",
            box_normalized=True,
            axis=0,
            variance=[],
        ),
        "prior_box": row(
            "prior_box",
            "Input Image",
            to="Boxes Variances",
            min_sizes=list,
            max_sizes=[],
            aspect_ratios=[],
            variances=list,
            flip=True,
            clip=True,
            step_w=0.0,
            step_h=0.0,
            offset=0.5,
            min_max_aspect_ratios_order=False,
        ),
        "yolo_box": row(
            "yolo_box",
            "X ImgSize",
            to="Boxes Scores",
            anchors=list,
            class_num=1,
            conf_thresh=0.01,
            downsample_ratio=32,
            clip_bbox=True,
            scale_x_y=1.0,
            iou_aware=False,
            iou_aware_factor=0.5,
        ),
        "yolov3_loss": row(
            "yolo_loss",
            "X GTBox GTLabel GTScore?",
            to="Loss",
            anchors=list,
            anchor_mask=list,
            class_num=1,
            ignore_thresh=0.7,
            downsample_ratio=32,
            use_label_smooth=True,
            scale_x_y=1.0,
        ),
        "generate_proposals_v2": row(
            "generate_proposals",
            "Scores BboxDeltas ImShape Anchors Variances",
            to="RpnRois RpnRoiProbs RpnRoisNum",
            pre_nms_top_n=Was("pre_nms_topN", int),
            post_nms_top_n=Was("post_nms_topN", int),
            nms_thresh=float,
            min_size=float,
            eta=1.0,
            pixel_offset=True,
        ),
        "distribute_fpn_proposals": row(
            "distribute_fpn_proposals",
            "FpnRois RoisNum?",
            to="MultiFpnRois* MultiLevelRoIsNum* RestoreIndex",
            min_level=int,
            max_level=int,
            refer_level=int,
            refer_scale=int,
            pixel_offset=True,
        ),
    }

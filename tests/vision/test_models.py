import contextlib

import compare_models
import pytest
import vision_runs
from against_paddle import agrees, real_paddle, refuses
from paddle_process import PaddleProcess

from oarlock import paddle
from oarlock.paddle.vision import models
from oarlock.paddle.vision.models.pretrained import WEIGHTS

CONSTRUCTORS = [(name, {}) for name in models.__all__ if name.islower()] + [
    ("LeNet", {}),
    ("vgg11", {"batch_norm": True, "num_classes": 3}),
    ("mobilenet_v1", {"scale": 0.3}),
    ("mobilenet_v2", {"scale": 0.35}),
    ("mobilenet_v3_small", {"scale": 1.3}),
    ("DenseNet", {"bn_size": 2, "dropout": 0.1, "num_classes": 0}),
    ("GoogLeNet", {"num_classes": 0, "with_pool": False}),
]


@pytest.mark.parametrize(("constructor", "options"), CONSTRUCTORS, ids=str)
def test_keys_names_and_shapes_are_paddles(constructor, options):
    wanted = real_paddle.call(vision_runs.layout, constructor, options)

    assert vision_runs.layout(paddle, constructor, options) == wanted


def test_paddles_source_files_run_unchanged_and_give_its_logits_and_gradients(tmp_path):
    checkpoint, folder = (
        str(tmp_path / "model.pdparams"),
        real_paddle.call(compare_models.source_folder),
    )
    with contextlib.closing(PaddleProcess(real=False)) as oarlock:
        for file in ("lenet", "squeezenet"):
            wanted = real_paddle.call(compare_models.save_and_run, file, checkpoint)

            got = oarlock.call(compare_models.load_and_run, file, checkpoint, folder, wanted)

            errors = compare_models.errors(got, wanted).values()
            assert all(error <= compare_models.TOLERANCE for error in errors)


test_outputs_agree_with_paddle = agrees(
    "vision_runs.outputs(paddle, $model)",
    setup="import vision_runs\n",
    tolerance=1e-3,
    model=[
        "'LeNet', 28",
        "'resnet18', 32",
        "'shufflenet_v2_x0_25', 32",
        "'mobilenet_v1', 32, scale=0.25",
        "'mobilenet_v2', 32, scale=0.25",
        "'mobilenet_v3_small', 32, scale=0.5",
        "'squeezenet1_0', 40",
        "'alexnet', 64, num_classes=0",
        "'vgg11', 32, num_classes=0, with_pool=False",
        "'googlenet', 64, num_classes=0, with_pool=False",
        "'inception_v3', 75",
    ],
)
test_bad_arguments_raise_what_paddle_raises = refuses(
    "paddle.vision.models.$call",
    call=[
        "ResNet(None, 19)",
        "DenseNet(100)",
        "SqueezeNet('2')",
        "ShuffleNetV2(3)",
        "ShuffleNetV2(act='gelu')",
        "resnet.BasicBlock(1, 1, dilation=2)",
    ],
)


def test_the_addresses_and_checksums_of_weights_are_paddles():
    assert set(WEIGHTS.values()) == real_paddle.call(vision_runs.published_weights)


def test_a_replaced_layer_is_used():
    model = models.LeNet()
    model.fc = paddle.nn.Linear(400, 2)

    assert model(paddle.zeros([1, 1, 28, 28])).shape == [1, 2]

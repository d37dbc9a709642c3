import pickle

import numpy as np
import pytest
from against_paddle import agrees, assert_agrees, refuses
from PIL import Image
from vision_runs import image

from oarlock import paddle
from oarlock.paddle.vision import transforms as V

KINDS = ["pillow", "array", "tensor"]
SETUP = "from vision_runs import image, plain; V = paddle.vision.transforms\n"


def each_call(calls, kinds, channels=3):
    lines = [line.strip() for line in calls.strip().splitlines()]
    text = "\n".join(f"x = image(paddle, '$kind', {channels}); plain([{line}])" for line in lines)
    return agrees(text, setup=SETUP, kind=kinds)


def pixels(img):
    """HWC from 0 to 255, whatever the kind."""
    is_tensor = isinstance(img, paddle.Tensor)
    return (
        (img.numpy().transpose(1, 2, 0) * 255).round()
        if is_tensor
        else np.atleast_3d(np.array(img))
    )


test_every_kind_agrees_with_paddle = each_call(
    """
    [V.ToTensor(layout)(x) for layout in ("CHW", "HWC")], V.Transpose()(x)
    [V.Resize(size)(x) for size in (6, 10, (13, 5))], V.resize(x, (5, 7), "nearest")
    [V.Pad(padding)(x) for padding in (1, (1, 2), [0, 1, 2, 3])]
    [V.pad(x, [3, 1, 2, 0], padding_mode=mode) for mode in ("edge", "reflect")]
    V.crop(x, 1, 2, 3, 4), V.CenterCrop(5)(x), V.center_crop(x, (3, 14)), V.hflip(x), V.vflip(x)
    [V.Grayscale(count)(x) for count in (1, 3)]
    [f(x, factor) for f in (V.adjust_brightness, V.adjust_contrast) for factor in (0, 0.6, 1.7)]
    [V.adjust_hue(x, turn) for turn in (-0.5, -0.1, 0.3)], V.functional.adjust_saturation(x, 0.4)
    [V.rotate(x, angle, expand=grow) for angle in (90, -31) for grow in (False, True)]
    V.rotate(x, 22, "bilinear", True, (3, 4), (1, 0, 1)), V.rotate(x, 22, center=[3, 4])
    V.affine(x, 21, (2, -1), 1.2, (11, 6)), V.affine(x, 0, [1, 0], 0.9, 13, "bilinear")
    V.perspective(x, [[0, 0], [13, 0], [13, 9], [0, 9]], [[1.1, 1], [12, 2], [11, 8.3], [2, 7]])
    [V.RandomCrop((12, 6), (1, 0), True)(x) for _ in range(3)], V.RandomCrop((10, 14))(x)
    [V.RandomResizedCrop(4)(x) for _ in range(4)]
    [V.RandomResizedCrop(4, (3, 4), ratio)(x) for ratio in ((0.5, 1), (1, 2), (2, 3))]
    [kind()(x) for kind in (V.RandomHorizontalFlip, V.RandomVerticalFlip) for _ in range(3)]
    [V.ColorJitter(0.4, 0.3, None, (-0.1, 0.2))(x) for _ in range(2)], V.ColorJitter()(x)
    V.RandomRotation(40)(x), V.RandomAffine((5, 30), (0.3, 0.2), (0.8, 1.2), (1, 9, -9, 0))(x)
    V.RandomAffine(20, shear=5)(x), [V.RandomPerspective(0.6, 0.5, "bilinear")(x) for _ in range(2)]
    [V.RandomErasing(0.7, value=value)(x) for value in (0, [1, 0, 1], 1)]
    V.RandomErasing(1, (1, 1))(x), V.Compose([V.CenterCrop(3), V.ToTensor()])((x, 7))
    """,
    KINDS,
)
test_pictures_and_arrays_agree_with_paddle = each_call(
    """
    V.pad(x, 3, padding_mode="symmetric"), V.pad(x, 1, (9, 8, 7))
    [V.resize(x, (15, 9), how) for how in ("bicubic", "lanczos")]
    V.Normalize([1, 2, 3], [4, 5, 6], "HWC", to_rgb=True)(x)
    V.Normalize(127.5, 127.5)(V.Transpose()(x))
    V.RandomErasing(1, value="random")(x)
    """,
    ["pillow", "array"],
)
test_pictures_agree_with_paddle = each_call(
    """
    V.center_crop(x, (13, 5)), V.crop(x, -1, 12, 4, 4), V.pad(x, 1, "red")
    V.affine(x, 21, (0, 0), 1, [4], center=(2, 3)), V.SaturationTransform(0.5)(x)
    [V.to_tensor(x.convert(mode)) for mode in ("1", "L", "I", "F", "RGBA", "YCbCr")]
    V.pad(x.convert("P"), 2, 3).convert("RGB"), V.pad(x.convert("P"), 2, 0, "edge").convert("RGB")
    """,
    ["pillow"],
)
test_tensors_agree_with_paddle = each_call(
    """
    V.normalize(x, [0.1, 0.2, 0.3], [1.0, 2.0, 3.0]), V.pad(x, 1, 0.5), V.rotate(x, 9, fill=None)
    V.affine(paddle.stack([x, 1 - x]), 21, (2, 1), 1, 0, "bilinear", 1)
    """,
    ["tensor"],
)
test_grey_images_agree_with_paddle = each_call(
    """
    V.resize(x, 5), V.vflip(x), V.pad(x, 1, 1), V.adjust_contrast(x, 0.5), V.to_tensor(x)
    V.Normalize([0.5], [0.5])(V.ToTensor()(x)), V.Normalize(0.5, 0.5)(V.ToTensor()(x))
    """,
    KINDS,
    channels=1,
)
test_gradients_agree_with_paddle = agrees(
    "paddle.vision.transforms.$call",
    call=[
        "pad(leaf(3, 4, 5), 1)",
        "rotate(leaf(3, 4, 5), 20, 'bilinear')",
        "adjust_contrast(leaf(3, 4, 5, low=0, high=1), 0.5)",
    ],
)
test_bad_arguments_raise_what_paddle_raises = refuses(
    "V = paddle.vision.transforms; x = floats(3, 4, 5); V.$call",
    call=[
        "hflip([1])", "hflip(np.zeros(3))", "hflip(x[0])", "resize(x, (1, 2, 3))",
        "Resize((1, 2, 3))",
        "pad(x, (1, 2, 3))", "Pad(1, padding_mode='wrap')", "to_tensor(x.numpy(), 'NCHW')",
        "adjust_hue(x, 0.6)", "adjust_brightness(x, -1)", "adjust_contrast(x[:2], 1)",
        "to_grayscale(x, 2)", "affine(x, 0, (1, 2, 3), 1, 0)", "affine(x, 0, (1, 2), 0, 0)",
        "affine(x, '0', (1, 2), 1, 0)", "RandomCrop(5)(x)", "RandomHorizontalFlip(2)",
        "RandomRotation(-1)", "RandomAffine(0, (2, 0))", "RandomPerspective(interpolation='box')",
        "RandomErasing(value='noise')", "RandomErasing(scale=(0, 2))", "HueTransform((0, 1))",
        "BrightnessTransform(-1)", "BrightnessTransform('1')", "BaseTransform(['depth'])",
        "BaseTransform()(x)", "normalize(x, [1.0, 2.0], [1.0, 2.0])",
    ],
)  # fmt: skip


@pytest.mark.parametrize("module", ["transforms", "datasets", "models"])
def test_signatures_are_paddles(module):
    source = (
        f"from inspect import signature; home = paddle.vision.{module}\n"
        "start = lambda f: f.__init__ if isinstance(f, type) else f\n"
        "shown = lambda f: [(p.name, p.default) for p in signature(f).parameters.values()]\n"
        "{name: shown(start(getattr(home, name))) for name in home.__all__}"
    )
    assert_agrees(source)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("channels", [1, 3])
def test_a_number_fills_every_channel(kind, channels):
    x, white = image(paddle, kind, channels), 1 if kind == "tensor" else 255
    corners = [[0, 0], [13, 0], [13, 9], [0, 9]]

    for result in (
        V.pad(x, 1, white),
        V.rotate(x, 45, fill=white),
        V.affine(x, 0, (3, 3), 1, 0, fill=white),
        V.perspective(x, corners, np.add(corners, 3), fill=white),
    ):
        assert pixels(result)[0, 0].tolist() == [255] * channels


@pytest.mark.parametrize("kind", KINDS)
def test_the_kinds_agree_where_paddle_fails_on_some(kind):
    x = image(paddle, kind)
    wanted = pixels(x)
    margins = (2, 2), (2, 2), (0, 0)

    assert np.array_equal(pixels(V.pad(x, 2, 0, "symmetric")), np.pad(wanted, margins, "symmetric"))
    assert np.array_equal(pixels(V.center_crop(x, (12, 4)))[1:-1], wanted[:, 5:9])
    doubled = pixels(V.affine(x, 0, (0, 0), 2, 0, center=(4, 2)))
    assert np.array_equal(doubled[2:10:2, 4:14:2], wanted[2:6, 4:9])
    grey = image(paddle, kind, 1)
    for result in (V.adjust_hue(grey, 0.2), V.to_grayscale(grey), V.hflip(V.hflip(grey))):
        assert np.array_equal(pixels(result), pixels(grey))
    assert V.RandomErasing(1, inplace=True)(x) is x
    assert not np.array_equal(pixels(x), wanted)


def test_batches_and_bytes_are_transformed_like_single_float_images():
    x = image(paddle, "tensor")
    batch = (paddle.stack([x, x]) * 255).round().astype("uint8")
    for change in (V.Resize(5), V.CenterCrop(4), V.Grayscale(), lambda x: V.adjust_hue(x, 0.2)):
        got = change(batch)
        assert got.dtype == paddle.uint8
        assert np.abs(got[1].numpy() - change(x).numpy() * 255).max() < 0.51
    assert V.RandomErasing(1, value="random")(x).shape == x.shape


def test_to_rgb_reverses_the_channels_of_any_layout():
    chw = np.arange(12, dtype=np.uint8).reshape(3, 2, 2)
    for x in (chw, paddle.to_tensor(chw)):
        assert np.array_equal(V.normalize(x, [0], [1], to_rgb=True).tolist(), chw[::-1])


def test_hue_keeps_transparency():
    x = Image.new("RGBA", (1, 1), (255, 0, 0, 9))
    assert V.adjust_hue(x, 1 / 3).getpixel((0, 0)) == (0, 255, 0, 9)


def test_a_subclass_transforms_each_part_by_its_key():
    class Shift(V.BaseTransform[int, int]):
        def _get_params(self, inputs):
            return len(inputs)

        def _apply_boxes(self, boxes):
            return boxes + self.params

    assert Shift(keys=("boxes", "boxes"))((1, 2, "label")) == (4, 5, "label")


def test_a_chain_can_be_pickled_and_names_the_transform_that_fails():
    chain = pickle.loads(pickle.dumps(V.Compose([V.HueTransform(0.1), V.Resize(3)])))

    with pytest.raises(TypeError, match="`img` must be a Pillow image") as caught:
        chain("photo.jpg")

    assert "HueTransform" in caught.value.__notes__[0]
    assert repr(chain).count("\n") == 3

import gzip
import io
import os
import pickle
import struct
import sys
import tarfile

import numpy as np
import pytest
import scipy.io
from against_paddle import agrees, assert_agrees, table
from PIL import Image
from vision_runs import md5

from oarlock import paddle
from oarlock.paddle.vision import datasets

PIXELS = np.random.default_rng(0).integers(0, 256, (100, 32, 32, 3), np.uint8)
VOC = "VOCdevkit/VOC2012"


def idx(array, shape=None):
    header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *(shape or array.shape))
    return gzip.compress(header + array.tobytes())


def encoded(pixels, kind):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def write_tar(path, files):
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def batch(start, key=b"labels"):
    return pickle.dumps({b"data": PIXELS[start : start + 2].reshape(2, -1), key: [start, 7]}, 2)


IMAGES, LABELS = idx(PIXELS[:, :28, :28, 0]), idx(PIXELS[:, 0, 0, 0] % 10)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("datasets")
    (root / "images.gz").write_bytes(IMAGES)
    (root / "labels.gz").write_bytes(LABELS)
    tens = {"c/data_batch_2": batch(2), "c/data_batch_1": batch(0), "c/test_batch": batch(4)}
    write_tar(root / "10.tgz", tens)
    write_tar(
        root / "100.tgz", {"c/train": batch(0, b"fine_labels"), "c/test": batch(2, b"fine_labels")}
    )
    photos = {n: encoded(PIXELS[n], "jpeg") for n in (1, 2, 3)}
    write_tar(root / "flowers.tgz", {f"jpg/image_{n:05}.jpg": photos[n] for n in photos})
    scipy.io.savemat(root / "labels.mat", {"labels": np.array([[5, 6, 7]], np.uint8)})
    scipy.io.savemat(root / "sets.mat", {"tstid": [[3, 1]], "trnid": [[2]], "valid": [[1]]})
    splits = {"trainval": b"1\r\n2\r\n", "train": b"2\n", "val": b"3\n"}
    voc = {f"{VOC}/ImageSets/Segmentation/{name}.txt": text for name, text in splits.items()}
    voc |= {f"{VOC}/JPEGImages/{n}.jpg": photos[n] for n in photos}
    voc |= {f"{VOC}/SegmentationClass/{n}.png": encoded(PIXELS[n, ..., 0], "png") for n in photos}
    write_tar(root / "voc.tar", voc)
    for n, name in enumerate(
        ["dog/b.PNG", "dog/a.png", "dog/more/a.png", "cat/z.png", "cat/y.txt"]
    ):
        (root / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "pets" / name).write_bytes(encoded(PIXELS[n], "png"))
    return root


@pytest.mark.parametrize(
    "source",
    table(
        """
        V.MNIST(at("images.gz"), at("labels.gz"), backend="$backend")
        V.FashionMNIST(at("images.gz"), at("labels.gz"), "test", V.Transpose(), backend="$backend")
        V.Cifar10(at("10.tgz"), "$mode", backend="$backend")
        V.Cifar100(at("100.tgz"), "$mode", V.ToTensor(), backend="$backend")
        V.Flowers(at("flowers.tgz"), at("labels.mat"), at("sets.mat"), "$mode", backend="$backend")
        V.VOC2012(at("voc.tar"), "$mode", backend="$backend")
        V.DatasetFolder(at("pets"))
        V.DatasetFolder(at("pets"), os.path.basename, [".TXT"], str.upper)
        V.ImageFolder(at("pets"), transform=V.ToTensor())
        [V.image_load(at("pets/cat/z.png"), "$backend")]
        """,
        backend="pil cv2",
        mode="train test",
    ),
)
def test_samples_agree_with_paddle(folder, source):
    assert_agrees(
        f"import os, vision_runs; V = paddle.vision\n"
        f"at = lambda name: os.path.join({str(folder)!r}, name)\n"
        f"data = {source}\n"
        "len(data), [vision_runs.plain(data[i]) for i in range(len(data))[-4:]]"
    )


test_addresses_and_checksums_are_paddles = agrees(
    """
    {k: v for k, v in vars(paddle.vision.$kind).items() if "URL" in k or "MD5" in k}
    """,
    kind="MNIST FashionMNIST datasets.voc2012",
)


def test_mnist_downloads_into_paddles_cache_and_then_works_offline(server, monkeypatch, tmp_path):
    files = {"train-images-idx3-ubyte.gz": IMAGES, "train-labels-idx1-ubyte.gz": LABELS}
    server.files.update(files)
    for part, (name, data) in zip(("IMAGE", "LABEL"), files.items(), strict=True):
        monkeypatch.setattr(datasets.MNIST, f"TRAIN_{part}_URL", server.url + name)
        monkeypatch.setattr(datasets.MNIST, f"TRAIN_{part}_MD5", md5(data))
    with pytest.raises(AssertionError, match="`image_path` or `download` must be given"):
        datasets.MNIST(download=False)

    sizes = [len(datasets.MNIST(mode="train", download=each)) for each in (True, True, False)]

    assert sizes == [100] * 3
    assert server.asked == sorted(os.listdir(tmp_path / "dataset/mnist")) == list(files)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (b"text", "Not a gzipped file"),
        (IMAGES[:-50], "ended before"),
        (gzip.compress(bytes(16)), "no IDX file"),
        (idx(PIXELS[0], (33, 32, 3)), "ends after"),
        (idx(PIXELS[0], (2**30, 28, 28)), "the limit is"),
        (idx(PIXELS[0]), "holds 32 images, but"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_idx_file_is_named(folder, tmp_path, images, cause):
    (tmp_path / "bad.gz").write_bytes(images)

    with pytest.raises(ValueError, match=f"MNIST: .*bad.gz.*{cause}"):
        datasets.MNIST(tmp_path / "bad.gz", folder / "labels.gz")


def test_a_cifar_batch_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with pytest.raises(ValueError, match="never runs a file's code"):
        datasets.Cifar10(write_tar(tmp_path / "c.tar", {"data_batch_1": pickle.dumps(Trap())}))
    assert not (tmp_path / "sprung").exists()


def test_foreign_archives_are_named(folder, tmp_path):
    for cause, content in {"no list of labels": [], "lacks an image": {"labels": [1]}}.items():
        data = pickle.dumps(content)
        with pytest.raises(ValueError, match=f"c.tar: .*{cause}"):
            datasets.Cifar10(write_tar(tmp_path / "c.tar", {"data_batch_1": data}))
    for kind in (datasets.Cifar10, datasets.VOC2012):
        with pytest.raises(ValueError, match="100.tgz: it has no entry named"):
            kind(folder / "100.tgz")
    with pytest.raises(ValueError, match="100.tgz: it has no folder `jpg`"):
        datasets.Flowers(folder / "100.tgz", folder / "labels.mat", folder / "sets.mat")
    with pytest.raises(ValueError, match="sets.mat: it is no MATLAB file that holds `labels`"):
        datasets.Flowers(folder / "flowers.tgz", folder / "sets.mat", folder / "sets.mat")
    with pytest.raises(AssertionError, match="`mode` must be one of train, test"):
        datasets.Cifar10(folder / "10.tgz", "valid")


def test_flowers_unpacks_its_photos_beside_the_archive(folder, tmp_path):
    archive = write_tar(tmp_path / "f.tgz", {"jpg/image_00002.jpg": encoded(PIXELS[2], "png")})

    [(photo, label)] = datasets.Flowers(archive, folder / "labels.mat", folder / "sets.mat", "test")

    assert np.array_equal(photo, PIXELS[2])
    assert label.tolist() == [6]
    assert sorted(os.listdir(tmp_path)) == ["f", "f.tgz"]


def test_flowers_unpacks_nothing_outside_its_folder(folder, tmp_path):
    archive = write_tar(tmp_path / "f.tgz", {"jpg/a.jpg": b"", "../out": b""})

    with pytest.raises(ValueError, match="would leave the folder"):
        datasets.Flowers(archive, folder / "labels.mat", folder / "sets.mat")
    assert os.listdir(tmp_path) == ["f.tgz"]


def test_folders_follow_is_valid_file_and_survive_a_circle_of_links(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/again").symlink_to(tmp_path / "a")
    for name in ("keep.txt", "drop.txt"):
        (tmp_path / "a" / name).touch()

    data = datasets.DatasetFolder(tmp_path, str, is_valid_file=lambda path: "keep.t" in path)

    assert data.samples == [(str(tmp_path / "a/keep.txt"), 0)]
    with pytest.raises(RuntimeError, match="found no files .* that end in"):
        datasets.ImageFolder(tmp_path)
    with pytest.raises(AssertionError, match="`extensions` must be a list"):
        datasets.ImageFolder(tmp_path, extensions=".txt")


def test_the_backend_chooses_what_is_loaded(folder, monkeypatch):
    vision, path = paddle.vision, folder / "pets/cat/z.png"
    try:
        vision.set_image_backend("tensor")
        assert np.allclose(vision.image_load(path).numpy() * 255, PIXELS[3].transpose(2, 0, 1))
        vision.set_image_backend("cv2")
        assert np.array_equal(datasets.ImageFolder(folder / "pets")[0][0], PIXELS[3])
        with pytest.raises(ValueError, match="OpenCV cannot read"):
            datasets.ImageFolder(folder, extensions=[".mat"])[0]
        monkeypatch.setitem(sys.modules, "cv2", None)
        with pytest.raises(ImportError, match="pip install opencv"):
            vision.image_load(path)
    finally:
        vision.set_image_backend("pil")

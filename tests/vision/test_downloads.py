import io
import os
import shutil
import socket
import tarfile
import zipfile
from pathlib import Path

import pytest
from vision_runs import md5

from oarlock import paddle
from oarlock.paddle.utils import download
from oarlock.paddle.vision.models import pretrained

DATA = bytes(range(1, 256)) * 1000


def tar_of(*names, link=None):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in names:
            entry = tarfile.TarInfo(name)
            entry.type = tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            if name == link:
                entry.type, entry.linkname = tarfile.SYMTYPE, "../.."
            entry.size = 2 * entry.isfile()
            archive.addfile(entry, io.BytesIO(b"ok"))
    return packed.getvalue()


def zip_of(*names):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in names:
            archive.writestr(name, b"ok")
    return packed.getvalue()


def test_a_file_is_fetched_once_with_a_progress_bar(server, capsys):
    server.files["w.bin"] = DATA

    paths = {download.get_weights_path_from_url(server.url + "w.bin", md5(DATA)) for _ in "12"}

    assert paths == {os.path.join(download.WEIGHTS_HOME, "w.bin")}
    assert Path(*paths).read_bytes() == DATA
    assert server.asked == ["w.bin"]
    assert "w.bin: 100%" in capsys.readouterr().err


def test_a_damaged_copy_is_replaced_after_failed_attempts(server, tmp_path):
    (tmp_path / "w.bin").write_bytes(b"damaged")
    server.files["w.bin"] = [(503, 0, b""), (200, len(DATA), DATA[:9]), (200, None, DATA)]

    path = download.get_path_from_url(server.url + "w.bin", tmp_path, md5(DATA))

    assert Path(path).read_bytes() == DATA


@pytest.mark.parametrize(
    ("reply", "md5sum", "cause", "requests"),
    [
        ((200, 3, b"abc"), md5(DATA), "its MD5 checksum is 900150", 3),
        ((200, 9, b"abc"), None, "it ended after 3 of 9 bytes", 3),
        ((404, 0, b""), None, "HTTP Error 404", 1),
    ],
)
def test_a_failed_download_leaves_the_old_file(server, tmp_path, reply, md5sum, cause, requests):
    (tmp_path / "w.bin").write_bytes(b"old")
    server.files["w.bin"] = [reply] * 3

    with pytest.raises(RuntimeError, match=cause):
        download.get_path_from_url(server.url + "w.bin", tmp_path, md5sum, check_exist=False)

    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("w.bin", b"old")]
    assert len(server.asked) == requests


def test_offline_the_error_says_where_to_put_the_file():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/w.bin"
        with pytest.raises(RuntimeError, match=f"cannot download {url}: .*refused") as caught:
            download.get_weights_path_from_url(url)

    assert str(caught.value).endswith(os.path.join(download.WEIGHTS_HOME, "w.bin"))


def test_bad_arguments_are_refused_before_any_request(server, tmp_path):
    for url in ((tmp_path / "w.bin").as_uri(), server.url, server.url + "..", None):
        with pytest.raises(AssertionError, match="`url` must be the HTTP address of a file"):
            download.get_path_from_url(url, tmp_path)
    with pytest.raises(AssertionError, match="`method`"):
        download.get_path_from_url(server.url + "w.bin", tmp_path, method="wget")
    assert not server.asked


@pytest.mark.parametrize("pack", [tar_of, zip_of])
@pytest.mark.parametrize(
    ("names", "result", "file"),
    [(["a"], "a", "a"), (["./", "./d/", "./d/e/a"], "d", "d/e/a"), (["a", "b"], "set", "set/b")],
)
def test_archives_are_unpacked_beside_themselves(server, tmp_path, pack, names, result, file):
    server.files["set.arc"] = pack(*names)

    assert download.get_path_from_url(server.url + "set.arc", tmp_path) == str(tmp_path / result)
    assert (tmp_path / file).read_bytes() == b"ok"


@pytest.mark.parametrize("pack", [tar_of, zip_of])
@pytest.mark.parametrize("name", ["../out", "d/../../out", "..\\out", "{}/out", "exit/out"])
def test_no_entry_leaves_the_folder(server, tmp_path, pack, name):
    root = tmp_path / "root"
    (root / "set").mkdir(parents=True)
    (root / "set/exit").symlink_to(tmp_path)
    server.files["set.arc"] = pack("fine", name.format(tmp_path))

    with pytest.raises(ValueError, match="cannot unpack .*set.arc: .*(leave|lead)"):
        download.get_path_from_url(server.url + "set.arc", root)

    assert (os.listdir(tmp_path), os.listdir(root / "set")) == (["root"], ["exit"])


def test_links_in_an_archive_are_skipped(server, tmp_path):
    server.files["set.tgz"] = tar_of("d/link", "d/link/a", link="d/link")

    with pytest.warns(UserWarning, match="skipped 'd/link'"):
        download.get_path_from_url(server.url + "set.tgz", tmp_path)

    assert not (tmp_path / "d/link").is_symlink()
    assert (tmp_path / "d/link/a").read_bytes() == b"ok"


def test_an_archive_must_fit_the_disk(server, tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=1)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    server.files["set.zip"] = zip_of("a")

    with pytest.raises(ValueError, match="more than the disk has free"):
        download.get_path_from_url(server.url + "set.zip", tmp_path)


def test_check_and_create_dir_makes_parents_and_refuses_files(tmp_path):
    download.check_and_create_dir(None)
    download.check_and_create_dir(str(tmp_path / "a/b"))
    (tmp_path / "a/b/file").touch()

    with pytest.raises(NotADirectoryError):
        download.check_and_create_dir(str(tmp_path / "a/b/file"))


def test_pretrained_loads_the_published_weights(server, monkeypatch):
    name, models = "shufflenet_v2_x0_25", paddle.vision.models
    state, saved = models.shufflenet_v2_x0_25().state_dict(), io.BytesIO()
    paddle.save(state, saved)
    server.files["net.pdparams"] = saved.getvalue()
    monkeypatch.setitem(
        pretrained.WEIGHTS, name, (server.url + "net.pdparams", md5(saved.getvalue()))
    )

    loaded = models.shufflenet_v2_x0_25(pretrained=True).state_dict()

    assert all((loaded[key].numpy() == state[key].numpy()).all() for key in state)
    with pytest.raises(AssertionError, match="no weights for mobilenetv1_0.25"):
        models.mobilenet_v1(pretrained=True, scale=0.25)

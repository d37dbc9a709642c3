"""Downloads into Paddle's cache folders."""

import hashlib
import http.client
import os
import urllib.error
import urllib.request

from oarlock.core.errors import blame
from oarlock.formats import archives
from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import public
from oarlock.system import atomic_file

__all__ = ["get_weights_path_from_url"]

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
DOWNLOAD_RETRY_LIMIT = 3
_PACKAGE = "paddle.utils.download"
_SILENCE_SECONDS = 30
_CHUNK_BYTES = 1 << 16


@public(_PACKAGE)
def is_url(path: str) -> bool:
    """Whether `path` is an HTTP or HTTPS address."""
    return isinstance(path, str) and path.startswith(("http://", "https://"))


@public(_PACKAGE)
def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """The path of a file of weights in `WEIGHTS_HOME`, which is downloaded if it is not there."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)


@public(_PACKAGE)
def get_path_from_url(
    url: str,
    root_dir: str | os.PathLike[str],
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """Download into `root_dir`, and give the path of the file, or of an archive's contents.

    With `check_exist`, a file that is already there and has the checksum is kept.
    """
    if method != "get":
        raise AssertionError(blame(f"`method` must be 'get', but got {method!r}"))
    path = cache_path(url, root_dir)
    if not (check_exist and is_intact(path, md5sum)):
        _download(url, path, md5sum)
    if not (decompress and archives.is_archive(path)):
        return path
    try:
        return archives.unpack(path, os.fspath(root_dir))
    except archives.DAMAGE as error:
        raise ValueError(blame(f"cannot unpack {path}: {error}")) from None


@public(_PACKAGE)
def check_and_create_dir(path: str | None) -> None:
    """Make the folder `path` and its parents, unless it is None."""
    if path is None:
        return
    if os.path.exists(path) and not os.path.isdir(path):
        raise NotADirectoryError(blame(f"`path` must be a folder, but {path} is a file"))
    os.makedirs(path, exist_ok=True)


def cache_path(url: str, folder: str | os.PathLike[str]) -> str:
    """Where in `folder` the file at `url` is kept."""
    name = url.rpartition("/")[2] if is_url(url) else ""
    if name in ("", ".", "..") or name != os.path.basename(name):
        raise AssertionError(blame(f"`url` must be the HTTP address of a file, but got {url!r}"))
    return os.path.join(folder, name)


def is_intact(path: str, md5sum: str | None) -> bool:
    """Whether the file exists and has the checksum, if one is given."""
    if md5sum is None or not os.path.isfile(path):
        return os.path.isfile(path)
    with open(path, "rb") as file:
        return hashlib.file_digest(file, _md5).hexdigest() == md5sum.lower()


def _md5() -> "hashlib._Hash":
    return hashlib.md5(usedforsecurity=False)


def _download(url: str, path: str, md5sum: str | None) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    for attempts_left in reversed(range(max(DOWNLOAD_RETRY_LIMIT, 1))):
        try:
            _fetch(url, path, md5sum)
            return
        except (OSError, http.client.HTTPException) as error:
            is_refused = isinstance(error, urllib.error.HTTPError) and error.code < 500
            if is_refused or not attempts_left:
                cause = error.reason if type(error) is urllib.error.URLError else error
                advice = f"To work offline, fetch it elsewhere and put it at {path}"
                raise RuntimeError(blame(f"cannot download {url}: {cause}. {advice}")) from error


def _fetch(url: str, path: str, md5sum: str | None) -> None:
    """One attempt. `path` changes only once the whole file has come and has been checked."""
    from tqdm import tqdm

    with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as reply, atomic_file(path) as file:
        promised, digest = reply.length, _md5()
        with tqdm(desc=os.path.basename(path), total=promised, unit="B", unit_scale=True) as bar:
            while chunk := reply.read(_CHUNK_BYTES):
                digest.update(chunk)
                bar.update(file.write(chunk))
        if promised not in (None, file.tell()):
            raise OSError(f"it ended after {file.tell()} of {promised} bytes")
        if md5sum is not None and digest.hexdigest() != md5sum.lower():
            raise OSError(f"its MD5 checksum is {digest.hexdigest()}, not {md5sum}")


__getattr__ = module_getattr(__name__)

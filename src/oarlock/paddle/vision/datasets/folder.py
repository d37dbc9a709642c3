"""Datasets of the files below a folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from PIL import Image

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.io import Dataset
from oarlock.paddle.tensor.dtypes import get_default_dtype
from oarlock.paddle.vision.datasets.published import PACKAGE, Path, Transform
from oarlock.paddle.vision.image import get_image_backend, opencv

__all__ = ["DatasetFolder", "ImageFolder"]

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def has_valid_extension(filename: str, extensions: Sequence[str]) -> bool:
    """Whether the name ends in one of `extensions`, in any case."""
    if not isinstance(extensions, list | tuple):
        raise AssertionError(blame(f"`extensions` must be a list or tuple, but got {extensions!r}"))
    return filename.lower().endswith(tuple(each.lower() for each in extensions))


def pil_loader(path: Path) -> Image.Image:
    """The file as an RGB image."""
    with Image.open(path) as image:
        return image.convert("RGB")


def cv2_loader(path: Path) -> Any:
    """The file as an RGB array, read by OpenCV."""
    pixels = opencv().imread(os.fspath(path))
    if pixels is None:
        raise ValueError(blame(f"OpenCV cannot read {path}"))
    return pixels[..., ::-1].copy()


def default_loader(path: Path) -> Any:
    """The file in RGB, read by the image backend."""
    return cv2_loader(path) if get_image_backend() == "cv2" else pil_loader(path)


def _walk(folder: str, above: frozenset[str] = frozenset()) -> Iterator[tuple[str, list[str]]]:
    """Each folder with its files. Links are followed, but never in a circle."""
    real = os.path.realpath(folder)
    if real not in above:
        with os.scandir(folder) as listing:
            is_folder = {entry.path: entry.is_dir() for entry in listing}
        yield folder, sorted(path for path in is_folder if not is_folder[path])
        for path in filter(is_folder.get, is_folder):
            yield from _walk(path, above | {real})


class _Files(Dataset[Any]):
    samples: list[Any]

    def __init__(
        self,
        root: Path,
        loader: Callable[[str], Any] | None = None,
        extensions: Sequence[str] | None = None,
        transform: Transform = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        self.root, self.transform = root, transform
        self.loader = default_loader if loader is None else loader
        self.extensions = IMG_EXTENSIONS if extensions is None and not is_valid_file else extensions
        self._is_valid_file = is_valid_file
        self._gather(os.path.expanduser(root))
        if not self.samples:
            wanted = "pass `is_valid_file`" if is_valid_file else f"end in {self.extensions}"
            raise RuntimeError(blame(f"found no files in the folders of {root} that {wanted}"))

    def _gather(self, root: str) -> None:
        self.samples = self._files(root)

    def _files(self, folder: str) -> list[str]:
        paths = [path for _, paths in sorted(_walk(folder)) for path in paths]
        if self.extensions is not None:
            paths = [path for path in paths if has_valid_extension(path, self.extensions)]
        return list(filter(self._is_valid_file, paths))

    def _loaded(self, path: str) -> Any:
        sample = self.loader(path)
        return sample if self.transform is None else self.transform(sample)

    def __len__(self) -> int:
        return len(self.samples)


@public(PACKAGE)
class DatasetFolder(_Files):
    """Pairs of a sample and a class, where each folder in `root` is a class.

    A file counts if it has one of `extensions` and passes `is_valid_file`. By default, images do.
    """

    def _find_classes(self, dir: str) -> tuple[list[str], dict[str, int]]:
        names = sorted(name for name in os.listdir(dir) if os.path.isdir(os.path.join(dir, name)))
        return names, {name: index for index, name in enumerate(names)}

    def _gather(self, root: str) -> None:
        self.classes, self.class_to_idx = self._find_classes(root)
        self.samples = [
            (path, index)
            for name, index in sorted(self.class_to_idx.items())
            for path in self._files(os.path.join(root, name))
        ]
        self.targets, self.dtype = [index for _, index in self.samples], get_default_dtype()

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, target = self.samples[index]
        return self._loaded(path), target


@public(PACKAGE)
class ImageFolder(_Files):
    """Each file below `root`, alone in a list. Files count as in `DatasetFolder`."""

    def __getitem__(self, index: int) -> list[Any]:
        return [self._loaded(self.samples[index])]

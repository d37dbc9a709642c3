"""The base of transforms, and their chain."""

import types
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.vision.transforms.images import PACKAGE, Img, require

__all__ = ["BaseTransform", "Compose"]

Keys: TypeAlias = Sequence[str] | None


class _Subscriptable:
    """Typed programs write `BaseTransform[Input, Result]`."""

    __class_getitem__: Any = classmethod(types.GenericAlias)


@public(PACKAGE)
class Compose(_Subscriptable):
    """Feeds each transform's result to the next."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            try:
                data = transform(data)
            except Exception as error:
                error.add_note(f"raised by the transform {transform!r}")
                raise
        return data

    def __repr__(self) -> str:
        return "\n    ".join([f"{type(self).__name__}(", *map(str, self.transforms)]) + "\n)"


@public(PACKAGE)
class BaseTransform(_Subscriptable):
    """Applies its method `_apply_KEY` to the part of a tuple that each of `keys` describes.

    Further parts pass through. `_get_params` runs first, and its result is kept in `params`.
    """

    def __init__(self, keys: Keys = None) -> None:
        self.keys = ("image",) if keys is None else keys
        is_listed = isinstance(self.keys, Sequence)
        require(is_listed, "keys", "be a sequence", keys)
        for key in self.keys:
            wanted = "name kinds that have an `_apply_` method"
            require(self._get_apply(key), "keys", wanted, key, NotImplementedError)
        self.params: Any = None

    def __call__(self, inputs: Any) -> Any:
        parts = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(parts)
        results = [self._get_apply(key)(part) for key, part in zip(self.keys, parts, strict=False)]
        results += parts[len(results) :]
        return results[0] if len(results) == 1 else tuple(results)

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def _get_apply(self, key: str) -> Any:
        return getattr(self, f"_apply_{key}", None)

    def _apply_image(self, img: Img) -> Img:
        raise NotImplementedError(blame(f"{type(self).__name__} has no method for that key"))

    _apply_boxes = _apply_coords = _apply_mask = _apply_image


def probability(value: float, name: str = "prob") -> float:
    require(0 <= value <= 1, name, "lie in [0, 1]", value, AssertionError)
    return value

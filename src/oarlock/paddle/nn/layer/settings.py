"""The base of layers that are a function with fixed settings."""

from typing import Any, ClassVar

from oarlock.paddle.nn.layer.layers import Layer, described


class Configured(Layer):
    """Keeps each setting as an attribute, which programs may read and change."""

    _prefix: ClassVar[str] = ""
    """What Paddle puts before these attributes' names."""

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._setting_names = tuple(settings)
        for key, value in settings.items():
            setattr(self, self._prefix + key, value)

    def _settings(self) -> dict[str, Any]:
        return {key: getattr(self, self._prefix + key) for key in self._setting_names}

    def extra_repr(self) -> str:
        return described(**self._settings())


def alias_of(attribute: str) -> Any:
    """A property that reads and writes another attribute."""
    return property(
        lambda layer: getattr(layer, attribute), lambda layer, new: setattr(layer, attribute, new)
    )

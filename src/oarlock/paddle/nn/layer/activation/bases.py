"""What the activation layers share."""

from oarlock.paddle.nn.layer.settings import Configured


class Activation(Configured):
    _prefix = "_"


class WithoutSettings(Activation):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name=name)

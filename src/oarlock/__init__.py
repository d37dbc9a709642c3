"""Run PaddlePaddle programs without Paddle.

`from oarlock import paddle` gives the API; `install()` makes `import paddle` give it too.
"""

from oarlock.alias import install

__all__ = ["__version__", "install"]

__version__ = "0.1.0"

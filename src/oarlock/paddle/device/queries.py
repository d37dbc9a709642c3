"""What `paddle.device`, `paddle.device.cuda` and `paddle.cuda` share. It loads on first use."""

from oarlock.paddle.device.accelerators import *  # noqa: F403
from oarlock.paddle.device.streams import *  # noqa: F403
from oarlock.paddle.device.streams import stream_guard

StreamContext = stream = stream_guard

"""The blocked kernel moves the bits of every dtype of up to 8 bytes."""

import numpy as np
import pytest

from oarlock import paddle
from oarlock.backends.cpu.templates.shared.copies import transposer
from oarlock.core.dtype import ALL, bool_


@pytest.mark.parametrize("dtype", [each for each in ALL if each.itemsize <= 8], ids=str)
@pytest.mark.parametrize("shape", [(2, 83, 70), (1, 40, 3), (3, 2, 33)])
def test_a_transposing_copy_keeps_every_bit(dtype, shape):
    size = (*shape[:2], shape[2] * dtype.itemsize)
    bits = np.random.default_rng(0).integers(0, 2 if dtype is bool_ else 256, size, np.uint8)
    turned = paddle.to_tensor(bits).view(dtype).transpose([0, 2, 1])

    copy = turned.contiguous()

    assert transposer(turned.spec, copy.spec) is not None
    assert copy.buffer.tobytes() == bits.view(dtype.numpy).transpose(0, 2, 1).tobytes()

"""`paddle.fft` and `paddle.signal`, compared with real Paddle forward and backward."""

from against_paddle import agrees, refuses

TRANSFORMS = """
    x = leaf(3, 5, dtype="$dtype"); paddle.fft.$f(x), paddle.fft.$f(x, 4, 0, "ortho")
    paddle.fft.$f2(leaf(2, 3, 4, dtype="$dtype"), [2, 5], norm="forward")
    x = leaf(2, 3, 4, dtype="$dtype"); paddle.fft.$fn(x), paddle.fft.$fn(x, [3, 3], [2, 0])
"""

test_transforms_of_complex_values = agrees(TRANSFORMS, f="fft ifft irfft hfft", dtype="complex64")
test_transforms_of_real_values = agrees(TRANSFORMS, f="fft rfft ihfft", dtype="float32")

test_frequencies_and_shifts = agrees("""
    paddle.fft.fft(ints(4)), paddle.fft.irfft(floats(4)), paddle.fft.fftn(floats(3, 4), [2])
    paddle.fft.fftfreq(5, 0.5), paddle.fft.fftfreq(4), paddle.fft.rfftfreq(5, dtype="float64")
    x = leaf(3, 4); paddle.fft.fftshift(x), paddle.fft.ifftshift(x, [1, 0])
""")

test_frames = agrees("""
    paddle.signal.frame(leaf(2, 9), 4, 2), paddle.signal.frame(leaf(9, 2), 3, 3, axis=0)
    paddle.signal.overlap_add(leaf(2, 4, 3), 2), paddle.signal.overlap_add(leaf(3, 4, 2), 3, 0)
""")

test_short_time_transforms = agrees("""
    paddle.signal.stft(leaf(2, 20), 8)
    paddle.signal.stft(leaf(20), 8, 3, 5, leaf(5), pad_mode="constant", normalized=True)
    paddle.signal.stft(leaf(20, dtype="complex64"), 6, 2, center=False, onesided=False)
    paddle.signal.istft(leaf(2, 5, 6, dtype="complex64"), 8)
    paddle.signal.istft(leaf(5, 6, dtype="complex64"), 8, 2, 6, floats(6, low=1), length=7)
    x = leaf(4, 3, dtype="complex64")
        paddle.signal.istft(x, 4, center=False, onesided=False, return_complex=True)
""")

test_bad_transforms_are_refused = refuses("""
    paddle.fft.fft(floats(4), norm="none")
    paddle.fft.fft(floats(4), 0)
    paddle.fft.fft(floats(4), 2.5)
    paddle.fft.fft(floats(4), axis=1)
    paddle.fft.fft2(floats(4))
    paddle.fft.fft2(floats(2, 2, 2), axes=[0, 1, 2])
    paddle.fft.fftn(floats(2, 2), [2], [0, 1])
    paddle.fft.fftfreq(0)
    paddle.signal.frame(floats(4), 5, 1)
    paddle.signal.frame(floats(4), 2, 0)
    paddle.signal.overlap_add(floats(2, 2), 1, axis=1)
    paddle.signal.stft(floats(4), 8)
    paddle.signal.stft(floats(8), 4, window=floats(3))
    paddle.signal.istft(floats(4, 3, dtype="complex64"), 4)
    paddle.signal.istft(floats(3, 3, dtype="complex64"), 4, window=paddle.zeros([4]))
""")

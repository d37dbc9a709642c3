"""Each family of kernels against this machine's peaks: `python -m benchmarks.peaks`."""

import argparse
import math
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.markdown import table
from oarlock import paddle
from oarlock.backends.cpu.launcher import bind, thread_count
from oarlock.check.bench.contenders import machine
from oarlock.cli.options import at_least
from oarlock.codegen import jit
from oarlock.codegen.lowered import KernelFunction, Variable
from oarlock.codegen.target import host_target
from oarlock.core.dtype import float32
from oarlock.paddle import nn
from oarlock.paddle.nn import functional as F

_CHAINS = 12  # independent sums, which hide the latency of each
_STEPS = 30_011  # so that the streams fall into different sets of the cache
_PEAK = "Peak: "
_STREAMED = (256, 64, 32, 64)  # 128 MiB, beyond most caches

Family = tuple[str, float, Callable[[], Any]]
"""A name, the operations or the bytes that a call needs at the least, and the call."""


def _peak_kernel(kind: str) -> int:
    """An item takes `_STEPS` steps on each of `_CHAINS` sums, or streams of vectors."""
    f, lanes = KernelFunction(), host_target().lanes(float32)
    values = f.buffer(0, float32)
    totals = [Variable((values + chain).load(lanes)) for chain in range(_CHAINS)]
    factor = values.load(lanes)
    for item in f.range(f.first, f.last):
        for step in f.range(0, _STEPS):
            for chain, total in enumerate(totals):
                place = values + ((item * _CHAINS + chain) * _STEPS + step) * lanes
                if kind == "multiplies and adds":
                    total.value = total.value.multiply_add(factor, factor)
                elif kind == "reads":
                    total.value += place.load(lanes)
                else:
                    place.store(place.load(lanes) + factor)
    f.scratch.to(float32).store(sum((each.value for each in totals), factor))
    return jit.load(f)


def _peak(kind: str, per_element: int) -> Family:
    width = _STEPS * _CHAINS * host_target().lanes(float32)
    items = max(4 * math.prod(_STREAMED) // width, 8 * thread_count())
    values, amount = paddle.full([items * width], 0.5), items * width * per_element
    launch = bind(_peak_kernel(kind), [0], [0], items, amount)
    return f"{_PEAK}a loop that only {kind}", amount, partial(launch, values.buffer)


def _convolution(name: str, channels: int, side: int, kernel: int, stride: int = 1) -> Family:
    x, weight = paddle.rand([8, channels, side, side]), paddle.rand([channels] * 2 + [kernel] * 2)
    operations = 2 * int(x.size) * channels * kernel**2 / stride**2
    return name, operations, partial(F.conv2d, x, weight, None, stride, kernel // 2)


def arithmetic() -> Iterator[Family]:
    yield _peak("multiplies and adds", 2)
    square, heads = paddle.rand([1024, 1024]), paddle.rand([4, 512, 8, 64])
    yield "Matmul, 1024x1024", 2 * 1024**3, partial(paddle.matmul, square, square)
    yield _convolution("Convolution 3x3, counted as direct", 128, 28, 3)
    yield _convolution("Convolution 3x3 of stride 2", 128, 56, 3, 2)
    yield _convolution("Convolution 1x1", 256, 28, 1)
    attend = partial(F.scaled_dot_product_attention, heads, heads, heads)
    yield "Attention, 512 tokens", 4 * int(heads.size) * 512, attend
    yield "LSTM", 16 * 32 * 64 * 256**2, partial(nn.LSTM(256, 256), paddle.rand([32, 64, 256]))


def bandwidth() -> Iterator[Family]:
    yield _peak("reads", 4)
    yield _peak("rewrites", 8)
    x, y = paddle.rand(_STREAMED), paddle.rand(_STREAMED)
    rows, size, channels = x.reshape([-1, 2048]), 4 * int(x.size), _STREAMED[1]
    yield "Elementwise: add", 3 * size, partial(paddle.add, x, y)
    yield "Reduction: row sums", size, partial(rows.sum, 1)
    yield "Softmax", 2 * size, partial(F.softmax, rows)
    yield "Layer norm", 2 * size, partial(nn.LayerNorm(2048), rows)
    yield "Matmul of one row", size, partial(paddle.matmul, paddle.rand([1, len(rows)]), rows)
    yield "Embedding", 2 * size, partial(F.embedding, paddle.randperm(len(rows)), rows)
    yield "Dropout", 2 * size, partial(F.dropout, x, 0.1)
    yield "Batch norm, in training", 3 * size, partial(nn.BatchNorm2D(channels), x)
    yield "Depthwise 3x3", 2 * size, partial(nn.Conv2D(channels, channels, 3, 1, 1, 1, channels), x)
    yield "Max pooling", 1.25 * size, partial(F.max_pool2d, x, 3, 2, 1)
    yield "Transposing copy", 2 * size, lambda: rows.T.contiguous()
    weight = paddle.nn.Parameter(x)
    weight.grad = y
    yield "AdamW", 7 * size, paddle.optimizer.AdamW(parameters=[weight]).step


def shares(families: Iterator[Family], unit: str, repeats: int) -> list[str]:
    rates = {
        name: amount / min(timeit.repeat(call, number=1, repeat=1 + repeats)) / 1e9
        for name, amount, call in families
    }
    peak = max(rate for name, rate in rates.items() if name.startswith(_PEAK))
    lines = [[name, f"{rate:.1f}", f"{rate / peak:.0%}"] for name, rate in rates.items()]
    return table(["Kernel", unit, "Share of the peak"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=at_least(1), default=10, metavar="N")
    repeats = parser.parse_args().repeats
    print(machine())
    with paddle.no_grad():
        print("", *shares(arithmetic(), "GFLOP/s", repeats), sep="\n")
        print("", *shares(bandwidth(), "GB/s", repeats), sep="\n")


if __name__ == "__main__":
    main()

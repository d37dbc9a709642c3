"""Seeded calls with awkward sizes and layouts, large enough for every path of the kernels."""

import hashlib
import sys

import numpy as np
from op_cases import LAYOUTS, computed, expected

import oarlock.eager  # noqa: F401
from oarlock.core import dtype as dtypes
from oarlock.core.tensor import from_array, number
from oarlock.ops import (
    Window,
    activations,
    arithmetic,
    batch_norms,
    convolution,
    copies,
    gathers,
    joins,
    norms,
    pooling,
    products,
    reductions,
    scans,
    softmaxes,
)

SIZES = [1, 2, 3, 5, 6, 7, 15, 16, 17, 31, 48, 49, 64, 65, 97, 130]
LONG = [385, 800, 2049, 4100, 70001]


class Calls:
    """Each method gives an op and its operands, as arrays or numbers."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.dtype = self.pick([np.float32] * 3 + [np.float64])

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def values(self, *shape):
        return self.random.standard_normal(shape).astype(self.dtype)

    def shape(self, rank=None):
        shape = [self.pick(SIZES) for _ in range(rank or self.pick([1, 2, 2, 3, 4]))]
        shape[self.pick(range(len(shape)))] = self.pick(SIZES + LONG * 3)
        while np.prod(shape) > 400_000:
            shape[int(np.argsort(shape)[-2])] //= 2
        return shape

    def axis(self, shape):
        return self.pick(range(len(shape)))

    def elementwise(self):
        shape = self.shape()
        other = [self.pick([size, size, 1]) for size in shape][self.axis(shape) :]
        return arithmetic.Multiply(), self.values(*shape), self.values(*other)

    def activation(self):
        return activations.Gelu(False), self.values(*self.shape())

    def copy(self):
        x = self.values(*self.shape())
        return copies.Cast(dtypes.BY_NUMPY[x.dtype]), x.transpose(self.random.permutation(x.ndim))

    def reduction(self):
        shape = self.shape()
        kind = self.pick(
            [reductions.Sum, reductions.Mean, reductions.Max, reductions.EuclideanNorm]
        )
        axes = tuple(axis for axis in range(len(shape)) if self.pick([True, False]))
        return kind(axes, self.pick([True, False])), self.values(*shape)

    def location(self):
        shape = self.shape()
        return reductions.ArgMin((self.axis(shape),), False), self.values(*shape).round(1)

    def scan(self):
        shape = self.shape()
        kind = self.pick([scans.Cumsum, scans.Cumprod])
        return kind(self.axis(shape), self.pick([True, False])), 1 + self.values(*shape) / 1000

    def softmax(self):
        shape = self.shape()
        kind = self.pick([softmaxes.Softmax, softmaxes.LogSoftmax])
        return kind(self.axis(shape)), self.values(*shape)

    def norm(self):
        shape = self.shape(self.pick([2, 3]))
        kept = self.axis(shape)
        axes = self.pick([(kept,), tuple(axis for axis in range(len(shape)) if axis != kept)])
        x, weight = self.values(*shape), self.values(shape[kept])
        if self.pick([True, False]):
            return norms.Normalize((kept,), 0.1, axes), x, weight, 0.5
        mean = self.values(*np.delete(shape, axes)).astype(np.float64)
        return (
            norms.NormalizeGrad((kept,), 0.1, axes),
            x,
            weight,
            self.values(*shape),
            mean,
            mean**2,
        )

    def gather(self):
        shape = self.shape(self.pick([1, 2, 3]))
        depth = self.axis(shape) + 1
        count = min(self.pick(SIZES + LONG), 400_000 // int(np.prod(shape[depth:])) + 1)
        index = self.random.integers(-np.array(shape[:depth]), shape[:depth], (count, depth))
        if self.pick([True, False]):
            return gathers.GatherNd(True), self.values(*shape), index
        updates = self.values(count, *shape[depth:]).round()
        return (
            gathers.ScatterNd(True, self.pick([True, False])),
            self.values(*shape).round(),
            index,
            updates,
        )

    def tile(self):
        shape = self.shape()
        return joins.Tile(tuple(self.pick([1, 1, 2]) for _ in shape)), self.values(*shape)

    def matmul(self):
        sizes = [self.pick(SIZES) for _ in range(3)]
        sizes[self.pick(range(3))] = self.pick(SIZES + LONG[:4] * 3)
        rows, depth, columns = sizes
        flip_x, flip_y = self.pick([True, False]), self.pick([True, False])
        x_batch, y_batch = self.pick([((), ()), ((), ()), ((3,), ()), ((2, 1), (3,))])
        x = self.values(*x_batch, *products.oriented((rows, depth), flip_x))
        y = self.values(*y_batch, *products.oriented((depth, columns), flip_y))
        return products.Matmul(flip_x, flip_y), x, y, *self.pick([[], [self.values(columns)]])

    def window(self, dilations):
        size, stride = self.pick([1, 2, 3, 3, 5]), self.pick([1, 1, 2, 3])
        return Window(size, stride, self.pick([0, 1, 2]), self.pick([0, 1]), self.pick(dilations))

    def conv(self):
        windows = self.window([1, 1, 2]), self.window([1, 1, 2])
        groups, batch = self.pick([1, 1, 1, 2, 5]), self.pick([1, 3, 8])
        depth, filters = self.pick([1, 3, 17, 50]), self.pick([1, 2, 4, 20, 70])
        extents = tuple(window.span + self.pick([0, 3, 18]) for window in windows)
        return self.convolution(windows, groups, batch, depth, filters, extents)

    def winograd(self):
        self.dtype = np.float32
        windows = tuple(Window(3, 1, self.pick([0, 1, 1, 3]), self.pick([0, 1, 2])) for _ in "hw")
        batch, depth, filters, *extents = self.pick(
            [
                (1, 19, 24, 9, 70),  # two patches across
                (3, 16, 17, 29, 23),  # many tiles
                (5, 70, 35, 3, 4),  # two chunks of channels
                (1, 33, 140, 7, 6),  # two blocks of filters
                (2, 32, 16, 13, 3),
            ]
        )
        return self.convolution(windows, 1, batch, depth, filters, tuple(extents))

    def depthwise(self):
        self.dtype = np.float32
        windows = tuple(self.window([1, 1, 2]) for _ in range(self.pick([1, 2, 2, 2])))
        room = self.pick([(0, 0), (2, 5), (40, 27), (5, 140)])[-len(windows) :]
        extents = tuple(window.span + more for window, more in zip(windows, room, strict=True))
        return self.convolution(windows, self.pick([8, 13, 19]), self.pick([1, 3]), 1, 1, extents)

    def pointwise(self):
        windows = tuple(Window(1, self.pick([1, 1, 2])) for _ in "hw")
        channels = [self.pick([3, 17, 50]) for _ in range(2)]
        extents = self.pick([(3, 7), (13, 11), (40, 59)])
        return self.convolution(windows, 1, self.pick([1, 3]), *channels, extents)

    def unfolded(self):
        windows = tuple(self.window([1, 1, 2]) for _ in range(self.pick([1, 2, 2])))
        batch, depth, filters, room = self.pick([(2, 40, 300, 0), (5, 30, 300, 1), (2, 2, 40, 30)])
        extents = tuple(window.span + room for window in windows)
        return self.convolution(windows, 1, batch, depth, filters, extents)

    def channels(self):
        self.dtype = np.float32
        shape = (
            self.pick([1, 5]),
            self.pick([3, 18]),
            *self.pick([(2, 1), (3, 3), (4, 4), (33, 47)]),
        )
        x, rows = self.values(*shape), [abs(self.values(shape[1])) for _ in range(4)]
        settings = (1,), 1e-3, (0, 2, 3)
        return self.pick(
            [
                (batch_norms.BatchNorm(*settings), x + 50, *rows, 0.9),
                (batch_norms.BatchNorm(*settings), x, 1.0, 0.0, *rows[2:], 0.9),
                (norms.NormalizeGrad(*settings), x, rows[0], self.values(*shape), *rows[2:]),
                (reductions.Mean((2, 3), True), x),
                (reductions.Sum((2, 3), False), x),
            ]
        )

    def convolution(self, windows, groups, batch, depth, filters, extents):
        x = self.values(batch, depth * groups, *extents)
        weight = self.values(filters * groups, depth, *[window.size for window in windows])
        steps = [window.steps(extent) for window, extent in zip(windows, extents, strict=True)]
        upstream = self.values(batch, filters * groups, *steps)
        return self.pick(
            [
                (convolution.Conv(windows, groups), x, weight, self.values(filters * groups)),
                (convolution.ConvInputGrad(windows, groups, extents), upstream, weight),
                (convolution.ConvWeightGrad(windows, groups), x, upstream),
            ]
        )

    def pool(self):
        windows = tuple(self.window([1])._replace(ceil_mode=self.pick([True, False])) for _ in "hw")
        extents = tuple(window.size + self.pick(SIZES) for window in windows)
        steps = [window.steps(extent) for window, extent in zip(windows, extents, strict=True)]
        return self.pick(
            [
                (pooling.MaxPool(windows), self.values(2, 9, *extents).round(1)),
                (pooling.SumPool(windows), self.values(2, 9, *extents)),
                (pooling.SumPoolGrad(windows, extents), self.values(2, 9, *steps)),
            ]
        )


FAMILIES = [
    "elementwise", "activation", "copy", "reduction", "location", "scan", "softmax", "norm",
    "gather", "tile", "matmul", "conv", "pool", "winograd",
    "unfolded", "channels", "depthwise", "pointwise",
]  # fmt: skip


def check(family, seed, layout=None):
    """Compare one random call with its reference, and give its results' bytes."""
    calls = Calls([seed, FAMILIES.index(family)])
    op, *operands = getattr(calls, family)()

    def tensor(operand):
        if not isinstance(operand, np.ndarray):
            return number(operand)
        chosen = layout or calls.pick([lambda array: array] * 6 + [*LAYOUTS.values()])
        return from_array(chosen(operand))

    tensors = [tensor(operand) for operand in operands]
    wanted = expected(op, tensors)  # first, since some ops update their operands
    results = [result.buffer for result in computed(op, tensors)]
    for got, want in zip(results, wanted, strict=True):
        label = f"{op} of {[(t.spec, t.spec.strides) for t in tensors]}, seed {seed}"
        scale = np.abs(want[np.isfinite(want)]).max(initial=1) * (got.dtype.kind == "f")
        assert got.shape == want.shape, label
        np.testing.assert_allclose(
            got, want, 0, 100 * np.finfo(calls.dtype).eps * scale, err_msg=label
        )
    return b"".join(result.tobytes() for result in results)


def digest(seeds):
    results = (check(family, seed) for family in FAMILIES for seed in range(seeds))
    return hashlib.sha256(b"".join(results)).hexdigest()


if __name__ == "__main__":
    print(digest(int(sys.argv[1])))

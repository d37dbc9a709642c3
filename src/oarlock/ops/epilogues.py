"""A matmul or a convolution together with what follows it. Only the graph compiler makes these."""

from collections.abc import Iterator
from typing import Any

from oarlock import ops
from oarlock.core.dtype import FLOATS
from oarlock.core.mode import run
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.loops import Axes, Operand, Put
from oarlock.ops.activations import Gelu, Relu
from oarlock.ops.convolution import Conv
from oarlock.ops.pointwise import Unary
from oarlock.ops.products import Matmul

__all__: list[str] = []


def to_channels_last(rank: int) -> tuple[int, ...]:
    return 0, *range(2, rank), 1


def to_channels_first(rank: int) -> tuple[int, ...]:
    return 0, rank - 1, *range(1, rank - 1)


class Finished(Op):
    """`activation(product(...))`, with axis 1 moved to the end if `channels_last`."""

    product: Matmul | Conv
    activation: Unary | None
    channels_last: bool

    dtypes = FLOATS

    def _arranged(self, values: tuple[Any, ...], order: Any = to_channels_last) -> tuple[Any, ...]:
        return tuple([values[at] for at in order(len(values))]) if self.channels_last else values

    def infer(self, *operands: Spec) -> Spec:
        (result,) = self.product.results(*operands)
        return result.dense(self._arranged(result.shape))

    def product_layout(self, result: Spec) -> Spec:
        """The result's memory, with the axes in the product's own order."""
        parts = (self._arranged(each, to_channels_first) for each in (result.shape, result.strides))
        return result.strided(*parts)

    def expand(self, *operands: Tensor) -> Tensor:
        result: Tensor = run(self.product, *operands)
        if self.activation is not None:
            result = run(self.activation, result)
        return ops.transpose(result, self._arranged(tuple(range(result.spec.rank))))

    def loop(self, at: Axes, *operands: Operand) -> Put:
        own = self._arranged(at, to_channels_first)
        total = self.product.loop(own, *operands)
        place, value = (total.at, total.value) if isinstance(total, Put) else (own, total)
        finished = value if self.activation is None else self.activation.formula(value)
        assert finished is not None
        return Put(self._arranged(tuple(place)), finished)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        operands = draw(7, 5), draw(5, 19), draw(19)
        yield Sample(
            *operands, product=Matmul(False, False), activation=Gelu(False), channels_last=False
        )
        for sample in Conv.samples(draw):
            product = Conv(**sample.attributes)
            yield Sample(*sample.operands, product=product, activation=Relu(), channels_last=True)

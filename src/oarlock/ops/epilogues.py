"""A matmul or a convolution together with what follows it. Only the graph compiler makes these."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from oarlock.core.dtype import FLOATS
from oarlock.core.mode import run
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.loops import Axes, Expr, Inlined, Operand, Position, Put
from oarlock.ops.activations import Gelu, Relu
from oarlock.ops.arithmetic import Multiply, Subtract
from oarlock.ops.convolution import Conv
from oarlock.ops.products import Matmul

__all__: list[str] = []

_Item = TypeVar("_Item")


class Finished(Op):
    """`epilogue(product(...))`. The last `extras` operands are the epilogue's own."""

    product: Matmul | Conv
    epilogue: Op | None
    """An elementwise op with the product's shape and dtype, which takes the product at `place`."""
    place: int
    extras: int
    has_fixed_weight: bool
    """Whether the product's second operand is a constant, which can be packed once."""
    channels_last: bool
    """Whether a schedule should keep the result with its channels innermost."""

    dtypes = FLOATS

    def _parts(self, operands: Sequence[_Item]) -> tuple[Sequence[_Item], Sequence[_Item]]:
        count = len(operands) - self.extras
        return operands[:count], operands[count:]

    def _among(self, product: _Item, extras: Sequence[_Item]) -> list[_Item]:
        return [*extras[: self.place], product, *extras[self.place :]]

    def infer(self, *operands: Spec) -> Spec:
        factors, extras = self._parts(operands)
        (result,) = self.product.results(*factors)
        if self.epilogue is not None:
            (result,) = self.epilogue.results(*self._among(result, extras))
        return result

    def fills_result(self, specs: Sequence[Spec], result: Spec) -> bool:
        """False where a size of 1 in this run makes the epilogue broadcast the product."""
        return self.product.results(*self._parts(specs)[0])[0].shape == result.shape

    def expand(self, *operands: Tensor) -> Tensor:
        factors, extras = self._parts(operands)
        result: Tensor = run(self.product, *factors)
        if self.epilogue is not None:
            result = run(self.epilogue, *self._among(result, extras))
        return result

    def loop(self, at: Axes, *operands: Operand) -> Put | None:
        factors, extras = self._parts(operands)
        specs = [operand.spec for operand in operands]
        if not self.fills_result(specs, self.infer(*specs)):
            return None
        total = self.product.loop(at, *factors)
        place, value = (total.at, total.value) if isinstance(total, Put) else (at, total)
        return Put(place, self.finish(place, value.cast(factors[0].dtype), extras))

    def finish(self, at: Position, product: Expr, extras: Sequence[Operand]) -> Expr:
        """The result at one position, from the product there."""
        if self.epilogue is None:
            return product
        values = [Inlined(x[at], x.spec if x.spec.is_number else x.spec.dense(())) for x in extras]
        own = Inlined(product, Spec((), product.dtype))
        return self.element(self.epilogue, self._among(own, values))

    @staticmethod
    def element(epilogue: Op, scalars: Sequence[Operand]) -> Expr:
        """An elementwise op's result, from operands without axes."""
        stage = epilogue.loop((), *scalars)
        value: Expr = stage[0].value if type(stage) is tuple else stage
        return value

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        def sample(product: Op, epilogue: Op, *operands: Any, extras: int = 0) -> Sample:
            flags = {"has_fixed_weight": bool(extras), "channels_last": False}
            return Sample(
                *operands, product=product, epilogue=epilogue, place=extras, extras=extras, **flags
            )

        matmul = Matmul(False, False)
        yield sample(matmul, Gelu(False), draw(7, 5), draw(5, 19), draw(19))
        yield sample(matmul, Subtract(), draw(2, 7, 5), draw(5, 19), draw(2, 7, 19), extras=1)
        for each in Conv.samples(draw):
            yield sample(Conv(**each.attributes), Relu(), *each.operands)
        first = next(Conv.samples(draw))
        yield sample(Conv(**first.attributes), Multiply(), *first.operands, draw(9, 1, 1), extras=1)

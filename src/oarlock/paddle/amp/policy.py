"""How `auto_cast` picks the dtype of a call. A mode asks once for each signature."""

from dataclasses import dataclass

from oarlock.core.dtype import DType, bfloat16, float16, float32
from oarlock.core.op import Op, View
from oarlock.core.spec import Spec
from oarlock.ops.copies import Assign, Cast, Full
from oarlock.paddle.amp.amp_lists import black_list, names_of, white_list

_CASTABLE = (float16, bfloat16, float32)


@dataclass(frozen=True)
class MixedPrecision:
    """`narrow` and `wide` are the user's lists, which come before the level's own."""

    dtype: DType
    level: str
    narrow: frozenset[str]
    wide: frozenset[str]
    promotes: bool

    def casts(self, op: Op, specs: tuple[Spec, ...]) -> list[Op | None]:
        # An operand that the op overwrites has to stay the same tensor.
        free = [
            spec.dtype in _CASTABLE and not spec.is_number and at not in op.updates.values()
            for at, spec in enumerate(specs)
        ]
        only_moves = isinstance(op, View | Cast | Full | Assign)
        target = self._dtype_for(op, specs) if any(free) and not only_moves else None
        if target is not None and target not in op.dtypes and float32 in op.dtypes:
            target = float32
        return [
            Cast(target) if is_free and target not in (None, spec.dtype) else None
            for is_free, spec in zip(free, specs, strict=True)
        ]

    def _dtype_for(self, op: Op, specs: tuple[Spec, ...]) -> DType | None:
        names, label = names_of(op), self.dtype.label
        for listed, dtype in [
            (self.wide, float32),
            (self.narrow, self.dtype),
            (white_list()[label][self.level], self.dtype),
            (black_list()[label][self.level], float32),
        ]:
            if not names.isdisjoint(listed):
                return dtype
        if self.level == "OD":
            return float32
        if not self.promotes:
            return self.dtype
        try:
            op.results(*specs)
        except (TypeError, ValueError):
            return float32  # it may want one dtype; any other fault shows again
        return None

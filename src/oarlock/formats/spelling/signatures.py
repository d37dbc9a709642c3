"""What Paddle's ops take and give. `tools/list_pir_signatures.py` writes the list."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.core.dtype import ALL, DType, float32, float64, int32, int64


class Word(str):
    """An attribute that prints without quotes."""


CPU_PLACE, ANY_PLACE, NO_DTYPE = Word("Place(cpu)"), Word("Place(undefined:0)"), Word("Undefined")


class Signature(NamedTuple):
    operands: list[str]
    kinds: dict[str, str]
    """How each attribute is stored, such as "i32" or "f32[]"."""
    defaults: dict[str, Any]
    results: list[str]
    dtypes: frozenset[DType]
    """Those that Paddle has a CPU kernel for."""

    def completed(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        given = self.defaults | dict(attributes)
        assert given.keys() == self.kinds.keys(), f"got {[*given]} for {[*self.kinds]}"
        return {key: [*each] if type(each) is tuple else each for key, each in given.items()}

    def runnable(self, dtype: DType) -> DType | None:
        """The narrowest dtype with a kernel that holds the values of `dtype`."""
        wider = [float32] if dtype.is_float and dtype.itemsize < 4 else []
        wider += [] if dtype.is_inexact or dtype is int64 else [int32, int64]
        wider += [] if dtype.is_complex else [float64]
        return next((each for each in (dtype, *wider) if each in self.dtypes), None)


@functools.cache
def _listed() -> dict[str, Any]:
    listed: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return listed


@functools.cache
def signature_of(name: str) -> Signature:
    operands, attributes, results, labels = _listed()[name]
    kinds = {key: kind for key, (kind, *_) in attributes.items()}
    defaults = {key: each[1] for key, each in attributes.items() if each[1:]}
    defaults |= {key: ANY_PLACE for key, kind in kinds.items() if kind == "place"}
    dtypes = frozenset(each for each in ALL if each.label in labels.split())
    return Signature(operands.split(), kinds, defaults, results.split(), dtypes)

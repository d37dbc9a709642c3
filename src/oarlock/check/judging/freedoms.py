"""Results that are defined only up to sign, phase or order, and what is fixed about them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.check.calls import Call
from oarlock.check.judging.comparison import widen
from oarlock.check.judging.tolerances import Values

# Turns complex numbers so that conjugates differ in both parts.
_SLANT = np.exp(0.7j)


class Freedom:
    """No freedom at all. Subclasses say what may differ between two right answers."""

    # These three are the fields of `Weighting` that make a loss blind to the freedom.
    squared: tuple[int, ...] = ()
    uniform_axis: int | None = None
    kept: tuple[tuple[int, int, int], ...] = ()

    def __init__(self, call: Call) -> None:
        self.call = call

    def invariants(self, outputs: Sequence[Values]) -> Sequence[Values]:
        """For each output, something that all right answers share and wrong ones do not."""
        return outputs

    def projected(self, position: int, gradient: Values) -> Values:
        """The part of an input's gradient that keeps the input valid."""
        return gradient


class Svd(Freedom):
    squared = (0, 2)

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        # Full matrices end in vectors that nothing determines.
        rank = min(call.tensors[0].array.shape[-2:], default=0)
        self.kept = ((0, -1, rank), (2, -2, rank))

    def invariants(self, outputs: Sequence[Values]) -> Sequence[Values]:
        u, s, vh = map(widen, outputs)
        rank = s.shape[-1]
        product = u[..., :rank] * s[..., None, :] @ vh[..., :rank, :]
        return _gram(u), s, _joined(product, _gram(_adjoint(vh)))


class Qr(Freedom):
    squared = (0, 1)

    def invariants(self, outputs: Sequence[Values]) -> Sequence[Values]:
        *q, r = map(widen, outputs)
        if not q:
            return [_joined(_adjoint(r) @ r, np.tril(r, -1))]
        return _gram(q[0]), _joined(q[0] @ r, np.tril(r, -1))


class HermitianInput(Freedom):
    """Reads one triangle, so frameworks may split the gradient between the two as they like."""

    def projected(self, position: int, gradient: Values) -> Values:
        is_square = gradient.ndim > 1 and gradient.shape[-1] == gradient.shape[-2]
        return (gradient + _adjoint(gradient)) / 2 if is_square else gradient


class Eigh(HermitianInput):
    squared = (1,)

    def invariants(self, outputs: Sequence[Values]) -> Sequence[Values]:
        values, vectors = map(widen, outputs)
        return values, _joined(vectors * values[..., None, :] @ _adjoint(vectors), _gram(vectors))


class Eig(Freedom):
    squared = (0, 1)
    uniform_axis = -1

    def invariants(self, outputs: Sequence[Values]) -> Sequence[Values]:
        values, *rest = map(widen, outputs)
        # Each part is sorted alone, since a near tie in one would swap the other's values.
        turned = widen(np.nan_to_num(outputs[0], nan=np.nan)) * _SLANT  # inf would turn into NaN
        ordered = np.sort(turned.real) + 1j * np.sort(turned.imag)
        if not rest:
            return [ordered]
        matrix, vectors = widen(self.call.tensors[0].array), rest[0]
        residual = abs(matrix @ vectors - vectors * values[..., None, :]).sum(-2)
        scale = abs(matrix).sum((-2, -1))[..., None] + np.finfo(float).tiny
        return ordered, np.linalg.norm(vectors, axis=-2) + residual / scale


class Ties(Freedom):
    """The last output holds indices, and any of several equal elements will do."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        axis = call.argument("axis", call.argument("dim"))
        self.axis = axis if isinstance(axis, int) else -1

    def invariants(self, outputs: Sequence[Values]) -> Sequence[Values]:
        *values, indices = outputs
        x, axis = self.call.tensors[0].array, self.axis
        if indices.ndim < x.ndim:
            indices = np.expand_dims(indices, axis)
        chosen = np.take_along_axis(x, indices, axis)
        repeats = np.diff(np.sort(indices, axis), axis=axis) == 0
        found = [*values, _joined(self.ordered(chosen), repeats)]
        return [self.ordered(each) for each in found[:-1]] + found[-1:]

    def ordered(self, values: Values) -> Values:
        return values


class UnsortedTies(Ties):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.uniform_axis = self.axis

    def ordered(self, values: Values) -> Values:
        return np.sort(values, self.axis)


_BY_NAME: dict[str, type[Freedom]] = {
    "svd": Svd,
    "qr": Qr,
    "eigh": Eigh,
    "eig": Eig,
    "eigvals": Eig,
    "eigvalsh": HermitianInput,
    "cholesky": HermitianInput,
    "kthvalue": Ties,
    "mode": Ties,
}


def freedom_of(call: Call) -> Freedom:
    name, kind = call.case.name, Freedom
    if name == "topk":
        kind = Ties if _is_set(call.argument("sorted", True)) else UnsortedTies
    elif name == "argsort":
        kind = Freedom if _is_set(call.argument("stable")) else Ties
    elif name in ("median", "nanmedian"):
        has_indices = call.argument("mode") == "min" and isinstance(call.argument("axis"), int)
        is_torch_style = ".compat." in call.case.api and call.argument("dim") is not None
        kind = Ties if has_indices or is_torch_style else Freedom
    elif name == "pinv":
        kind = HermitianInput if _is_set(call.argument("hermitian")) else Freedom
    return (_BY_NAME.get(name, kind) if call.tensors else Freedom)(call)


def _is_set(flag: Any) -> bool:
    return bool(np.all(flag))


def _adjoint(matrices: Values) -> Values:
    return np.conj(matrices.swapaxes(-1, -2))


def _gram(vectors: Values) -> Values:
    """The identity for orthonormal columns, plus one so that its zeros have a scale."""
    return np.asarray(_adjoint(vectors) @ vectors + 1)


def _joined(*parts: Values) -> Values:
    return np.concatenate([part.reshape(-1) for part in parts])

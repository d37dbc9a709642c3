"""Finds every op, and turns its samples into the calls that the generic suite makes."""

import zlib
from typing import NamedTuple

import ml_dtypes
import numpy as np

from oarlock import ops
from oarlock.backends.api import backend, from_host, placed_now
from oarlock.core import dtype as dtypes
from oarlock.core.mode import mode, run, using
from oarlock.core.op import Op
from oarlock.core.placement import current_device, on_device
from oarlock.core.samples import Draw
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import from_array, number, set_needs_grad, wrap
from oarlock.eager.host import reference_launch


def _descendants(kind):
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def all_ops():
    """Each op class of `oarlock.ops`; bases are private, or shared between files."""
    bases = {
        ops.pointwise.Pointwise,
        ops.pointwise.Binary,
        ops.pointwise.Unary,
        ops.pointwise.UnaryFromResult,
        ops.pointwise.Named,
        ops.partials.WithPartials,
        ops.reductions.Reduction,
    }
    kinds = {kind for kind in _descendants(Op) if kind.__module__.startswith("oarlock.ops.")}
    return sorted((k for k in kinds - bases if k.__name__[0] != "_"), key=lambda k: k.__name__)


def is_data(operand):
    return isinstance(operand, np.ndarray) and operand.dtype == np.float64


def placed(array, device=None):
    """A tensor on a device, by default the current one, with the array's own strides."""
    x, device = from_array(array), device or current_device()
    if x.spec.is_dense or device == CPU:
        return placed_now(x, device)
    array, owner = x.buffer, array if array.base is None else array.base
    memory = from_host(owner.ravel("K"), device)
    spec = Spec(array.shape, x.spec.dtype, device, x.spec.strides)
    offset = array.ctypes.data - owner.ctypes.data
    return wrap(backend(device).view(memory.buffer, spec, offset), spec)


def moved(op, device):
    """The op, with its result on `device` if it says where that goes."""
    if "device" not in op.fields:
        return op
    return type(op)(**{name: getattr(op, name) for name in op.fields} | {"device": device})


class Case(NamedTuple):
    op: Op
    operands: tuple
    dtype: dtypes.DType

    def __str__(self):
        shapes = ", ".join(str(getattr(each, "shape", each)) for each in self.operands)
        return f"{self.op} on {self.dtype.label} {shapes}"

    def arrays(self):
        def converted(values):
            if self.dtype.is_complex:
                values = values + 0.5j * np.sin(values * 7)
            elif self.dtype is dtypes.bool_:
                values = values > 0
            elif not self.dtype.is_float:
                values = values.astype(np.int64)
            return np.array(dtypes.convert(values, self.dtype))

        return [
            converted(x) if is_data(x) else np.copy(x) if isinstance(x, np.ndarray) else x
            for x in self.operands
        ]

    def tensors(self, layout=lambda array: array, needs_grad=False):
        tensors = []
        for position, (operand, array) in enumerate(zip(self.operands, self.arrays(), strict=True)):
            is_array = isinstance(array, np.ndarray)
            tensors.append(placed(layout(array)) if is_array else number(array))
            if needs_grad and is_data(operand) and position not in self.op.constants:
                set_needs_grad(tensors[-1], True)
        return tensors

    def mapped(self, change):
        return self._replace(
            operands=tuple(change(x) if isinstance(x, np.ndarray) else x for x in self.operands)
        )

    def is_valid(self):
        """Whether a derived call is one that the op's rules and its reference accept."""
        try:
            expected(self.op, self.tensors())
        except (ValueError, IndexError, ZeroDivisionError) as error:
            assert str(error).startswith("paddle"), f"{self} failed outside any check: {error}"
            return False
        return True


def cases_of(kind, dtype=None):
    """The op's samples, by default in float64 or the last dtype that it takes."""
    dtype = dtype or (dtypes.float64 if dtypes.float64 in kind.dtypes else kind.dtypes[-1])
    samples = kind.samples(Draw(zlib.crc32(kind.__name__.encode())))
    device = current_device()
    return [Case(moved(kind(**each.attributes), device), each.operands, dtype) for each in samples]


def emptied(case):
    """The case with each of its sizes set to 0 in turn, wherever that size occurs."""
    for size in sorted({size for x in case.operands for size in np.shape(x)}):
        yield case.mapped(
            lambda x, size=size: x[(..., *[slice(0 if n == size else n) for n in x.shape])]
        )


def shrunk(case):
    """The case with each of its sizes set to 1 in turn, and with 0-D operands."""
    for size in sorted({size for x in case.operands for size in np.shape(x)}):
        yield case.mapped(
            lambda x, size=size: x[(..., *[slice(1 if n == size else n) for n in x.shape])]
        )
    yield case.mapped(lambda x: np.array(x.flat[0]) if x.size else x)


def _spaced(step):
    def layout(array):
        if not array.ndim:
            return array
        room = np.zeros([size * abs(step) + 1 for size in array.shape], array.dtype)
        view = room[tuple(slice(None, None, step) for _ in array.shape)][
            tuple(map(slice, array.shape))
        ]
        view[...] = array
        return view

    return layout


LAYOUTS = {
    "column-major": lambda array: np.array(array, order="F"),
    "every other": _spaced(2),
    "reversed": _spaced(-1),
}


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def computed(op, tensors):
    return as_tuple(run(op, *tensors))


def expected(op, tensors):
    """The op's results by its NumPy reference, or else by the other ops that it expands to."""
    op, tensors = moved(op, CPU), [placed_now(tensor, CPU) for tensor in tensors]
    specs = [tensor.spec for tensor in tensors]
    results = op.results(*specs)
    if not op.has("reference"):
        with using(mode().recording(False)), on_device(CPU):
            return [value.buffer for value in as_tuple(op.expand(*tensors))]
    if not all(isinstance(result.size, int) for result in results):
        return [op.reference(*[dtypes.convert(x.buffer, x.spec.dtype.widened) for x in tensors])]
    outputs = [np.empty(result.shape, result.dtype.numpy) for result in results]
    reference_launch(backend("cpu"), op, specs, results)(*[x.buffer for x in tensors], *outputs)
    return outputs


def assert_close(got, want, precision, label):
    """Exact for integers; for floats, a few roundings of `precision` at the result's scale."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype), label
    dtype = dtypes.BY_NUMPY[got.dtype]
    if not dtype.is_inexact:
        np.testing.assert_array_equal(got, want, err_msg=label)
        return
    roundings = [
        (4 if each.itemsize < 4 else 16) * float(ml_dtypes.finfo(each.numpy).eps)
        for each in (dtype, precision)
        if each.is_inexact
    ]
    got, want = (
        dtypes.convert(x, dtypes.complex128 if dtype.is_complex else dtypes.float64)
        for x in (got, want)
    )
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(
        got, want, rtol=max(roundings), atol=max(roundings) * min(scale, 10) / 4, err_msg=label
    )

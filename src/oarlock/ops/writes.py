"""Changing a tensor's values, with gradients that follow the change through every view."""

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.mode import ROOT, TAPE_ONLY, mode, run
from oarlock.core.spec import Spec
from oarlock.core.tensor import UNSHARED, Tensor
from oarlock.core.tracing import tracer
from oarlock.ops.copies import Assign
from oarlock.ops.gathers import ScatterInto
from oarlock.ops.joins import SetSlice
from oarlock.ops.views import Slice

__all__ = ["as_elements_of", "is_live_leaf", "rebind", "require_writable", "write", "write_rows"]


def is_live_leaf(x: Tensor) -> bool:
    """Whether `x` collects gradients, so that a recorded write would destroy their meaning."""
    return x.spec.needs_grad and x.node is None


def write(destination: Tensor, value: Tensor) -> Tensor:
    """Overwrite `destination` with `value`, which is broadcast and cast to fit."""
    spec = destination.spec
    if tracked := (spec.needs_grad or value.spec.needs_grad) and mode().records:
        require_writable(destination)
    if value.aliases is destination.aliases is not UNSHARED:
        value = ops.copy(value)  # the two may overlap
    mode()[Assign, spec, value.spec](destination, value)
    destination.shared_aliases().version += 1
    if tracked and spec.dtype.is_inexact:
        _retape(destination, ops.broadcast_to(as_elements_of(spec, value), spec.shape))
    return destination


def as_elements_of(spec: Spec, value: Tensor) -> Tensor:
    """`value` in the dtype of `spec` and, if it is a number or 0-D, on its device."""
    if value.spec.device != spec.device and not value.spec.rank:
        return ops.stored(value, spec.dtype, spec.device)
    return ops.cast(value, spec.dtype)


def write_rows(destination: Tensor, index: Tensor, updates: Tensor) -> None:
    """`write` of a `scatter_nd`, which moves only the indexed slices if no gradient follows it."""
    spec, others = destination.spec, (index, updates)
    tracked = mode().records and (spec.needs_grad or updates.spec.needs_grad)
    overlaps = any(x.aliases is destination.shared_aliases() for x in others)
    if tracked or overlaps or spec.size == 0 or tracer() is not None or mode().policy is not None:
        write(destination, ops.scatter_nd(destination, index, updates, adds=False))
        return
    # A bad index must raise before anything is written.
    ops.gather_nd(ops.zeros(spec.dense(spec.shape[: index.spec.shape[-1]])), index)
    mode()[ScatterInto, spec, index.spec, updates.spec, True](destination, index, updates)
    destination.aliases.version += 1


def rebind(destination: Tensor, value: Tensor) -> Tensor:
    """Make `destination` stand for `value`, of any shape and dtype, and share its memory.

    Views of the old memory keep it.
    """
    require_writable(destination)
    if mode().records:
        value = ops.transpose(value, tuple(range(value.spec.rank)))  # a node of its own
    needs_grad = value.spec.needs_grad if mode().records else is_live_leaf(destination)
    old, new = destination.aliases, value.shared_aliases()
    new.version = max(new.version, old.version + 1)  # saved copies of it must notice
    if old.owner and old.owner() is destination:
        new.owner = old.owner
    for reference in list(old.views or ()):
        alias = reference()
        if alias is not None and alias.origin is not None and alias.origin[0] is destination:
            alias.origin = None
    destination.buffer, destination.spec = value.buffer, value.spec.with_grad(needs_grad)
    destination.node = value.node if mode().records else None
    destination.aliases, destination.origin = new, None
    return destination


def require_writable(x: Tensor) -> None:
    if x.spec.needs_grad and x.node is None and mode().records:
        raise ValueError(
            blame(
                "a leaf tensor that needs a gradient cannot be changed in place; "
                "do it under paddle.no_grad(), or change a clone"
            )
        )


def _retape(written: Tensor, value: Tensor) -> None:
    """Express the write as a pure update of the base, and derive its live views again."""
    base = written
    while base.origin is not None and not is_live_leaf(base.origin[0]):
        base, view = base.origin
        if isinstance(view, Slice) and mode() is ROOT:  # the memory has its values already
            value = TAPE_ONLY[SetSlice, base.spec, value.spec, view.cuts](base, value)
        else:
            value = view.put(base, value)
    # A node of its own, so that the base's gradient stays apart from the value's.
    _adopt_history(base, ops.reshape(value, value.spec.shape))
    changed = {id(base)}
    for reference in list(base.aliases.views or ()):
        alias = reference()
        if alias is not None and alias.origin is not None and id(alias.origin[0]) in changed:
            parent, view = alias.origin
            _adopt_history(alias, run(view, parent))
            changed.add(id(alias))


def _adopt_history(tensor: Tensor, source: Tensor) -> None:
    tensor.node = source.node
    tensor.spec = tensor.spec.with_grad(source.spec.needs_grad)

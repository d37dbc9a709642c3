"""Operations whose gradient the user writes."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock import ops
from oarlock.autograd.node import Bundle, Edge, Node, carries_grad, edge_of, new_node, port
from oarlock.autograd.packing import Packed, active_hooks
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.op import Grads
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle._public import public

__all__ = ["Function", "PyLayer", "PyLayerContext"]


@public("paddle.autograd")
class PyLayerContext:
    """What a `PyLayer`'s `forward` leaves for its `backward`. It takes any attribute."""

    container: tuple[Any, ...] | None = None
    not_inplace_tensors: tuple[Tensor, ...] = ()
    non_differentiable: tuple[Tensor, ...] = ()
    materialize_grads = True
    grad_in_dtype_consistent = True

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep tensors until the backward pass is done with them."""
        self.container = tensors

    def saved_tensor(self) -> Any:
        """What `save_for_backward` was given."""
        return self.container

    def mark_not_inplace(self, *args: Tensor) -> None:
        """Say that `forward` returns these inputs unchanged, so that they keep their history."""
        self.not_inplace_tensors = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Say that these results carry no gradient."""
        self.non_differentiable = args

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether an unused result's gradient comes as zeros, or as None."""
        self.materialize_grads = value

    def set_grad_in_dtype_consistent(self, flag: bool) -> None:
        """Choose whether a gradient from another PyLayer is cast to its result's dtype."""
        self.grad_in_dtype_consistent = flag


@public("paddle.autograd")
class PyLayer(PyLayerContext):
    """A subclass defines the static methods `forward` and `backward`, and is called by `apply`."""

    @staticmethod
    def forward(ctx: PyLayerContext, *args: Any, **kwargs: Any) -> Any:
        """Compute the results. No gradients are recorded in here."""
        raise NotImplementedError(blame("a PyLayer must define `forward`"))

    @staticmethod
    def backward(ctx: PyLayerContext, *args: Any) -> Any:
        """From a gradient for each tensor result, give one for each tensor argument."""
        raise NotImplementedError(blame("a PyLayer must define `backward`"))

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Call `forward`, and put `backward` on the tape."""
        inputs = _slots([*args, *kwargs.values()])
        edges = [edge_of(x) if carries_grad(x.spec) else None for x in _flat(inputs)]
        context = PyLayerContext()
        rule = _Backward(cls, context, inputs)
        with using(mode().recording(False)):
            returned = cls.forward(context, *args, **kwargs)
        listed = list(returned) if isinstance(returned, list | tuple) else [returned]
        if not _slots(listed):
            got = type(returned).__name__
            raise ValueError(blame(f"{cls.__name__}.forward must give a Tensor, but gave {got}"))
        if not mode().records or all(edge is None for edge in edges):
            return returned
        taped = rule.record(new_node(rule, tuple(edges)), inputs, listed)
        if not isinstance(returned, list | tuple):
            return taped[0]
        return taped if isinstance(returned, list) else tuple(taped)


Function = PyLayer


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Keep a `backward` off the tape, even under `create_graph`."""

    @functools.wraps(backward)
    def unrecorded(*args: Any) -> Any:
        with using(mode().recording(False)):
            return backward(*args)

    return unrecorded


def _is_slot(value: Any) -> bool:
    """Paddle counts a tensor, or a list of tensors, as one input or result."""
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, Tensor) for each in value)
    return isinstance(value, Tensor)


def _slots(values: Sequence[Any]) -> list[Any]:
    return list(filter(_is_slot, values))


def _flat(slots: Sequence[Any]) -> Iterator[Any]:
    for slot in slots:
        yield from slot if isinstance(slot, list | tuple) else [slot]


def _mapped(function: Callable[[Any], Any], slot: Any) -> Any:
    if not isinstance(slot, list | tuple):
        return function(slot)
    return (list if isinstance(slot, list) else tuple)(map(function, slot))


def _position(x: object, among: Sequence[object]) -> int | None:
    return next((at for at, each in enumerate(among) if each is x), None)


class _AnyDtype(Node):
    """The port of a result whose gradient may come in any dtype."""

    __slots__ = ()


class _Backward:
    """The rule of one call. It holds no result, which would make a cycle."""

    def __init__(self, layer: type[PyLayer], context: PyLayerContext, inputs: list[Any]) -> None:
        self.__name__ = f"GradNodePyLayer_{layer.__name__}"
        self._layer, self._context = layer, context
        self._inputs = [_mapped(lambda x: x.spec, slot) for slot in inputs]
        self._results: list[Any] = []
        self._saved_results: dict[int, int] = {}  # positions: {in the container: in the results}

    def record(self, node: Node, inputs: list[Any], returned: list[Any]) -> list[Any]:
        """`returned`, with each tensor as a result of `node`."""
        context, given = self._context, list(_flat(inputs))
        self._results = [_mapped(lambda x: x.spec, slot) for slot in _slots(returned)]
        self._take_saved(node, list(_flat(_slots(returned))))
        kind = Node if context.grad_in_dtype_consistent else _AnyDtype
        positions = iter(range(len(list(_flat(self._results)))))

        def taped(x: Tensor) -> Tensor:
            result, position = detached(x), next(positions)
            if not x.spec.dtype.is_inexact or _position(x, context.non_differentiable) is not None:
                return result
            result.spec, result.node = x.spec.with_grad(True), port(node, position, kind)
            if _position(x, given) is None or _position(x, context.not_inplace_tensors) is not None:
                return result
            return ops.rebind(x, result)  # Paddle takes a returned input for changed in place

        results = [_mapped(taped, each) if _is_slot(each) else each for each in returned]
        context.not_inplace_tensors = context.non_differentiable = ()
        return results

    def _take_saved(self, node: Node, results: list[Tensor]) -> None:
        """Move the saved values to the node, which releases them after the backward pass."""
        saved, hooks = list(self._context.container or ()), active_hooks.get()
        for at, x in enumerate(saved):
            if not isinstance(x, Tensor):
                continue
            position = _position(x, results)
            if position is not None and not x.spec.needs_grad and x.spec.dtype.is_inexact:
                self._saved_results[at] = position
            if hooks is not None:
                saved[at] = Packed(x, edge_of(x) if carries_grad(x.spec) else None, hooks)
        node.saved, self._context.container = tuple(saved), None

    def _restored(self, node: Node) -> tuple[Any, ...]:
        saved = [x.unpacked() if isinstance(x, Packed) else x for x in node.saved or ()]
        for at, position in self._saved_results.items() if mode().records else ():
            x = saved[at] = detached(saved[at])
            x.spec, x.node = x.spec.with_grad(True), port(node, position)
        return tuple(saved)

    def __call__(self, node: Node, bundle: Bundle) -> Grads:
        context = self._context
        arrived = iter([bundle.get(at) for at, _ in enumerate(_flat(self._results))])

        def incoming(spec: Spec) -> Tensor | None:
            if (grad := next(arrived)) is not None:
                return ops.copy(grad)  # the user may write to it
            return (
                ops.full(spec.shape, 0, spec.dtype, spec.device)
                if context.materialize_grads
                else None
            )

        context.container = self._restored(node) or None
        try:
            given = self._layer.backward(context, *[_mapped(incoming, s) for s in self._results])
        finally:
            context.container = None
        pairs = zip(self._one_for_each_input(given), _flat(self._inputs), node.edges, strict=True)
        return [self._fitted(grad, spec, edge) for grad, spec, edge in pairs]

    def _one_for_each_input(self, given: Any) -> Iterator[Any]:
        parts = list(given) if isinstance(given, tuple) else [given]
        left_out = self._inputs[len(parts) :]
        if len(parts) > len(self._inputs) or any(map(carries_grad, _flat(left_out))):
            raise self._error(f"{len(self._inputs)} gradients, one for each input", len(parts))
        for part, slot in zip([*parts, *[None] * len(left_out)], self._inputs, strict=True):
            if isinstance(slot, Spec):
                yield part
            elif part is None or (isinstance(part, list | tuple) and len(part) == len(slot)):
                yield from part or [None] * len(slot)
            else:
                raise self._error(f"a list of {len(slot)} for a list input", type(part).__name__)

    def _fitted(self, grad: Any, spec: Spec, edge: Edge | None) -> Tensor | None:
        if grad is None:
            return None
        if not isinstance(grad, Tensor):
            raise self._error("Tensors or None", type(grad).__name__)
        if not spec.needs_grad:
            raise self._error("None for an input whose stop_gradient is True", grad.spec)
        if grad.spec.size != spec.size:
            raise self._error(f"a gradient of shape {list(spec.shape)}", grad.spec)
        # As a view, it is copied before a leaf adds to it: the user may still hold it.
        grad = ops.reshape(grad, spec.shape)
        return grad if isinstance(edge, _AnyDtype) else ops.cast(grad, spec.dtype)

    def _error(self, wanted: str, got: object) -> ValueError:
        name = self._layer.__name__
        return ValueError(blame(f"{name}.backward must give {wanted}, but gave {got}"))

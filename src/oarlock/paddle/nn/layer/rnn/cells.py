"""One step of a recurrent network."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle import _nests as nests
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Constant, Uniform
from oarlock.paddle.framework.parameter import AttrLike, ParamAttr
from oarlock.paddle.nn.layer.layers import Layer
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__ = ["GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell"]


def _map_shapes(function: Callable[[Sequence[int]], Tensor], shapes: Any) -> Any:
    """`nests.mapped`, for which a sequence of sizes is one value."""
    if isinstance(shapes, dict):
        return {key: _map_shapes(function, shapes[key]) for key in sorted(shapes)}
    if all(isinstance(size, int) for size in shapes):
        return function(shapes[1:] if shapes and shapes[0] == -1 else shapes)
    return getattr(shapes, "_make", type(shapes))([_map_shapes(function, each) for each in shapes])


@public("paddle.nn")
class RNNCellBase(Layer):
    """The base of cells. `forward(inputs, states)` gives the outputs and the new states."""

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States full of `init_value`, nested like `shape`, for a batch as large as `batch_ref`."""
        model = args.tensor(nests.leaves(batch_ref)[0], "batch_ref").spec
        batch = model.shape[args.axis(batch_dim_idx, model.rank, "batch_dim_idx")]
        try:
            dtypes = itertools.cycle(nests.leaves(self.state_dtype if dtype is None else dtype))
        except NotImplementedError:
            dtypes = itertools.cycle([dtype_or_default(None)])

        def filled(sizes: Sequence[int]) -> Tensor:
            return ops.full((batch, *sizes), init_value, args.dtype(next(dtypes)), model.device)

        return _map_shapes(filled, self.state_shape if shape is None else shape)

    @property
    def state_shape(self) -> Any:
        """The shape of one sample's state, or a nest of shapes."""
        raise NotImplementedError(f"paddle.nn: {type(self).__name__} must define `state_shape`")

    @property
    def state_dtype(self) -> Any:
        """The states' dtype, or a nest of them. Without it, they get the default dtype."""
        raise NotImplementedError(f"paddle.nn: {type(self).__name__} has no `state_dtype`")


class GatedCell(RNNCellBase):
    """A cell whose gates are linear in its input and its hidden state."""

    def __init__(
        self, kind: str, input_size: int, hidden_size: int, *attrs: AttrLike, proj_size: int = 0
    ) -> None:
        super().__init__()
        self._kind, self.input_size, self.proj_size = kind, input_size, proj_size
        self.hidden_size = checks.at_least(hidden_size, "hidden_size", 1)
        if checks.at_least(proj_size, "proj_size", 0) >= hidden_size:
            raise ValueError(blame(f"`proj_size` must be under {hidden_size}, but got {proj_size}"))
        gates = ops.GATE_COUNTS[kind] * hidden_size
        self.weight_ih = self._drawn([gates, input_size], attrs[0])
        self.weight_hh = self._drawn([gates, proj_size or hidden_size], attrs[1])
        self.bias_ih, self.bias_hh = (self._drawn([gates], attr) for attr in attrs[2:])
        if proj_size:
            self.weight_ho = self._drawn([hidden_size, proj_size], attrs[1])

    def _drawn(self, shape: list[int], attr: AttrLike) -> Any:
        """As in Paddle, an `attr` of False gives a frozen weight of ones, or bias of zeros."""
        is_bias, bound = len(shape) == 1, self.hidden_size**-0.5
        if attr is False:
            attr = ParamAttr(initializer=Constant(0 if is_bias else 1), trainable=False)
        return self.create_parameter(shape, attr, None, is_bias, Uniform(-bound, bound))

    def _recurrent_part(self) -> ops.Cell:
        projection = self.weight_ho if self.proj_size else None
        return ops.Cell(self._kind, ops.swap_last(self.weight_hh), self.bias_hh, projection)

    def _driven(self, inputs: Tensor) -> Tensor:
        return ops.linear(args.tensor(inputs, "inputs"), self.weight_ih, self.bias_ih, True)

    def _run(
        self, x: Tensor, states: Sequence[Tensor], active: Tensor | None, backwards: bool
    ) -> list[Tensor]:
        """Over [steps, batch, features]: each step's hidden state, then the last states.

        Narrow floats are widened throughout, since rounding would build up over the steps.
        """
        kind, *weights = self._recurrent_part()
        weight, bias, projection = (None if each is None else ops.widened(each) for each in weights)
        assert weight is not None
        driven, wide = ops.widened(self._driven(x)), [ops.widened(state) for state in states]
        cell = ops.Cell(kind, weight, bias, projection)
        return [
            ops.cast(y, x.spec.dtype) for y in ops.run_cell(cell, driven, wide, active, backwards)
        ]

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        """The new hidden state, and the new states. Those start as zeros."""
        given = nests.leaves(self.get_initial_states(inputs) if states is None else states)
        if len(given) != (wanted := 2 if self._kind == "lstm" else 1):
            raise ValueError(blame(f"`states` must hold {wanted} tensors, but got {len(given)}"))
        new = self._recurrent_part().step(self._driven(inputs), args.tensors(given, "states"))
        return new[0], new if wanted > 1 else new[0]

    @property
    def state_shape(self) -> Any:
        hidden = (self.proj_size or self.hidden_size,)
        return (hidden, (self.hidden_size,)) if self._kind == "lstm" else hidden

    @property
    def state_dtype(self) -> Any:
        return self.weight_hh.spec.dtype

    def extra_repr(self) -> str:
        activation = ", activation=relu" if self._kind == "relu" else ""
        return f"{self.input_size}, {self.hidden_size}{activation}"


@public("paddle.nn")
class SimpleRNNCell(GatedCell):
    """Elman's cell: tanh or relu of a linear map of the input and the state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        kind = checks.one_of(activation, "activation", ("tanh", "relu"))
        super().__init__(kind, input_size, hidden_size, *attrs)
        self.activation = activation


@public("paddle.nn")
class LSTMCell(GatedCell):
    """Long short-term memory. The gates are input, forget, candidate and output, in that order.

    The states are the hidden one, which `proj_size` narrows, and the memory.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("lstm", input_size, hidden_size, *attrs, proj_size=proj_size)


@public("paddle.nn")
class GRUCell(GatedCell):
    """A gated recurrent unit. The gates are reset, update and candidate, in that order."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("gru", input_size, hidden_size, *attrs)

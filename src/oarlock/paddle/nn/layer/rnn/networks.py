"""Recurrent networks of several layers, in one direction or both."""

from collections.abc import Callable
from functools import partial
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle import _nests as nests
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.container import LayerList
from oarlock.paddle.nn.layer.layers import described
from oarlock.paddle.nn.layer.rnn.cells import GatedCell, GRUCell, LSTMCell, SimpleRNNCell
from oarlock.paddle.nn.layer.rnn.unrolling import RNN, BiRNN, active_steps, swap_time

__all__ = ["GRU", "LSTM", "SimpleRNN"]

_DIRECTIONS = {"forward": 1, "bidirect": 2, "bidirectional": 2}


class RNNBase(LayerList):
    """Layers of cells. Each weight is also its own, under a name such as `weight_ih_l0`."""

    def __init__(
        self,
        make_cell: Callable[[int], GatedCell],
        input_size: int,
        num_layers: int,
        direction: str,
        time_major: bool,
        dropout: float,
        bias_attrs: tuple[AttrLike, AttrLike],
    ) -> None:
        super().__init__()
        self.num_layers = checks.at_least(num_layers, "num_layers", 1)
        self.num_directions = _DIRECTIONS[checks.one_of(direction, "direction", _DIRECTIONS)]
        self.input_size, self.time_major, self.dropout = input_size, time_major, dropout
        for _ in range(num_layers):
            cells = [make_cell(input_size) for _ in range(self.num_directions)]
            self.append(
                BiRNN(cells[0], cells[1], time_major)
                if cells[1:]
                else RNN(cells[0], False, time_major)
            )
            self.hidden_size, self.proj_size = cells[0].hidden_size, cells[0].proj_size
            input_size = self.num_directions * (self.proj_size or self.hidden_size)
        biases = zip(("bias_ih", "bias_hh"), bias_attrs, strict=True)
        kinds = ["weight_ih", "weight_hh", *[name for name, attr in biases if attr is not False]]
        names = [
            f"{kind}_l{layer}{suffix}"
            for layer in range(num_layers)
            for suffix in ("", "_reverse")[: self.num_directions]
            for kind in kinds
        ]
        # A projection or a frozen bias shifts this pairing. Paddle's checkpoints have it so.
        for name, parameter in zip(names, self.parameters(), strict=False):
            self.add_parameter(name, parameter)

    def flatten_parameters(self) -> None:
        """A hint that changes nothing: no kernel wants the weights in one block of memory."""

    def _starts(self, given: Any, batch: Dim, device: str) -> list[list[Tensor]]:
        """Each kind of state, for each cell."""
        cell, count = next(self[0].children()), self.num_layers * self.num_directions
        shapes = [(count, batch, size) for size in nests.leaves(cell.state_shape)]
        if given is None:
            given = [ops.full(shape, 0, cell.state_dtype, device) for shape in shapes]
        states = args.tensors(nests.leaves(given), "initial_states")
        if len(states) != len(shapes):
            wanted = f"hold {len(shapes)} tensors"
            raise ValueError(blame(f"`initial_states` must {wanted}, but got {len(states)}"))
        for state, shape in zip(states, shapes, strict=True):
            require_shape(state.spec, shape, "initial_states")
        return [ops.steps_of(state) for state in states]

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        """The last layer's outputs, and the last states as [layers * directions, batch, size].

        Beyond a sample's length its states stand still, and without a projection its outputs are 0.
        """
        x = checks.ranked(inputs, "inputs", 3)
        x = x if self.time_major else ops.contiguous(swap_time(x))
        compute = partial(self._through_layers, x, initial_states, sequence_length)
        if (trace := tracer()) is None or self.proj_size:
            x, last = compute()
        else:
            states = None if initial_states is None else nests.leaves(initial_states)
            given = {"x": x, "states": states, "lengths": sequence_length}
            x, last = trace.as_one("rnn", given | self._as_one_op(), compute)
        return x if self.time_major else swap_time(x), last if last[1:] else last[0]

    def _as_one_op(self) -> dict[str, Any]:
        cells: list[Any] = [cell for layer in self for cell in layer.children()]
        return {
            "weights": [[c.weight_ih, c.weight_hh, c.bias_ih, c.bias_hh] for c in cells],
            "kind": cells[0]._kind,
            "layers": self.num_layers,
            "dropout": self.dropout,
            "training": self.training,
        }

    def _through_layers(
        self, x: Tensor, initial_states: Any, sequence_length: Tensor | None
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        steps, batch, _ = x.spec.shape
        active = None
        if sequence_length is not None:
            active = active_steps(sequence_length, steps, batch)[..., None]
        starts, ends = zip(*self._starts(initial_states, batch, x.spec.device), strict=True), []
        for depth, layer in enumerate(self):
            x = F.dropout(x, self.dropout, None, True) if depth and self.training else x
            outputs = []
            for backwards, cell in enumerate(layer.children()):
                output, *states = cell._run(x, next(starts), active, bool(backwards))
                outputs.append(output)
                ends.append(states)
            x = ops.concat(outputs, 2) if outputs[1:] else outputs[0]
            x = x if active is None or self.proj_size else ops.where(active, x, 0)
        return x, tuple([ops.stacked(states) for states in zip(*ends, strict=True)])

    def extra_repr(self) -> str:
        usual = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = {key: getattr(self, key) for key in usual if getattr(self, key) != usual[key]}
        return f"{self.input_size}, {self.hidden_size}, {described(**changed)}".removesuffix(", ")


@public("paddle.nn")
class SimpleRNN(RNNBase):
    """Layers of `SimpleRNNCell`, with `dropout` between them."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        weights, biases = (weight_ih_attr, weight_hh_attr), (bias_ih_attr, bias_hh_attr)

        def make_cell(width: int) -> GatedCell:
            return SimpleRNNCell(width, hidden_size, activation, *weights, *biases)

        super().__init__(make_cell, input_size, num_layers, direction, time_major, dropout, biases)
        self.activation = activation


@public("paddle.nn")
class LSTM(RNNBase):
    """Layers of `LSTMCell`, with `dropout` between them."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        weights, biases = (weight_ih_attr, weight_hh_attr), (bias_ih_attr, bias_hh_attr)

        def make_cell(width: int) -> GatedCell:
            return LSTMCell(width, hidden_size, *weights, *biases, proj_size)

        super().__init__(make_cell, input_size, num_layers, direction, time_major, dropout, biases)


@public("paddle.nn")
class GRU(RNNBase):
    """Layers of `GRUCell`, with `dropout` between them."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        weights, biases = (weight_ih_attr, weight_hh_attr), (bias_ih_attr, bias_hh_attr)

        def make_cell(width: int) -> GatedCell:
            return GRUCell(width, hidden_size, *weights, *biases)

        super().__init__(make_cell, input_size, num_layers, direction, time_major, dropout, biases)

"""A Python function of tensors, traced once and compiled. On the tape it is one node."""

import contextlib
import gc
import operator
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.autograd.node import Bundle, Edge, Node, attach, carries_grad, edge_of, new_node
from oarlock.autograd.recording import modified_in_place
from oarlock.compiler.executable import Executable
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.tracing import UntraceableError
from oarlock.ir.extraction import extract
from oarlock.ir.gradients import Taped, close_gradient, refuse_second_gradient
from oarlock.ir.program import Operation, Value
from oarlock.ir.regions import Region, following, stand_in
from oarlock.ir.structural import Sizes, Store
from oarlock.ir.tracer import Trace


class CompiledFunction:
    """Serves calls whose tensors fit `specs`, in a mode like the one that it was traced in.

    It reads and writes the memory of the tensors that `function` reached by itself, such as
    parameters, on every call. Whether anything else has changed is for the caller to check.
    """

    def __init__(
        self,
        function: Callable[..., Sequence[Tensor]],
        specs: Sequence[Spec],
        trace: Trace | None = None,
        examples: Sequence[Tensor] = (),
        compiled: bool = True,
    ) -> None:
        trace = self.trace = trace or Trace()
        trace.is_function, self._compiled = True, compiled
        self._leaves = [stand_in(spec) for spec in specs]
        with trace.active():
            inputs, stores = self._trace(function, specs, examples)
            outputs = [trace.value_of(each) for each in self._taped.results]
            self._needs = [mode().records and carries_grad(x.spec) for x in self._taped.results]
            inlets = trace.top.cut_tape(self._taped.results, trace.edge_specs)
            self._edges: list[Edge] = [inlet.edge for inlet in inlets]
            self._leaves += [inlet.stand_in for inlet in inlets]
            self._gradients: dict[tuple[int, ...], tuple[Executable, list[int]]] = {}
            seeded = self.seeded = tuple([at for at, need in enumerate(self._needs) if need])
            whole = None
            # A tape that is spent, or has no gradient, is only a fault if `backward` comes to it.
            with contextlib.suppress(SystemError, NotImplementedError):
                whole = self._trace_gradient(seeded) if seeded else None
        self._kept = list(trace.top.block.kept)
        block, self.states = self._extract(inputs, outputs)
        block.operations += stores
        for value in self._kept:
            block.keep(value)
        self.forward = Executable(block, compiled)
        self.state = [each.twin() for each in self.states]
        self.writes = bool(
            self.written or any(each.cell.value is not each.value for each in self.states)
        )
        if whole is not None:
            self._gradients[seeded] = self._compile_gradient(*whole)

    def _trace(
        self, function: Callable[..., Sequence[Tensor]], specs: Sequence[Spec], examples: Any
    ) -> tuple[list[Value], list[Operation]]:
        trace = self.trace
        arguments = [trace.input(spec.with_grad(False)) for spec in specs]
        cells = [argument.buffer for argument in arguments]
        inputs = [cell.value for cell in cells]
        trace.examples.update(zip(inputs, examples, strict=False))
        for argument, leaf, spec in zip(arguments, self._leaves, specs, strict=True):
            argument.spec = spec
            argument.node = following(leaf, argument.buffer).node if carries_grad(spec) else None
        histories = [argument.node for argument in arguments]
        try:
            results = [trace.frozen(each) for each in function(*arguments)]
        finally:
            trace.examples.clear()
            for written in trace.top.written.values():
                written.restore_histories()
            trace.top.written.clear()
        if any(leaf.accumulated is not None for leaf in self._leaves):
            raise UntraceableError(blame("`backward` inside a graph cannot reach its arguments"))
        self._count = len(results)
        self.written = [at for at, cell in enumerate(cells) if cell.value is not inputs[at]]
        # A write that gradients follow is made after the run, where the tape can see it.
        retaped = [at for at in self.written if arguments[at].node is not histories[at]]
        # An argument takes on another shape or dtype, as in `reshape_`, after the run too.
        self._rebound = [at for at, cell in enumerate(cells) if arguments[at].buffer is not cell]
        self._retaped = [at for at in retaped if at not in self._rebound]
        results += [trace.frozen(arguments[at]) for at in (*self._retaped, *self._rebound)]
        self._taped = Taped(trace.top, results)
        plain = [at for at in self.written if at not in self._retaped]
        return inputs, [Operation(Store(), (inputs[at], cells[at].value), ()) for at in plain]

    def _extract(self, inputs: list[Value], outputs: list[Value]) -> Any:
        """Captured memory that nothing holds any more was made by the function: a constant."""
        captures = self.trace.captures.values()
        if any(each.cell.value is not each.value and not each.is_persistable for each in captures):
            gc.collect()  # or a cycle could pass a local tensor off as state
        return extract(self.trace, inputs, outputs, lambda each: each.aliases() is not None)

    def _trace_gradient(self, seeded: tuple[int, ...]) -> tuple[Region, list[Value], list[int]]:
        trace, results = self.trace, self._taped.results
        with trace.inside(Region(trace.top)) as region, using(mode().recording(False)):
            seeds = {at: trace.input(results[at].spec.dense()) for at in seeded}
            found = self._taped.pull_back([*map(seeds.get, range(len(results)))], self._leaves)
            _, reads = close_gradient(trace, region, [grad for grad in found if grad is not None])
        return region, reads, [at for at, grad in enumerate(found) if grad is not None]

    def _compile_gradient(
        self, region: Region, reads: list[Value], reached: list[int]
    ) -> tuple[Executable, list[int]]:
        if not set(reads) <= set(self._kept):
            raise NotImplementedError(blame("another result of this graph has no gradient"))
        region.block.inputs += self._kept
        return Executable(region.block, self._compiled), reached

    def gradient(self, seeded: tuple[int, ...]) -> tuple[Executable, list[int]]:
        """The graph from some results' gradients, and the positions of the edges it reaches."""
        if seeded not in self._gradients:
            with self.trace.active():
                traced = self._trace_gradient(seeded)
            self._gradients[seeded] = self._compile_gradient(*traced)
        return self._gradients[seeded]

    def __call__(self, *arguments: Tensor) -> list[Tensor]:
        if not (self._retaped or self._rebound):
            return self._run(arguments)
        given = list(arguments)
        for position in self._retaped:  # the gradient may need the values about to be lost
            given[position] = ops.copy(arguments[position])
        for position in self._rebound:  # or the memory
            given[position] = ops.transpose(given[position], (*range(given[position].spec.rank),))
        results = self._run(given)
        changed = zip((*self._retaped, *self._rebound), results[self._count :], strict=True)
        for position, value in changed:
            (ops.write if position in self._retaped else ops.rebind)(arguments[position], value)
        return results[: self._count]

    def _run(self, arguments: Sequence[Tensor]) -> list[Tensor]:
        sizes: Sizes = {}
        outputs = self.forward([*arguments, *self.state], sizes)
        results = outputs[: len(self._needs)]
        if not self.seeded:
            return results
        edges = [edge_of(x) if carries_grad(x.spec) else None for x in arguments]
        node = new_node(_Rule(self, sizes), (*edges, *self._edges))
        kept, given = outputs[len(results) :], {*map(id, results)}
        if not given.isdisjoint(map(id, kept)):
            kept = [_unattached(x) if id(x) in given else x for x in kept]
        node.saved, node.version = tuple(kept), sum(map(_version_of, kept))
        if len(self.seeded) == 1:  # its gradient needs no Bundle
            result = results[self.seeded[0]]
            result.spec, result.node = result.spec.with_grad(True), node
        else:
            attach(node, results, self._needs)
        return results


_version_of = operator.attrgetter("aliases.version")


def _unattached(result: Tensor) -> Tensor:
    """A node that held its own result would make a cycle."""
    twin = wrap(result.buffer, result.spec)
    twin.aliases = result.shared_aliases()
    return twin


class _Rule:
    __name__ = "GradNodeRunProgram"

    def __init__(self, function: CompiledFunction, sizes: Sizes) -> None:
        self._function, self._sizes = function, sizes

    def __call__(self, node: Node, grad: Bundle | Tensor) -> list[Tensor | None]:
        assert node.saved is not None
        if mode().records:
            raise refuse_second_gradient("a function under to_static")
        if sum(map(_version_of, node.saved)) != node.version:
            raise modified_in_place("a function under to_static")
        if isinstance(grad, Tensor):
            seeded, seeds = self._function.seeded, [grad]
        else:
            seeded = tuple(sorted(grad))
            seeds = [*map(grad.__getitem__, seeded)]
        executable, reached = self._function.gradient(seeded)
        grads: list[Tensor | None] = [None] * len(node.edges)
        for at, found in enumerate(executable([*seeds, *node.saved], dict(self._sizes))):
            grads[reached[at]] = found
        return grads

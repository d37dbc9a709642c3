"""Traces branches and loops, with their writes to outer tensors and their gradients."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, NoReturn, TypeAlias

from oarlock import ops
from oarlock.autograd.node import Bundle, Edge, Node, attach, carries_grad, edge_of, new_node
from oarlock.core.dim import may_equal, symbol
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.ir.cells import Cell
from oarlock.ir.gradients import Taped, close_gradient, refuse_second_gradient
from oarlock.ir.nesting import mapped
from oarlock.ir.program import Value, free_values, symbols_in
from oarlock.ir.regions import Region, following, stand_in
from oarlock.ir.structural import FRAMES, Backward, If, While
from oarlock.ir.tracer import Trace, current_trace

Tensors: TypeAlias = Sequence[Tensor]


def cond(
    flag: Tensor,
    branches: tuple[Callable[[], object], Callable[[], object]],
    tensors_of: Callable[[int, list[object]], Tensors],
) -> list[Tensor]:
    """Trace both branches, and give the tensors of the one that `flag` picks: the first if true.

    `tensors_of(position, returned)` then says what one branch gives, knowing what both returned.
    """
    trace, chosen = current_trace(), _flag(flag)
    regions = Region(), Region()
    returned, finals = [], []
    for region, branch in zip(regions, branches, strict=True):
        with trace.inside(region):
            returned.append(_freeze_all(trace, region, branch))
            finals.append(_take_writes(trace, region))
    written = {root: each.whole for region in regions for root, each in region.written.items()}
    taped = []
    for position, (region, final) in enumerate(zip(regions, finals, strict=True)):
        with trace.inside(region):
            given = [*tensors_of(position, returned), *[final.get(*p) for p in written.items()]]
            taped.append(_finish(trace, region, given))
    first, second = (each.results for each in taped)
    if len(first) != len(second):
        got = f"{len(first) - len(written)} and {len(second) - len(written)}"
        raise ValueError(blame(f"both branches must give as many tensors, but gave {got}"))
    specs = [_common(a.spec, b.spec, "branches") for a, b in zip(first, second, strict=True)]
    captured = _close(regions)
    op = If((regions[0].block, regions[1].block))
    *values, frames = trace.emit(op, [chosen, *captured], [*specs, FRAMES])
    results = [trace.tensor(value) for value in values]
    needs = [a.spec.needs_grad or b.spec.needs_grad for a, b in zip(first, second, strict=True)]
    _Gradient(trace, taped, frames, specs, [], []).record(results, needs, [])
    return _write_back(results, list(written.values()))


def while_loop(
    flag: Tensor, body: Callable[..., tuple[Tensor, Tensors]], carried: Tensors
) -> list[Tensor]:
    """While `flag` holds, `flag, carried = body(*carried)`. Gives the last carried values.

    The body is traced again when it turns out to write to outer tensors or change a shape.
    """
    trace, first_flag = current_trace(), _flag(flag)
    written: dict[Cell, Tensor] = {}
    specs = [each.spec.dense() for each in carried]
    while True:
        with trace.inside(Region()) as region:
            leaves = [stand_in(spec) for spec in specs]
            arguments = [_argument(trace, leaf) for leaf in leaves]
            flag, given = body(*_write_back(arguments, list(written.values())))
            if len(given) != len(carried):
                wanted = f"give its {len(carried)} variables, but gave {len(given)}"
                raise ValueError(blame(f"the body of a loop must {wanted}"))
            next_flag, given = _flag(flag), [trace.frozen(each) for each in given]
            final = _take_writes(trace, region)
            taped = _finish(trace, region, [*given, *[final[root] for root in written]])
        pairs = zip(specs, taped.results, strict=True)
        settled = [_common(spec, result.spec, "turns of a loop", carried) for spec, result in pairs]
        found = {root: each.whole for root, each in region.written.items() if root not in written}
        if settled == specs and not found:
            break
        written |= found
        specs = [*settled, *[whole.spec.dense() for whole in found.values()]]
    initial = [*carried, *written.values()]
    region.block.outputs.insert(0, next_flag)
    operands = [first_flag, *map(trace.value_of, initial), *_close([region])]
    shapes = [_renamed(spec, each.spec) for spec, each in zip(specs, initial, strict=True)]
    *values, frames = trace.emit(While(region.block), operands, [*shapes, FRAMES])
    results = [trace.tensor(value) for value in values]
    gradient = _Gradient(trace, [taped], frames, shapes, leaves, [x.spec for x in initial])
    gradient.record(results, [True] * len(results), initial)
    return _write_back(results, list(written.values()))


def _flag(flag: Tensor) -> Value:
    if not may_equal(flag.spec.size, 1):
        raise ValueError(blame(f"a condition must have one element, but got {flag.spec}"))
    return current_trace().value_of(ops.cast(flag, bool_))


def _freeze_all(trace: Trace, region: Region, branch: Callable[[], object]) -> object:
    """What a branch returns, as it is before the branch's writes are undone."""
    returned = branch()
    if not region.written:
        return returned
    return mapped(
        lambda x: trace.frozen(x) if trace.cell_of(x).root in region.written else x,
        Tensor,
        returned,
    )


def _argument(trace: Trace, leaf: Tensor) -> Tensor:
    argument = trace.input(leaf.spec.with_grad(False))
    is_taped = mode().records and carries_grad(leaf.spec)
    return following(leaf, argument.buffer) if is_taped else argument


def _take_writes(trace: Trace, region: Region) -> dict[Cell, Tensor]:
    """The last values of the outer memory that `region` wrote to. The writes are undone."""
    final = {root: trace.frozen(each.whole) for root, each in region.written.items()}
    region.undo_writes()
    return final


def _write_back(results: list[Tensor], written: Tensors) -> list[Tensor]:
    """Store the last of `results` in `written`, and give the others."""
    count = len(results) - len(written)
    for whole, value in zip(written, results[count:], strict=True):
        with using(mode().recording(mode().records and not ops.is_live_leaf(whole))):
            ops.write(whole, value)
    return results[:count]


def _finish(trace: Trace, region: Region, given: Tensors) -> Taped:
    results = [trace.frozen(each) for each in given]
    region.block.outputs = [trace.value_of(each) for each in results]
    return Taped(region, results)


def _close(regions: Sequence[Region]) -> list[Value]:
    """Give sibling regions what any of them uses from outside as further inputs."""
    captured = {
        value: None
        for region in regions
        for value in free_values(region.block.operations, region.block.outputs)
        if value not in region.defined
    }
    for region in regions:
        region.block.inputs += captured
    return list(captured)


def _common(a: Spec, b: Spec, between: str, initial: Tensors | None = None) -> Spec:
    """A type for both, with a new symbol wherever their sizes differ."""
    if (a.dtype, a.rank) != (b.dtype, b.rank):
        wanted = f"keep its dtype and number of axes between {between}"
        raise ValueError(blame(f"a tensor must {wanted}, but got {a} and {b}"))
    # A loop's own symbol already stands for any size.
    outer = symbols_in(Value(each.spec) for each in initial or ())
    own = frozenset() if initial is None else symbols_in([Value(a)]) - outer
    pairs = zip(a.shape, b.shape, strict=True)
    return a.dense(tuple([x if x == y or x in own else symbol() for x, y in pairs]))


def _renamed(carried: Spec, initial: Spec) -> Spec:
    pairs = zip(carried.shape, initial.shape, strict=True)
    return carried.dense(tuple([size if size == first else symbol() for size, first in pairs]))


class _Gradient(NamedTuple):
    """The rule of an If, or of a While, whose `carried` leaves stand for its body's arguments."""

    trace: Trace
    taped: list[Taped]
    frames: Value
    results: list[Spec]
    carried: list[Tensor]
    initial: list[Spec]

    def record(self, results: Tensors, needs: Sequence[bool], initial: Tensors) -> None:
        if not mode().records:
            return
        edges: dict[int, Edge] = {}
        stand_ins: list[dict[int, Tensor]] = []
        for region, given in self.taped:
            inlets = region.cut_tape(given, self.trace.edge_specs)
            edges |= {id(inlet.edge): inlet.edge for inlet in inlets}
            stand_ins.append({id(inlet.edge): inlet.stand_in for inlet in inlets})
        first = [edge_of(each) if carries_grad(each.spec) else None for each in initial]
        if not edges and all(edge is None for edge in first):
            return
        specs = [self.trace.edge_specs[key].dense() for key in edges]
        leaves = [
            [own.get(key, stand_in(spec)) for key, spec in zip(edges, specs, strict=True)]
            for own in stand_ins
        ]

        def control_flow(node: Node, bundle: Bundle) -> Sequence[Tensor | None]:
            grads = self._gradients(bundle, specs, leaves)
            if mode().records:
                found = [grad for grad in grads if grad is not None]
                refusal = new_node(_refused, (*node.edges, *map(edge_of, bundle.values())))
                attach(refusal, found, [True] * len(found))
            return grads

        attach(new_node(control_flow, (*first, *edges.values())), results, needs)

    def _gradients(
        self, bundle: Bundle, outer: list[Spec], leaves: list[list[Tensor]]
    ) -> Sequence[Tensor | None]:
        trace, is_loop = self.trace, bool(self.carried)
        # A loop feeds each gradient to the others, so it starts from zeros for the missing ones.
        inexact = [at for at, spec in enumerate(self.results) if spec.dtype.is_inexact]
        seeded = inexact if is_loop else sorted(bundle)
        start = [bundle[at] if at in bundle else ops.zeros(self.results[at]) for at in seeded]
        start += map(ops.zeros, outer)
        regions, uses = [], []
        for taped, own in zip(self.taped, leaves, strict=True):
            with trace.inside(Region(taped.region)) as region, using(mode().recording(False)):
                regions.append(region)
                uses.append(close_gradient(trace, region, self._one_frame(taped, seeded, own)))
        captured = list(dict.fromkeys(value for outside, _ in uses for value in outside))
        for region, (_, reads) in zip(regions, uses, strict=True):
            region.block.inputs += *captured, *reads
        op = Backward(tuple([r.block for r in regions]), tuple([tuple(r) for _, r in uses]))
        specs = [*[(self.initial if is_loop else self.results)[at] for at in seeded], *outer]
        operands = [self.frames, *map(trace.value_of, start), *captured]
        grads = [trace.tensor(value) for value in trace.emit(op, operands, specs)]
        for_carried = dict(zip(seeded, grads, strict=False))
        return [*map(for_carried.get, range(len(self.carried))), *grads[len(seeded) :]]

    def _one_frame(self, taped: Taped, seeded: list[int], outer: Tensors) -> list[Tensor]:
        """From the results' gradients and the outer tensors' totals, to the next ones."""
        seeds = {at: self.trace.input(taped.results[at].spec.dense()) for at in seeded}
        totals = [self.trace.input(leaf.spec.dense()) for leaf in outer]
        carried = [self.carried[at] for at in seeded] if self.carried else []
        found = taped.pull_back([*map(seeds.get, range(len(taped.results)))], [*carried, *outer])
        passed: Iterable[Tensor] = seeds.values()
        if carried:
            pairs = zip(carried, found, strict=False)
            passed = [ops.zeros(leaf.spec) if grad is None else grad for leaf, grad in pairs]
        added = zip(totals, found[len(carried) :], strict=True)
        return [*passed, *[total if grad is None else total + grad for total, grad in added]]


def _refused(node: Node, bundle: Bundle) -> NoReturn:
    raise refuse_second_gradient("a branch or a loop")

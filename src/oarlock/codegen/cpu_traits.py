"""What a Nest's structure allows the CPU's schedule, and how many lanes suit it."""

from oarlock.codegen.nest import Nest, Write
from oarlock.codegen.target import Target
from oarlock.core.dtype import float32
from oarlock.loops.arithmetic import COMPARISONS

_CHEAP = {"index", "load", "cast", "constant", "given", "add", "sub", "mul", "reduce", "scan"}

_LOGIC = {*COMPARISONS, "where", "and", "or", "xor", "not"}
_LIGHT = {*_CHEAP, *_LOGIC, "neg", "abs", "max", "min", "div", "require"}
_MOST_LIGHT_NODES = 20
_FEW_LANES = 4  # where they are moved one by one, more would only run out of registers


def vector_widths(nest: Nest, target: Target) -> tuple[int, int]:
    """The lanes of a plain loop, and of a fold, which needs more to hide its chain's latency."""
    lanes, folds = target.lanes(float32), nest.folds()
    if far := nest.far_addresses():
        if any(nest.nodes[at].operation == "scan" for at in folds):
            return _FEW_LANES, _FEW_LANES
        is_computed = any(nest.vector in nest.nodes[at].free for x in far for at in x.operands)
        is_heavy = (folds and not (nest.crosswise and nest.short)) or not only_moves(nest)
        width = lanes if is_heavy else 1 if is_computed else _FEW_LANES
        return width, width
    if nest.short:
        return lanes, lanes
    is_cheap = len(folds) == 1 and all(n.operation in _CHEAP for n in nest.nodes if n.free)
    return lanes, lanes * (4 if is_cheap or is_light(nest) else 2)


def is_map(nest: Nest) -> bool:
    """Whether it only computes each element from others, in whole vectors."""
    is_flat = nest.vector_is_outer and nest.loops == 1 + bool(nest.turned)
    return is_flat and not nest.folds() and not nest.gathers()


def scatters_rows(nest: Nest) -> bool:
    """Whether it is a map of whole vectors, inside loops whose steps come in turn."""
    is_nested = nest.vector_is_outer and nest.loops > 1 and not (nest.turned or nest.crosswise)
    return is_nested and len(nest.writes) == 1 and not nest.folds() and not nest.gathers()


def only_moves(nest: Nest) -> bool:
    """Whether its arithmetic costs less than its loads and stores."""
    return all(node.operation in _LIGHT for node in nest.nodes if nest.vector in node.free)


def is_light(nest: Nest) -> bool:
    """Whether it is a map of so few instructions that those of its loop count."""
    varying = [node.operation for node in nest.nodes if nest.vector in node.free]
    is_flat = is_map(nest) or scatters_rows(nest)
    return is_flat and len(varying) <= _MOST_LIGHT_NODES and _LIGHT.issuperset(varying)


def can_stream(nest: Nest) -> bool:
    """Whether it is a map that fills one buffer, and does not read it."""
    write, *others = nest.writes
    is_read = any(n.operation == "load" and n.detail == write.buffer for n in nest.nodes)
    is_filled = nest.nodes[write.address].detail.vector_step == 1 and write.guard is None
    return is_map(nest) and is_filled and not (others or is_read or write.adds)


def splittable(nest: Nest) -> list[int]:
    """The reductions, if they are one shared pass whose totals are all that is stored."""
    folds = nest.folds()
    outer = {nest.vector} if nest.vector_is_outer else set()
    passes = {nest.nodes[at].detail[1] for at in folds}
    fits = (
        len(passes) == 1
        and not nest.short.issuperset(*passes)
        and all(outer.issuperset(write.loops) for write in nest.writes)
        and all(outer >= nest.nodes[at].free and nest.below(at).isdisjoint(folds) for at in folds)
    )
    return folds if fits else []


def parked_terms(nest: Nest) -> dict[int, Write]:
    """Exponentials that a sum needs and then a write, in whose place they can wait (softmax)."""
    read = {node.detail for node in nest.nodes if node.operation == "load"}
    outer = {nest.vector} if nest.vector_is_outer else set()
    return {
        term: write
        for write in nest.writes
        if write.buffer not in read and write.guard is None and not write.adds
        for fold in (nest.nodes[at] for at in nest.below(write.value))
        if fold.operation == "reduce" and {*fold.detail[1]} == {*write.loops} - outer != set()
        for term in fold.operands
        if nest.nodes[term].operation == "exp" and nest.nodes[term].free == {*write.loops}
        if nest.nodes[term].dtype is nest.nodes[write.value].dtype
    }

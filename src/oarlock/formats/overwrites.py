"""Rewrites PIR's ops that work in place, whose operand later ops read for its new contents.

Each such op becomes a pure one, and later reads take its result. What a branch or a loop overwrites
of the values around it becomes one more of its results. Only parameters are still written, by
`assign_out`, since they keep their state from run to run.
"""

import re
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from oarlock.formats.exported import Body, Node, Slot, values_in, walk

# The operand that an op overwrites with its first result, where that is not the first operand.
_TARGETS = {"assign_out": 1, "where": 1}
# These write only statistics or lists, which their rows see to, or change nothing.
_OTHERWISE = re.compile("_norm|rnn|array|quantize|moving_average|share_data")

_Latest: TypeAlias = ChainMap[int, int]


class Overwrites:
    """`stored` has the parameters' values, and `new_like` makes a value of another's type."""

    def __init__(self, stored: Collection[int], new_like: Callable[[int], int]) -> None:
        self._variables: dict[int, int] = {}
        """For the result of each op in place, the value that first had its memory."""
        self._stored, self._new_like = stored, new_like

    def note(self, node: Node) -> None:
        """Say that `node` is the twin of its op that works in place."""
        position = _TARGETS.get(node.op, 0)
        match node.operands[position : position + 1] + node.results[:1]:
            case int(target), int(result) if not _OTHERWISE.search(node.op):
                self._variables[result] = self._variables.get(target, target)

    def removed(self, body: Body) -> Body:
        return self._body(body, ChainMap(), ()) if self._variables else body

    def _body(self, body: Body, latest: _Latest, handed: Sequence[int]) -> Body:
        nodes = tuple([made for node in body.nodes for made in self._nodes(node, latest)])
        results = [self._read(value, latest) for value in (*body.results, *handed)]
        return Body(body.arguments, nodes, tuple(results))

    def _read(self, value: int, latest: _Latest) -> int:
        variable = self._variables.get(value, value)
        return latest.get(variable, variable)

    def _slot(self, slot: Slot, latest: _Latest) -> Slot:
        if isinstance(slot, tuple):
            return tuple([self._read(value, latest) for value in slot])
        return None if slot is None else self._read(slot, latest)

    def _nodes(self, node: Node, latest: _Latest) -> Iterator[Node]:
        node = replace(node, operands=tuple([self._slot(each, latest) for each in node.operands]))
        result = next(values_in(node.results), 0)
        variable = self._variables.get(result)
        if node.bodies:
            yield self._with_bodies(node, latest)
        elif variable is None:
            yield node
        elif variable not in self._stored:
            latest[variable] = result
            is_copy = node.op == "assign_out"
            yield replace(node, op="assign", operands=node.operands[:1]) if is_copy else node
        else:
            yield node
            if node.op != "assign_out":
                yield Node("assign_out", (result, variable), ())

    def _with_bodies(self, node: Node, latest: _Latest) -> Node:
        every = list(walk([node]))
        own = [value for each in every for value in values_in(each.results)]
        local = {*own, *[a for each in every for body in each.bodies for a in body.arguments]}
        written = dict.fromkeys([self._variables[each] for each in own if each in self._variables])
        handed = [each for each in written if each not in local and each not in self._stored]
        carried = handed if node.op == "while" else []
        bodies = []
        for body in node.bodies:
            arguments = {variable: self._new_like(variable) for variable in carried}
            body = body._replace(arguments=(*body.arguments, *arguments.values()))
            bodies.append(self._body(body, latest.new_child(arguments), handed))
        operands = *node.operands, *[self._read(variable, latest) for variable in carried]
        results = {variable: self._new_like(variable) for variable in handed}
        latest.update(results)
        return Node(
            node.op, operands, (*node.results, *results.values()), node.attributes, tuple(bodies)
        )

"""`oarlock show`: what an exported model holds, as text and as a page. Nothing is run."""

import html
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from oarlock.formats import legacy
from oarlock.formats.exported import Model, Node, Slot, Type, values_in, walk
from oarlock.viewer import page

_CONSTANTS = "full", "full_int_array"
_LONGEST = 200  # characters of a name, a shape or an op's attributes


class Listing(NamedTuple):
    title: str
    rows: list[tuple[str, str]]


def listings(model: Model, lacking: Collection[str]) -> list[Listing]:
    """Inputs, outputs, ops and parameters. `lacking` names the ops that cannot run."""
    counts = Counter(node.op for node in walk(model.nodes))
    ops = [
        (_op_name(op), f"{count:,}{' (unsupported)' * (op in lacking)}")
        for op, count in counts.most_common()
    ]
    inputs, outputs = (
        [(_cut(name), _described(model.type_of(value))) for name, value in ports]
        for ports in (model.inputs, model.outputs)
    )
    arrays = [each.array for each in model.parameters]
    stored = [(_cut(name), f"{x.dtype}{list(x.shape)}") for name, _, x, _ in model.parameters]
    amount = f"{sum(x.size for x in arrays):,} values in {sum(x.nbytes for x in arrays):,} bytes"
    found = [
        Listing("Inputs", inputs),
        Listing("Outputs", outputs),
        Listing(f"Parameters: {len(stored):,}, with {amount}", stored),
        Listing(f"Ops: {counts.total():,}", ops),
    ]
    if lacking:
        found.append(Listing(f"Unsupported: {', '.join(sorted(map(_op_name, lacking)))}", []))
    return found


def page_of(name: str, model: Model, listed: Sequence[Listing]) -> str:
    parts = []
    for title, rows in listed:
        lines = [f"<tr>{page.cells(row)}" for row in rows]
        heading = f"<summary>{html.escape(title)}</summary>"
        parts.append(
            f"<details{' open' * (len(rows) < 10)}>{heading}{page.table((), lines)}</details>"
        )
    return page.document(name, "".join(parts) + _Graph(model).drawn())


class _Graph:
    """A row for each input, op and output. Parameters and constants are named where used."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._labels = {each.value: _cut(each.name) for each in model.parameters}
        self._rows: dict[int, int] = {}
        self._lines: list[str] = []
        self._sources: list[set[int]] = []

    def drawn(self) -> str:
        for name, value in self._model.inputs:
            self._add("input", (), (value,), name)
        self._add_nodes(self._model.nodes, "")
        for name, value in self._model.outputs:
            self._add("output", (value,), (), name)
        heads = "", "Op", "Operands", "Results", "Attributes"
        return f"<h2>Graph</h2>{page.graph(heads, self._lines, self._sources)}"

    def _add_nodes(self, nodes: Sequence[Node], indent: str) -> None:
        for node in nodes:
            if node.op in _CONSTANTS:
                label = _cut(str(node.attributes.get("value")))
                self._labels |= dict.fromkeys(values_in(node.results), label)
                continue
            settings = ", ".join(f"{key}={value}" for key, value in node.attributes.items())
            self._add(indent + _op_name(node.op), node.operands, node.results, settings)
            for body in node.bodies:
                self._add(f"{indent}│ begin", (), body.arguments, "")
                self._add_nodes(body.nodes, f"{indent}│ ")
                self._add(f"{indent}│ yield", body.results, (), "")

    def _add(self, op: str, operands: Sequence[Slot], results: Sequence[Slot], note: str) -> None:
        at, made = len(self._lines), list(values_in(results))
        self._sources.append(
            {self._rows[each] for each in values_in(operands) if each in self._rows}
        )
        types = [_described(self._model.type_of(value)) for value in made]
        texts = op, ", ".join(self._labelled(operands)), ", ".join(types), _cut(note)
        self._lines.append(f'<tr><td class="faint">#{at}{page.cells(texts)}')
        for position, value in enumerate(made):
            self._rows[value] = at
            self._labels[value] = f"#{at}.{position}" if position else f"#{at}"

    def _labelled(self, slots: Sequence[Slot]) -> Iterator[str]:
        for slot in slots:
            text = ", ".join(self._labels[value] for value in values_in([slot]))
            yield f"[{text}]" if isinstance(slot, tuple) else text or "-"


def _op_name(op: str) -> str:
    return _cut(op.removeprefix(legacy.PREFIX))


def _described(declared: Type) -> str:
    if declared.dtype is None or declared.dims is None:
        return "?"
    tensor = f"{declared.dtype.label}{list(declared.dims[:_LONGEST])}"
    return _cut(f"list of {tensor}" if declared.is_array else tensor)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."

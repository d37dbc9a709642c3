"""Graphs as one HTML page: a row for each operation, and an arc for each use of a result."""

import html
import math
import os
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from oarlock.compiler.fused import Fused
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import snake_name
from oarlock.ir.lines import ListedBlock
from oarlock.ir.printing import printed
from oarlock.ir.program import Block, Operation, Value
from oarlock.ir.structural import Constant, Store
from oarlock.ops.epilogues import Finished

_ROW, _GUTTER = 26, 120  # pixels
_STYLE = f"""
:root {{ color-scheme: light dark; font: 14px system-ui, sans-serif; }}
body {{ margin: 24px; }}
h2 small, .faint {{ color: GrayText; font-weight: normal; }}
.graph {{ display: flex; align-items: flex-start; overflow-x: auto; }}
svg {{ flex: none; margin-top: {_ROW}px; fill: none; stroke: #3b82c4; }}
circle {{ fill: #3b82c4; }}
path {{ opacity: 0.6; }}
table {{ border-spacing: 0; white-space: nowrap; }}
td, th {{ height: {_ROW}px; padding: 0 10px; text-align: left; }}
td {{ max-width: 21em; overflow: hidden; text-overflow: ellipsis; font: 13px monospace; }}
tbody tr:nth-child(odd) {{ background: #8881; }}
.time {{ text-align: right; }}
.bar {{ height: 12px; background: #e08a2c; }}
pre {{ overflow-x: auto; }}
"""


class Drawing(NamedTuple):
    title: str
    block: Block
    listed: ListedBlock
    seconds: Mapping[Operation, float]


def page_of(name: str, inputs: Sequence[Tensor], drawings: Sequence[Drawing]) -> str:
    values = drawings[0].block.inputs
    sizes = {
        str(size): actual
        for value, x in zip(values, inputs, strict=True)
        for size, actual in zip(value.spec.shape, x.spec.shape, strict=False)
        if not isinstance(size, int)
    }
    at = "".join(f", {symbol} = {size}" for symbol, size in sizes.items())
    note = f"<p>Each op is timed as a call of its own{at}. A compiled run saves those calls.</p>"
    return document(name, note + "".join(map(_section, drawings)))


def document(name: str, body: str) -> str:
    """A page that loads nothing and runs nothing. `body` is HTML."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>{html.escape(name)}</title><style>{_STYLE}</style><h1>{html.escape(name)}</h1>"
        f"{body}</html>\n"
    )


def table(heads: Sequence[str], rows: Iterable[str]) -> str:
    head = "".join(f"<th>{each}" for each in heads)
    return f"<table><thead><tr>{head}<tbody>{''.join(rows)}</table>"


def graph(heads: Sequence[str], rows: Iterable[str], sources: Sequence[Set[int]]) -> str:
    """A table, and beside it an arc to each row from each of its `sources`."""
    return f'<div class="graph">{_arcs(sources)}{table(heads, rows)}</div>'


def cells(texts: Iterable[str]) -> str:
    return "".join(f'<td title="{text}">{text}' for text in map(html.escape, texts))


def _section(drawing: Drawing) -> str:
    block, seconds = drawing.block, drawing.seconds
    shown = [each for each in block.operations if not isinstance(each.op, Constant | Store)]
    rows = {result: at for at, each in enumerate(shown) for result in each.results}
    labels = {value: value.name or f"input_{at}" for at, value in enumerate(block.inputs)}
    labels |= {value: f"#{row}" for value, row in rows.items()}
    for each in block.operations:
        if isinstance(each.op, Constant):
            labels[each.results[0]] = repr(each.op.data)
    names = {line.source: line.name for line in drawing.listed.operations}
    longest = max([seconds.get(each, 0) for each in shown], default=0) or 1
    lines = [
        _row(
            at,
            _named(each, names.get(each, "builtin.size")),
            each,
            labels,
            seconds.get(each),
            longest,
        )
        for at, each in enumerate(shown)
    ]
    total = _duration(sum(seconds.get(each, 0) for each in shown))
    heads = "", "Op", "Operands", "Results", "Time", "", "Line"
    sources = [{rows[value] for value in each.operands if value in rows} for each in shown]
    return (
        f"<h2>{drawing.title} <small>{len(shown)} ops, {total}</small></h2>"
        f"{graph(heads, lines, sources)}"
        "<details><summary>As text</summary>"
        f"<pre>{html.escape(printed(drawing.listed))}</pre></details>"
    )


def _named(operation: Operation, name: str) -> str:
    op = operation.op
    return _composed(op) if isinstance(op, Fused | Finished) else _plain(op, name)


def _composed(op: Op) -> str:
    if isinstance(op, Fused):
        return f"fused({', '.join(_composed(step.op) for step in op.steps)})"
    if isinstance(op, Finished):
        return "+".join(_composed(part) for part in (op.product, op.epilogue) if part is not None)
    return snake_name(type(op))


def _plain(op: object, name: str) -> str:
    """Paddle's name, unless that is only of the bias that a product ends with."""
    own = snake_name(type(op))  # type: ignore[arg-type]
    return f"{own}+add" if name == "pd_op.add" and own != "add" else name.removeprefix("pd_op.")


def _row(
    at: int,
    name: str,
    operation: Operation,
    labels: Mapping[Value, str],
    seconds: float | None,
    longest: float,
) -> str:
    place = operation.location
    texts = [
        name,
        ", ".join(labels[value] for value in operation.operands),
        ", ".join(repr(value.spec) for value in operation.results),
    ]
    line = html.escape(f"{os.path.basename(place.file)}:{place.line}" if place else "")
    bar = f'<div class="bar" style="width:{120 * (seconds or 0) / longest:.0f}px"></div>'
    time = "" if seconds is None else _duration(seconds)
    start = f'<tr><td class="faint">#{at}{cells(texts)}'
    return f'{start}<td class="time">{time}<td>{bar}<td class="faint">{line}'


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def _arcs(sources: Sequence[Set[int]]) -> str:
    x, shapes = _GUTTER - 6, []
    for end, starts in enumerate(sources):
        low = (end + 0.5) * _ROW
        shapes.append(f'<circle cx="{x}" cy="{low}" r="3"/>')
        for start in starts:
            high, bend = (start + 0.5) * _ROW, x - min(28 * math.log(end - start + 0.5), 145)
            shapes.append(f'<path d="M{x} {high}C{bend:.0f} {high} {bend:.0f} {low} {x} {low}"/>')
    return f'<svg width="{_GUTTER}" height="{len(sources) * _ROW}">{"".join(shapes)}</svg>'

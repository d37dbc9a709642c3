"""Results as one self-contained SVG: speed-ups with their intervals, and growth exponents."""

import math
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from oarlock import system
from oarlock.check.bench import report, scaling
from oarlock.check.bench.estimates import Ratio
from oarlock.check.bench.regression import FASTER, SLOWER
from oarlock.check.bench.results import Results, Row, mean_speed_up

_GOOD, _BAD, _UNCLEAR = "#0072b2", "#d55e00", "#767676"  # told apart with any colour vision
_INK, _GRID, _STRIPE = "#222222", "#dddddd", "#f5f5f5"
_WIDTH, _MARGIN, _LINE = 1180, 16, 20
_PHASE_AT, _LEFT, _RIGHT = 610, 690, 1090
_LABEL_LENGTH = 80
# The finest set of speed-ups that leaves room for its labels is the axis.
_TICKS = ((1.02, 1.05, 1.1, 1.15), (1.1, 1.25, 1.5), (2, 4, 8, 16), (10, 100, 1000))


class _Mark(NamedTuple):
    label: str
    phase: str
    value: float
    reach: tuple[float, float]
    colour: str
    text: str


class _Panel(NamedTuple):
    title: str
    marks: Sequence[_Mark]
    ticks: Sequence[tuple[float, str]]  # ascending; the axis spans them
    boundary: float
    scale: Callable[[float], float]


def save(results: Results, path: str) -> None:
    svg = ET.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-size": "12"})
    svg.set("font-family", "DejaVu Sans Mono, Menlo, Consolas, monospace")
    _add(svg, "rect", width="100%", height="100%", fill="white")
    top = _MARGIN
    for panel in _panels(results):
        top = _draw(svg, panel, top) + 2 * _LINE
    _add(svg, "text", results.machine, x=_MARGIN, y=top, fill=_UNCLEAR)
    height = top + _MARGIN
    svg.attrib |= {"width": f"{_WIDTH}", "height": f"{height}", "viewBox": f"0 0 {_WIDTH} {height}"}
    with system.atomic_file(path) as file:
        file.write(ET.tostring(svg, "utf-8"))


def _panels(results: Results) -> Iterator[_Panel]:
    peers, rows = results.peers, results.rows
    if marks := [_mark(row.case, row.phase, r) for row in rows if (r := row.speed_up(peers))]:
        for phase in dict.fromkeys(row.phase for row in rows):
            if mean := mean_speed_up([row for row in rows if row.phase == phase], peers):
                marks.append(_mark("geometric mean", phase, mean[0]))
        rival = peers[0] if len(peers) == 1 else f"the fastest of {' and '.join(peers)}"
        yield _speed_ups(f"{results.subject} over {rival}", marks)
    if marks := [_judged(row, row.change) for row in rows if row.change]:
        yield _speed_ups(f"{results.subject} over the baseline", marks)
    if marks := [
        _Mark(
            f"{each.label}: {each.case}",
            each.phase,
            each.exponent,
            (each.exponent, each.exponent),
            _BAD if each.is_superlinear else _GOOD,
            f"{each.exponent:.2f}",
        )
        for each in results.growths
    ]:
        title = (
            f"The power of its work that a call's time follows; from {scaling.STEEP} it is flagged"
        )
        yield _Panel(title, marks, [(n, str(n)) for n in range(4)], scaling.STEEP, float)


def _mark(label: str, phase: str, ratio: Ratio) -> _Mark:
    low, high = ratio.interval()
    colour = _GOOD if low > 1 else _BAD if high < 1 else _UNCLEAR
    reach = (low, high) if ratio.freedom else (ratio.value, ratio.value)
    return _Mark(label, phase, ratio.value, reach, colour, f"{ratio.value:.2f}x")


def _judged(row: Row, change: Ratio) -> _Mark:
    colour = {SLOWER: _BAD, FASTER: _GOOD}.get(row.verdict, _UNCLEAR)
    return _mark(row.case, row.phase, change.inverse())._replace(colour=colour)


def _speed_ups(subject: str, marks: Sequence[_Mark]) -> _Panel:
    widest = max(max(mark.value, 1 / mark.value) for mark in marks)
    steps = next((each for each in _TICKS if widest <= each[-1]), _TICKS[-1])
    ticks = [
        *((1 / n, f"1/{n}" if n >= 2 else f"{1 / n:.2f}") for n in reversed(steps)),
        (1, "1"),
        *((n, f"{n:g}") for n in steps),
    ]
    title = f"Speed-up of {subject}, with 95% intervals; to the right is faster"
    return _Panel(title, marks, ticks, 1, math.log)


def _draw(svg: ET.Element, panel: _Panel, top: int) -> int:
    """Draw a panel below `top`, and return its bottom."""
    least, most = panel.ticks[0][0], panel.ticks[-1][0]

    def x_of(value: float) -> float:
        start, here, end = map(panel.scale, (least, min(max(value, least), most), most))
        return round(_LEFT + (_RIGHT - _LEFT) * (here - start) / (end - start), 1)

    first = top + 2 * _LINE + 8
    bottom = first + _LINE * len(panel.marks)
    _add(svg, "text", panel.title, x=_MARGIN, y=top + 12, fill=_INK, font_weight="bold")
    for y in range(first, bottom, 2 * _LINE):
        _add(svg, "rect", x=0, y=y, width=_WIDTH, height=_LINE, fill=_STRIPE)
    for value, text in panel.ticks:
        _add(svg, "line", x1=x_of(value), x2=x_of(value), y1=first, y2=bottom, stroke=_GRID)
        _add(svg, "text", text, x=x_of(value), y=first - 6, fill=_INK, text_anchor="middle")
    boundary = x_of(panel.boundary)
    _add(svg, "line", x1=boundary, x2=boundary, y1=first, y2=bottom, stroke=_INK)
    for at, mark in enumerate(panel.marks):
        y, (low, high) = first + _LINE * at + _LINE // 2, map(x_of, mark.reach)
        row = _add(svg, "g", fill=_INK)
        _add(row, "title", report.shortened(mark.label))
        _add(row, "text", report.shortened(mark.label, _LABEL_LENGTH), x=_MARGIN, y=y + 4)
        _add(row, "text", mark.phase, x=_PHASE_AT, y=y + 4)
        _add(row, "line", x1=low, x2=high, y1=y, y2=y, stroke=mark.colour, stroke_width=2)
        _add(row, "circle", cx=x_of(mark.value), cy=y, r=4, fill=mark.colour)
        _add(row, "text", mark.text, x=_WIDTH - _MARGIN, y=y + 4, text_anchor="end")
    return bottom


def _add(parent: ET.Element, tag: str, text: str | None = None, **attributes: object) -> ET.Element:
    spelled = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    element = ET.SubElement(parent, tag, spelled)
    element.text = text
    return element

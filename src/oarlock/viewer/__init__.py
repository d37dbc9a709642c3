"""`oarlock.show`: a graph before and after the passes, as text and as a page."""

from collections.abc import Sequence
from typing import Any

from oarlock import system
from oarlock.compiler.executable import remove_dead_code
from oarlock.ir.listing import list_block
from oarlock.ir.printing import printed
from oarlock.ir.tracer import untraced
from oarlock.viewer.page import Drawing, page_of
from oarlock.viewer.subjects import subject_of
from oarlock.viewer.timing import seconds_per_operation


def show(given: Any, arguments: Sequence[Any], feed: Any, fetch_list: Any, page: Any) -> None:
    with untraced():
        subject = subject_of(given, arguments, feed, fetch_list)
        blocks = {
            "Before the passes": remove_dead_code(subject.executable.source),
            "After the passes": subject.executable.optimised,
        }
        drawings = []
        for title, block in blocks.items():
            listed = list_block(block, subject.descriptions)
            print(f"{title}:\n{printed(listed)}")
            if page is not None:
                drawings.append(
                    Drawing(title, block, listed, seconds_per_operation(block, subject.inputs))
                )
    if page is not None:
        with system.atomic_file(page) as file:
            file.write(page_of(subject.name, subject.inputs, drawings).encode("utf-8", "replace"))
        print(f"The drawing is in {page}")

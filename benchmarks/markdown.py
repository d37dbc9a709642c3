"""Tables as the docs hold them."""

from collections.abc import Iterable, Sequence


def table(head: Sequence[str], lines: Iterable[Sequence[str]]) -> list[str]:
    """The first column names the row, and the others hold figures."""
    rule = "|---|" + "--:|" * (len(head) - 1)
    first, *others = (f"| {' | '.join(cells)} |" for cells in (head, *lines))
    return [first, rule, *others]

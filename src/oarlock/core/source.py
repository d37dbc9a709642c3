"""Fixed-arity functions, written as text: `*args` and loops would triple a small call's cost."""

import linecache
from collections.abc import Callable
from typing import Any

from oarlock.core.mode import Plan


def plan_factory(
    constants: list[str], arity: int, body: list[str], names: dict[str, Any]
) -> Callable[..., Plan]:
    """Compile a function from `constants` to a plan of operands x0, x1, ... that runs `body`."""
    operands = ", ".join(f"x{position}" for position in range(arity))
    lines = [
        f"def factory({', '.join(constants)}):\n",
        f"    def plan({operands}):\n",
        *(f"        {line}\n" for line in body),
        "    return plan\n",
    ]
    text = "".join(lines)
    filename = f"<oarlock plan {hash(text) & 0xFFFFFFFF:08x}>"
    linecache.cache[filename] = len(text), None, lines, filename  # for tracebacks
    scope = {"__name__": __name__, **names}
    exec(compile(text, filename, "exec"), scope)
    factory: Callable[..., Plan] = scope["factory"]
    return factory

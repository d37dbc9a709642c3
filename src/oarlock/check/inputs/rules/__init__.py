"""Which recipe fills which argument.

Rules are keyed by the last part of an API's name, so a function, its method and its in-place twin
share one. A rule for `*` covers that parameter in every function without a rule of its own.
"""

from oarlock.check.inputs.rules import (
    domains,
    graphs,
    indices,
    layers,
    losses,
    matrices,
    orders,
    sizes,
    subscripts,
    vision,
)
from oarlock.check.inputs.slots import Recipe, Rules, Slot


def _flatten(*families: Rules) -> dict[tuple[str, str], Recipe]:
    return {
        (function, parameter): recipe
        for rules in families
        for functions, recipes in rules.items()
        for parameters, recipe in recipes.items()
        for function in functions.split()
        for parameter in parameters.split()
    }


_STRUCTURE = _flatten(
    *(family.RULES for family in (graphs, indices, layers, losses, sizes, subscripts, vision))
)
RULES = _flatten(domains.RULES, matrices.RULES, orders.RULES) | _STRUCTURE


def recipe_for(function: str, slot: Slot) -> Recipe | None:
    # Functions that follow torch call their first tensor `input`.
    alias = "x" if slot.parameter == "input" else slot.parameter
    own = RULES.get((function, slot.parameter)) or RULES.get((function, alias))
    return own or RULES.get(("*", slot.parameter))


def is_structural(function: str, slot: Slot) -> bool:
    """Whether the tensor holds positions, sizes or a mask rather than numbers to compute with."""
    has_rule = (function, slot.parameter) in _STRUCTURE or ("*", slot.parameter) in _STRUCTURE
    return slot.kind in "biu" and (has_rule or slot.parameter in ("mask", "condition"))

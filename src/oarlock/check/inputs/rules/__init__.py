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
from oarlock.check.inputs.slots import Recipe, Slot

FAMILIES = (domains, graphs, indices, layers, losses, matrices, orders, sizes, subscripts, vision)

RULES: dict[tuple[str, str], Recipe] = {
    (function, parameter): recipe
    for family in FAMILIES
    for functions, recipes in family.RULES.items()
    for parameters, recipe in recipes.items()
    for function in functions.split()
    for parameter in parameters.split()
}


def recipe_for(function: str, slot: Slot) -> Recipe | None:
    return RULES.get((function, slot.parameter)) or RULES.get(("*", slot.parameter))

"""Which recipe fills which argument. A function, its method and its in-place twin share a rule."""

from oarlock.check.inputs.slots import Recipe, Slot

RULES: dict[tuple[str, str], Recipe] = {}


def recipe_for(function: str, slot: Slot) -> Recipe | None:
    return RULES.get((function, slot.parameter))

"""Rewrites blocks op by op, and their branches and loops as PIR's `if` and `while`."""

from collections.abc import Iterator, Mapping, Sequence

from oarlock.core.dtype import bool_
from oarlock.formats.exported import MAX_NESTING, Node, Type
from oarlock.formats.legacy.calls import Call, Rule
from oarlock.formats.legacy.descriptions import Block, Op
from oarlock.formats.legacy.scopes import Branch, Choice, Held, Loop, Scope, value_of
from oarlock.formats.legacy.table import rules
from oarlock.formats.pickles import FormatError

PREFIX = "legacy."

_NOTHING = Block({}, ())
_BRANCHES = "conditional_block", "conditional_block_infer"
# Outputs that only training or Paddle's executor reads, though they name outer variables.
_SPARE = "MeanOut", "VarianceOut", "DropoutState"


def rewrite(scope: Scope) -> None:
    for op in scope.block.ops:
        if op.name in ("feed", "fetch") and scope.outer is None:
            continue
        call = Call(op, scope)
        (_RULES.get(op.name) or rules().get(op.name) or _keep)(call)
        for slot in sorted(call.unread):
            scope.steps.append(Node(f"{PREFIX}{op.name} with the input {slot}", (), ()))


def _keep(call: Call) -> None:
    """An op without a rule keeps its name, so that all such can be listed together."""
    held = [call.scope.find(name) for slot in call.op.inputs for name in call.names(slot)]
    operands = [value_of(each) for each in held if each is not None]
    names = [name for names in call.op.outputs.values() for name in names]
    results = [call.scope.values.new() for _ in names]
    call.scope.steps.append(Node(PREFIX + call.op.name, tuple(operands), tuple(results)))
    for name, result in zip(names, results, strict=True):
        call.scope.assign(name, result)


def _inner_scope(call: Call, index: object) -> Scope:
    values = call.scope.values
    # Since a block has one owner, blocks can neither form a cycle nor multiply.
    if not isinstance(index, int) or not 0 <= index < len(values.blocks) or index in values.entered:
        raise call.fault(f"runs block {index!r:.20}, which is missing or belongs to another op")
    if call.scope.depth >= MAX_NESTING:
        raise FormatError(f"its branches and loops nest over {MAX_NESTING} deep")
    values.entered.add(index)
    return Scope(values, values.blocks[index], call.scope)


def _source(scope: Scope, value: int, op: str) -> object:
    """The operand from which `op` made `value`, if it did."""
    maker = scope.values.makers.get(value)
    return maker.operands[0] if maker is not None and maker.op == op else None


def _conditional_block(call: Call) -> None:
    """Paddle writes an `if` as two of these, the second under the negation of the condition."""
    scope, condition = call.scope, call.one("Cond")
    inner = _inner_scope(call, call.attribute("sub_block", int))
    call.names("Input")
    if not call.attribute("is_scalar_condition", False):  # it runs unless the input is empty
        size = call.emit("numel", condition)
        condition = call.emit("cast", size, dtype=bool_)
    first = _first_half(scope, condition)
    if first is None:
        branch = Branch(condition, (inner, Scope(scope.values, _NOTHING, scope)))
    else:
        branch = first
        branch.scopes = first.scopes[0], inner
        for name in _written_outside(first.scopes[0]):
            choice = scope.held.pop(name)
            if isinstance(choice, Choice) and choice.sides[1] is not None:
                scope.held[name] = choice.sides[1]
    rewrite(inner)
    if first is None:
        scope.steps.append(branch)
    written = [_written_outside(each) for each in branch.scopes]
    for name in written[0] | written[1]:
        held = None if all(name in each for each in written) else scope.find(name)
        before = None if held is None else value_of(held)
        scope.held[name] = Choice(
            branch, (written[0].get(name, before), written[1].get(name, before))
        )


def _first_half(scope: Scope, condition: int) -> Branch | None:
    """The branch just before, if it has no `else` and `condition` is the negation of its own."""
    last = scope.steps[-2:]
    if len(last) < 2 or not isinstance(branch := last[0], Branch):
        return None
    is_negation = last[1] is scope.values.makers.get(condition)
    if not is_negation or _source(scope, condition, "logical_not") != branch.condition:
        return None
    is_untouched = not branch.results and all(
        isinstance(held := scope.held.get(name), Choice) and held.branch is branch
        for name in _written_outside(branch.scopes[0])
    )
    return branch if is_untouched and branch.scopes[1].block is _NOTHING else None


def _written_outside(scope: Scope) -> dict[str, Held]:
    return {name: held for name, held in scope.held.items() if name not in scope.block.variables}


def _select_input(call: Call) -> None:
    scope, mask, names = call.scope, call.one("Mask"), call.names("X")
    if len(names) != 2:
        raise call.fault(f"must choose between 2 inputs, but has {len(names)}")
    if_false, if_true = map(scope.find, names)
    if (
        isinstance(if_true, Choice)
        and isinstance(if_false, Choice)
        and if_true.branch is if_false.branch
        and _source(scope, mask, "cast") == if_true.branch.condition
    ):
        choice = Choice(if_true.branch, (if_true.sides[0], if_false.sides[1]))
    else:
        sides = scope.read(names[1]), scope.read(names[0])
        scopes = Scope(scope.values, _NOTHING, scope), Scope(scope.values, _NOTHING, scope)
        choice = Choice(Branch(call.emit("cast", mask, dtype=bool_), scopes), sides)
        scope.steps.append(choice.branch)
    scope.held[call.output()] = choice


def _while(call: Call) -> None:
    scope, values = call.scope, call.scope.values
    first, inner = call.one("Condition"), _inner_scope(call, call.attribute("sub_block", int))
    call.names("X")
    names = list(dict.fromkeys(_assigned(values.blocks, inner.block, set(), 0)))
    initial = [None if (held := scope.find(name)) is None else value_of(held) for name in names]
    arguments = [values.new() for _ in names]
    inner.held |= zip(names, arguments, strict=True)
    for argument, value in zip(arguments, initial, strict=True):
        if value in values.types and value not in values.unset:
            values.types[argument] = values.types[value]
    rewrite(inner)
    given = [inner.read(name) for name in (*call.names("Condition"), *names)]
    operands, results = [first], []
    for name, value, last in zip(names, initial, given[1:], strict=True):
        type_ = values.types.get(last, Type())
        operands.append(scope.blank(type_) if value is None or value in values.unset else value)
        results.append(values.new())
        values.types[results[-1]] = type_
        scope.assign(name, results[-1])
    scope.steps.append(Loop(tuple(operands), tuple(results), inner, tuple(arguments), tuple(given)))


def _pylayer(call: Call) -> None:
    """Its first block is the forward pass. A second one, the gradient, is passed over."""
    inner = _inner_scope(call, next(iter(call.attribute("blocks", list)), None))
    call.names("Input")
    rewrite(inner)
    call.scope.steps += inner.steps
    call.scope.held |= _written_outside(inner)


def _assigned(blocks: Sequence[Block], block: Block, seen: set[int], depth: int) -> Iterator[str]:
    """The outer variables that `block` assigns. Its faults are left for `rewrite` to find."""
    for op in block.ops:
        index, names = op.attributes.get("sub_block"), _outputs(op)
        if op.name in ("while", *_BRANCHES) and isinstance(index, int):
            if index in seen or not 0 < index < len(blocks) or depth > MAX_NESTING:
                continue
            seen.add(index)
            names = _assigned(blocks, blocks[index], seen, depth + 1)
        yield from (name for name in names if name not in block.variables)


def _outputs(op: Op) -> Iterator[str]:
    return (name for slot, names in op.outputs.items() if slot not in _SPARE for name in names)


_RULES: Mapping[str, Rule] = {
    **dict.fromkeys(_BRANCHES, _conditional_block),
    "select_input": _select_input,
    "while": _while,
    "pylayer": _pylayer,
}

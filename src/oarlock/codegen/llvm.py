"""Prints the lowered form as LLVM IR."""

import itertools
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.codegen.lowered import (
    Branch,
    Function,
    Instruction,
    Operand,
    Pointer,
    Statement,
    Value,
)
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, bool_, float16, float32, float64, uint8

# Each row is (float, signed, unsigned, bool).
_BINARY = {
    "add": ("fadd", "add", "add", "or"),
    "sub": ("fsub", "sub", "sub", "xor"),
    "mul": ("fmul", "mul", "mul", "and"),
    "div": ("fdiv", "sdiv", "udiv", None),
    "rem": ("frem", "srem", "urem", None),
    "and": (None, "and", "and", "and"),
    "or": (None, "or", "or", "or"),
    "xor": (None, "xor", "xor", "xor"),
    "shl": (None, "shl", "shl", None),
    "shr": (None, "lshr", "lshr", None),
    "lt": ("fcmp olt", "icmp slt", "icmp ult", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne", "icmp ne", "icmp ne"),
}
_INTRINSICS = {
    "max": (None, "smax", "umax", "umax"),
    "min": (None, "smin", "umin", "umin"),
    "abs": ("fabs", None, None, None),
    **{
        name: (name, None, None, None)
        for name in ("sqrt", "floor", "ceil", "trunc", "rint", "fmuladd", "copysign")
    },
}
_FLOAT_TYPES = {float32: "float", float64: "double"}


def render(functions: Sequence[Function], target: Target) -> tuple[str, list[str]]:
    """A module's text, and the C functions that it calls."""
    printer = _Printer(target)
    for function in functions:
        printer.function(function)
    declared = {
        n: d for n, d in printer.declarations.items() if n not in {f.name for f in functions}
    }
    # Without these, LLVM splits 512-bit vectors in two on some processors.
    attributes = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'
    text = "\n".join([*printer.lines, *declared.values(), attributes, ""])
    return text, [name for name in declared if not name.startswith("llvm.")]


def _column(dtype: DType) -> int:
    return 0 if dtype.is_float else 3 if dtype is bool_ else 2 if dtype is uint8 else 1


def _element(dtype: DType) -> str:
    """The 16-bit floats are carried as their bits."""
    return "i1" if dtype is bool_ else _FLOAT_TYPES.get(dtype, f"i{8 * dtype.itemsize}")


def _vector(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def _type(value: Operand) -> str:
    return _vector("ptr" if isinstance(value, Pointer) else _element(value.dtype), value.lanes)


def _suffix(value: Operand) -> str:
    """How an intrinsic's name spells a type."""
    element = "p0" if isinstance(value, Pointer) else _element(value.dtype)
    element = {"float": "f32", "double": "f64"}.get(element, element)
    return element if value.lanes == 1 else f"v{value.lanes}{element}"


def _literal(number: Any, dtype: DType) -> str:
    if dtype in _FLOAT_TYPES:
        return "0x" + struct.pack(">d", dtype.numpy.type(number)).hex()
    if dtype.is_float:
        return str(np.array(number, dtype.numpy).view(np.int16))
    return str(int(number))


def _name(value: Operand) -> str:
    if isinstance(value, Pointer) or value.literal is None:
        return f"%v{value.number}"
    element = _element(value.dtype)
    if isinstance(value.literal, tuple):
        return f"<{', '.join(f'{element} {_literal(n, value.dtype)}' for n in value.literal)}>"
    scalar = _literal(value.literal, value.dtype)
    return scalar if value.lanes == 1 else f"splat ({element} {scalar})"


def _typed(value: Operand) -> str:
    return f"{_type(value)} {_name(value)}"


class _Printer:
    """Each `print_` method gives the right-hand side of the operation that it is named for."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self._numbers = itertools.count()

    def function(self, function: Function) -> None:
        parameters = ", ".join(map(_typed, function.parameters))
        self.lines.append(f"define i64 @{function.name}({parameters}) #0 {{")
        for variable in function.variables:
            kind = _vector(_element(variable.dtype), variable.lanes)
            self.lines.append(f"  %v{variable.number} = alloca {kind}")
        self.block(function.body)
        self.lines += f"  ret {_typed(function.result)}", "}"

    def block(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if isinstance(statement, Instruction):
                self.instruction(statement)
                continue
            test, body, end = (f"b{next(self._numbers)}" for _ in range(3))
            if not isinstance(statement, Branch):
                self.lines += f"  br label %{test}", f"{test}:"
                self.block(statement.test)
            self.lines += (
                f"  br {_typed(statement.condition)}, label %{body}, label %{end}",
                f"{body}:",
            )
            self.block(statement.body)
            self.lines += f"  br label %{end if isinstance(statement, Branch) else test}", f"{end}:"

    def instruction(self, instruction: Instruction) -> None:
        result, operation, operands, detail = instruction
        if special := getattr(self, f"print_{operation}", None):
            text = special(result, detail, *operands)
        else:
            assert isinstance(result, Value)
            text = self.arithmetic(operation, result, operands)
        self.lines.append(f"  {text}" if result is None else f"  {_name(result)} = {text}")

    def temporary(self, text: str) -> str:
        name = f"%t{next(self._numbers)}"
        self.lines.append(f"  {name} = {text}")
        return name

    def call(self, name: str, returns: str, *arguments: str) -> str:
        """`arguments` are each a type, then one word for the value or a splat."""
        types = [a[: a.index(">") + 1] if a[0] == "<" else a.split()[0] for a in arguments]
        self.declarations[name] = f"declare {returns} @{name}({', '.join(types)})"
        return f"call {returns} @{name}({', '.join(arguments)})"

    def arithmetic(self, operation: str, result: Value, operands: Sequence[Operand]) -> str:
        x, column = operands[0], _column(operands[0].dtype)
        if operation in _BINARY:
            return f"{_BINARY[operation][column]} {_typed(x)}, {_name(operands[1])}"
        if operation == "neg":
            return (
                f"fneg {_typed(x)}"
                if column == 0
                else f"sub {_type(x)} zeroinitializer, {_name(x)}"
            )
        if operation == "not":
            return f"xor {_typed(x)}, {_name(result.like(-1).splat(x.lanes))}"
        intrinsic = f"llvm.{_INTRINSICS[operation][column]}.{_suffix(x)}"
        return self.call(intrinsic, _type(x), *map(_typed, operands))

    def print_select(self, result: Value, _: None, *operands: Value) -> str:
        return f"select {', '.join(map(_typed, operands))}"

    def print_convert(self, result: Value, _: None, x: Value) -> str:
        source, goal = x.dtype, result.dtype
        half = _vector("half", x.lanes)
        if source is float16:
            typed = self.temporary(f"bitcast {_typed(x)} to {half}")
            return f"fpext {half} {typed} to {_type(result)}"
        if goal is float16:
            # Unfenced, LLVM may move this into `x`, and then call a routine that libc lacks.
            fence = self.call(f"llvm.arithmetic.fence.{_suffix(x)}", _type(x), _typed(x))
            rounded = self.temporary(f"fptrunc {_type(x)} {self.temporary(fence)} to {half}")
            return f"bitcast {half} {rounded} to {_type(result)}"
        unsigned, grows = (
            source in (bool_, uint8),
            source is bool_ or goal.itemsize > source.itemsize,
        )
        if source.is_float:
            how = "fptosi" if not goal.is_float else "fpext" if grows else "fptrunc"
        elif goal.is_float:
            how = "uitofp" if unsigned else "sitofp"
        elif grows:
            how = "zext" if unsigned else "sext"
        else:
            how = "bitcast" if goal.itemsize == source.itemsize else "trunc"
        return f"{how} {_typed(x)} to {_type(result)}"

    def print_bitcast(self, result: Value, _: None, x: Value) -> str:
        return f"bitcast {_typed(x)} to {_type(result)}"

    def print_splat(self, result: Value, _: None, x: Value) -> str:
        kind = _type(result)
        first = self.temporary(f"insertelement {kind} poison, {_typed(x)}, i32 0")
        return (
            f"shufflevector {kind} {first}, {kind} poison, <{result.lanes} x i32> zeroinitializer"
        )

    def print_shuffle(self, result: Value, order: tuple[int, ...], x: Value, y: Value) -> str:
        if result.lanes == 1:
            return f"extractelement {_typed(x)}, i32 {order[0]}"
        lanes = ", ".join(f"i32 {lane}" for lane in order)
        return f"shufflevector {_typed(x)}, {_typed(y)}, <{result.lanes} x i32> <{lanes}>"

    def print_any(self, result: Value, _: None, x: Value) -> str:
        return self.call(f"llvm.vector.reduce.or.{_suffix(x)}", "i1", _typed(x))

    def print_libm(self, result: Value, function: str, *operands: Value) -> str:
        """A function of C's maths library, called for one lane after another."""
        name, element = function + "f" * (result.dtype is float32), _element(result.dtype)
        if result.lanes == 1:
            return self.call(name, element, *map(_typed, operands))
        values = []
        for lane in range(result.lanes):
            parts = [self.temporary(f"extractelement {_typed(x)}, i32 {lane}") for x in operands]
            values.append(
                self.temporary(self.call(name, element, *[f"{element} {p}" for p in parts]))
            )
        return self.assembled(result, values)

    def print_vector(self, result: Value, _: None, *lanes: Value) -> str:
        return self.assembled(result, [_name(lane) for lane in lanes])

    def assembled(self, result: Value, lanes: Sequence[str]) -> str:
        text = f"freeze {_type(result)} poison"
        for lane, name in enumerate(lanes):
            so_far = f"{_type(result)} {self.temporary(text)}"
            text = f"insertelement {so_far}, {_element(result.dtype)} {name}, i32 {lane}"
        return text

    def print_advance(self, result: Pointer, _: None, base: Pointer, offset: Value) -> str:
        return f"getelementptr [{base.dtype.itemsize} x i8], {_typed(base)}, {_typed(offset)}"

    def print_pointer(self, result: Pointer, _: None, address: Value) -> str:
        return f"inttoptr {_typed(address)} to ptr"

    def print_address(self, result: Value, _: None, pointer: Pointer) -> str:
        return f"ptrtoint {_typed(pointer)} to i64"

    def print_function(self, result: Value, name: str) -> str:
        return f"ptrtoint ptr @{name} to i64"

    def print_stack(self, result: Pointer, _: None, count: Value) -> str:
        return f"alloca {_element(result.dtype)}, {_typed(count)}"

    def print_load(self, result: Value, _: None, source: Pointer, mask: Value | None = None) -> str:
        align = result.dtype.itemsize
        if mask is None and source.lanes == 1:
            return f"load {_type(result)}, {_typed(source)}, align {align}"
        name = f"llvm.masked.{'load' if source.lanes == 1 else 'gather'}"
        arguments = (
            _typed(source),
            f"i32 {align}",
            _mask(mask, result),
            f"{_type(result)} zeroinitializer",
        )
        return self.call(f"{name}.{_suffix(result)}.{_suffix(source)}", _type(result), *arguments)

    def print_store(
        self, _: None, __: None, goal: Pointer, x: Value, mask: Value | None = None
    ) -> str:
        align = x.dtype.itemsize
        if mask is None and goal.lanes == 1:
            return f"store {_typed(x)}, {_typed(goal)}, align {align}"
        name = (
            f"llvm.masked.{'store' if goal.lanes == 1 else 'scatter'}.{_suffix(x)}.{_suffix(goal)}"
        )
        return self.call(name, "void", _typed(x), _typed(goal), f"i32 {align}", _mask(mask, x))

    def print_stream(self, _: None, __: None, goal: Pointer, x: Value) -> str:
        align = min(x.lanes * x.dtype.itemsize, self.target.vector_bytes)
        return f"store {_typed(x)}, {_typed(goal)}, align {align}, !nontemporal !{{i32 1}}"

    def print_end_streams(self, _: None, __: None) -> str:
        """On x86, streamed stores are not ordered with the one that reports the work as done."""
        return self.call("llvm.x86.sse.sfence", "void") if self.target.is_x86 else ""

    def print_prefetch(self, _: None, __: None, source: Pointer) -> str:
        return self.call("llvm.prefetch.p0", "void", _typed(source), "i32 0", "i32 3", "i32 1")

    def print_save_float_mode(self, _: None, __: None, word: Pointer) -> str:
        if self.target.is_x86:
            return self.call("llvm.x86.sse.stmxcsr", "void", _typed(word))
        return f"store i32 0, {_typed(word)}"

    def print_set_float_mode(self, _: None, __: None, word: Pointer) -> str:
        return self.call("llvm.x86.sse.ldmxcsr", "void", _typed(word)) if self.target.is_x86 else ""

    def print_get(self, result: Value, variable: Any) -> str:
        return f"load {_type(result)}, ptr %v{variable.number}"

    def print_set(self, _: None, variable: Any, x: Value) -> str:
        return f"store {_typed(x)}, ptr %v{variable.number}"

    def print_atomic(self, result: Value, operation: str, word: Pointer, x: Value) -> str:
        if operation == "load":
            return f"load atomic i64, {_typed(word)} seq_cst, align 8"
        return f"atomicrmw {operation} {_typed(word)}, {_typed(x)} seq_cst"

    def print_call(self, result: Value, name: str | None, *words: Value) -> str:
        if name is not None:
            return self.call(name, "i64", *map(_typed, words))
        callee = self.temporary(f"inttoptr {_typed(words[0])} to ptr")
        return f"call i64 {callee}({', '.join(map(_typed, words[1:]))})"

    def print_pause(self, _: None, __: None) -> str:
        """Tells the processor that this is a spin loop."""
        if self.target.is_x86:
            return self.call("llvm.x86.sse2.pause", "void")
        return (
            self.call("llvm.aarch64.hint", "void", "i32 1")
            if self.target.is_arm
            else "fence seq_cst"
        )


def _mask(mask: Value | None, value: Value) -> str:
    return f"<{value.lanes} x i1> splat (i1 1)" if mask is None else _typed(mask)

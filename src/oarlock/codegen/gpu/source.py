"""A kernel's text under construction, and the arguments that it reads.

Sizes, strides and numbers are never printed. Each takes a place in one struct, which is the
kernel's last parameter, so calls that differ only in those share a text.
"""

import itertools
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from oarlock.codegen.gpu import scalars
from oarlock.codegen.gpu.dialects import ENTRY, Limits
from oarlock.core.dtype import DType, float64, int64


class Program(NamedTuple):
    """One launch. Its parameters are the memory of `buffers`, a flag if it `checks`, and a struct:
    those buffers' offsets in bytes and the values of `numbers`, 8 bytes each, then `constants`."""

    source: str
    groups: int
    buffers: tuple[int, ...]
    numbers: tuple[int, ...]
    constants: bytes
    checks: bool
    """Whether it sets the flag, an int32, when an index in its data is out of range."""
    spills: bool
    """Whether the struct is too large. Then it is one more memory, and a word takes its place."""


class Source:
    """With `is_narrow`, the type `Size` has 32 bits, which GPUs multiply and divide much faster."""

    def __init__(self, limits: Limits, is_narrow: bool) -> None:
        self.limits, self.dialect, self.is_narrow = limits, limits.dialect, is_narrow
        self._names = itertools.count()
        self._lines: list[str] = []
        self._shared: dict[str, str] = {}
        self._depth = 1
        self._buffers: dict[int, DType] = {}
        self._numbers: list[int] = []
        self._words: list[int] = []
        self._sizes: list[int] = []
        self._checks = self._has_atomics = False

    def line(self, statement: str) -> None:
        self._lines.append(f"{'  ' * self._depth}{statement};")

    def let(self, kind: str, value: str) -> str:
        """Declare a variable, and give its name."""
        name = f"v{next(self._names)}"
        self.line(f"{kind} {name} = {value}")
        return name

    def array(self, kind: str, *extents: int) -> str:
        """A thread's own zeros."""
        name = f"v{next(self._names)}"
        self.line(f"{kind} {name}{''.join(f'[{extent}]' for extent in extents)} = {{0}}")
        return name

    def shared(self, name: str, kind: str, *extents: int) -> str:
        """An array in the group's memory. Asking for a name again gives the same one."""
        self._shared[name] = f"{kind} {name}{''.join(f'[{extent}]' for extent in extents)}"
        return name

    def barrier(self) -> None:
        self.line(self.dialect.barrier)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self._lines.append(f"{'  ' * self._depth}{header} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self._lines.append(f"{'  ' * self._depth}}}")

    def range(self, start: str | int, stop: str | int, step: str | int = 1) -> Iterator[str]:
        """A loop. Its body is what the caller's `for`, which runs once, adds to the text."""
        name = f"i{next(self._names)}_"
        with self.block(f"for (Size {name} = {start}; {name} < {stop}; {name} += {step})"):
            yield name

    def unrolled(self, count: int) -> Iterator[str]:
        """A loop whose steps the compiler writes out, so that arrays can live in registers."""
        self._lines.append("#pragma unroll")
        yield from self.range(0, count)

    def size(self, value: int) -> str:
        self._sizes.append(value)
        return f"given.sizes[{len(self._sizes) - 1}]"

    def word(self, value: int) -> str:
        self._words.append(value)
        return f"given.words[{len(self._words) - 1}]"

    def real(self, value: float) -> str:
        return f"f64_of_bits({self.word(*struct.unpack('q', struct.pack('d', value)))})"

    def number(self, position: int, dtype: DType) -> str:
        if position not in self._numbers:
            self._numbers.append(position)
        word = f"given.numbers[{self._numbers.index(position)}]"
        return f"f64_of_bits({word})" if dtype is float64 else scalars.cast(word, int64, dtype)

    def buffer(self, position: int, dtype: DType) -> str:
        self._buffers.setdefault(position, dtype)
        return f"buffer{list(self._buffers).index(position)}"

    def fail_unless(self, condition: str) -> None:
        self._checks = True
        self.line(f"if (!{condition}) *failed = 1")

    def atomic(self, combine: str, dtype: DType) -> str:
        """The function that combines a value into an element, which other threads may share."""
        self._has_atomics = True
        return f"{combine}_into_{scalars.type_of(dtype)}"

    def divmod(self, dividend: str, divisor: int) -> tuple[str, str]:
        """GPUs cannot divide integers, so a narrow one is multiplied by a reciprocal instead."""
        size = self.size(divisor := max(divisor, 1))
        if self.is_narrow:
            shift = (divisor - 1).bit_length()
            reciprocal = (1 << 32) * ((1 << shift) - divisor) // divisor + 1
            signed = self.size(reciprocal - (reciprocal >> 31 << 32))
            scaled = f"high_product((u32){dividend}, (u32){signed}) + (u32){dividend}"
            quotient = self.let("Size", f"({scaled}) >> {self.size(shift)}")
        else:
            quotient = self.let("Size", f"{dividend} / {size}")
        return quotient, self.let("Size", f"{dividend} - {quotient} * {size}")

    def program(self, groups: int) -> Program:
        dialect, memory = self.dialect, self.dialect.device_memory
        sizes = self._sizes + [0] * (len(self._sizes) % 2)  # a struct ends on a whole word
        layout = f"{len(self._words)}q{len(sizes)}{'i' if self.is_narrow else 'q'}"
        constants = struct.pack(layout, *self._words, *sizes)
        counts = {
            "i64 offsets": len(self._buffers),
            "i64 numbers": len(self._numbers),
            "i64 words": len(self._words),
            "Size sizes": len(sizes),
        }
        fields = " ".join(f"{field}[{count}];" for field, count in counts.items() if count)
        parameters = [f"{memory}u8* memory{at}" for at in range(len(self._buffers))]
        parameters += [f"{memory}i32* failed"] * self._checks
        room = 8 * (len(parameters) + len(self._buffers) + len(self._numbers)) + len(constants)
        spills = room > self.limits.argument_bytes
        parameters += [f"{memory}const Given* spilled", "i64 unused"] if spills else ["Given given"]
        pointers = [f"{memory}{scalars.stored_type(dtype)}*" for dtype in self._buffers.values()]
        prelude = dialect.prelude + dialect.atomics * self._has_atomics
        lines = [
            f"{prelude}typedef {'i32' if self.is_narrow else 'i64'} Size;",
            f"typedef struct {{ {fields} }} Given;",
            *["#define given (*spilled)"] * spills,
            f"{dialect.kernel} {ENTRY}({', '.join(parameters)}) {{",
            *[f"  {dialect.group_memory} {array};" for array in self._shared.values()],
            *[
                f"  {pointer} buffer{at} = ({pointer})(memory{at} + given.offsets[{at}]);"
                for at, pointer in enumerate(pointers)
            ],
            f"  const Size thread = {dialect.thread}, group = {dialect.group};",
            *self._lines,
            "}\n",
        ]
        buffers, numbers = tuple(self._buffers), tuple(self._numbers)
        return Program("\n".join(lines), groups, buffers, numbers, constants, self._checks, spills)

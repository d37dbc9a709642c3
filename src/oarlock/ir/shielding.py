"""Keeps the passes that Paddle's predictor runs by default from changing what a program computes.

Two of the faults are in how they treat oneDNN's kernels, which exist only for float32.
"""

from collections.abc import Hashable
from typing import cast

from oarlock.core.dtype import float32
from oarlock.ir.lines import Listed, walk
from oarlock.ir.program import Value


def _names(listed: str) -> frozenset[str]:
    return frozenset(f"pd_op.{name}" for name in listed.split())


_FUSING = _names(
    "add subtract multiply divide matmul transpose conv2d depthwise_conv2d conv3d conv2d_transpose "
    "batch_norm_ softplus"
)
_FUSED = _names(
    "scale abs sqrt relu relu6 leaky_relu tanh sigmoid clip gelu hardswish hardsigmoid mish "
    "reshape transpose matmul"
)
_PRODUCTS = _names("matmul conv2d depthwise_conv2d conv3d conv2d_transpose")
_SHARING = _names("reshape as_real as_complex batch_norm_ fetch")


def _would_fuse(first: str, second: str) -> bool:
    if first in _PRODUCTS and second in ("pd_op.add", "pd_op.batch_norm_"):
        return True
    if second in ("pd_op.reshape", "pd_op.transpose", "pd_op.matmul"):
        return first in ("pd_op.matmul", "pd_op.transpose") or (first, second) == (
            "pd_op.scale",
            "pd_op.matmul",
        )
    return first in _FUSING and second in _FUSED


def keep_unfused(lines: list[Listed]) -> None:
    """Ops of other dtypes are fused too, and then lose their second part. A copy parts them."""
    producers = {result: line.name for line in lines for result in line.results}
    parted = []
    for line in lines:
        for region in line.regions:
            keep_unfused(region.operations)
        for at, value in enumerate(line.operands):
            if value is None or value.spec.dtype is float32:
                continue
            if _would_fuse(producers.get(value, ""), line.name):
                parted.append(_copy_of(line, at))
        parted.append(line)
    lines[:] = parted


def keep_operands(lines: list[Listed]) -> None:
    """A plain kernel is made to overwrite a oneDNN kernel's result, though others still read it.

    That pass leaves an op alone if it says that it is in place already. Any value may have other
    readers by then, since earlier passes merge repeated ops and drop idle ones.
    """
    for line in walk(lines):
        if line.name.startswith("pd_op.") and line.name not in _SHARING and not line.regions:
            own = line.results[0].spec
            if any(
                x and (x.spec.dtype, x.spec.rank) == (own.dtype, own.rank) for x in line.operands
            ):
                line.attributes["is_inplace"] = True


def keep_outputs_apart(lines: list[Listed]) -> None:
    """An output's memory is named after it, and values that are computed alike share theirs.

    So one that may have a name already is copied, until its copy is like no other.
    """
    numbers: dict[Value | None, int] = {None: -1}
    known: dict[Hashable, int] = {}

    def note(line: Listed) -> Listed:
        operands = sorted([numbers[each] for each in line.operands])
        settings = {key: each for key, each in line.attributes.items() if key != "stop_gradient"}
        key = id(line) if line.regions else (line.name, *operands, repr(settings))
        for at, result in enumerate(line.results):
            numbers[result] = known.setdefault((key, at), len(known))
        return line

    named, parted = set(), []
    for line in lines:
        while line.name == "pd_op.fetch" and numbers[line.operands[0]] in named:
            parted.append(note(_copy_of(line, 0)))
        parted.append(note(line))
        if line.name in ("pd_op.data", "builtin.parameter", "pd_op.fetch"):
            named.add(numbers[[*line.operands, *line.results][0]])
    lines[:] = parted


def _copy_of(line: Listed, at: int) -> Listed:
    """A line that copies an operand of `line`, which then takes the copy."""
    value = cast(Value, line.operands[at])
    copy = line.operands[at] = Value(value.spec)
    stops = line.attributes["stop_gradient"][:1]
    return Listed("pd_op.assign", [value], [copy], {"stop_gradient": stops})

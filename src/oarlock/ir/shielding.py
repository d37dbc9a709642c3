"""Keeps the passes that Paddle's predictor runs by default from changing what a program computes.

Both faults are in how they treat oneDNN's kernels, which exist only for float32.
"""

from collections import Counter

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
                copy = line.operands[at] = Value(value.spec)
                stops = {"stop_gradient": [not value.spec.needs_grad]}
                parted.append(Listed("pd_op.assign", [value], [copy], stops))
        parted.append(line)
    lines[:] = parted


def keep_operands(lines: list[Listed]) -> None:
    """A plain kernel is made to overwrite a oneDNN kernel's result, though others still read it.

    That pass leaves an op alone if it says that it is in place already.
    """
    every = list(walk(lines))
    uses = Counter(value for line in every for value in line.operands if value is not None)
    shared = {value for value, count in uses.items() if count > 1}
    for line in every:
        exposed = {(x.spec.dtype, x.spec.rank) for x in shared.intersection(line.operands)}
        if not exposed or not line.name.startswith("pd_op.") or line.regions:
            continue
        if line.name in _SHARING:
            shared.update(line.results)
        elif (line.results[0].spec.dtype, line.results[0].spec.rank) in exposed:
            line.attributes["is_inplace"] = True

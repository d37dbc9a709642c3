"""Gives matmuls and convolutions to NVIDIA's libraries. One kernel then adds bias and epilogue."""

from collections.abc import Sequence

from oarlock.backends.api import Backend, Launch
from oarlock.backends.cuda.convolution import Convolution, Planner, by_cublas, by_cudnn
from oarlock.backends.cuda.cublas import DATA_TYPES
from oarlock.backends.cuda.products import LARGEST, Multiplier, flipped, multiply
from oarlock.backends.cuda.staging import Held, Staging
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.loops import Axes, Expr, Operand
from oarlock.ops.epilogues import Finished
from oarlock.ops.products import Matmul


def library_launch(
    device: Backend,
    multiplier: Multiplier,
    planner: Planner,
    op: Op,
    specs: Sequence[Spec],
    result: Spec,
) -> Launch | None:
    if isinstance(op, Finished) and not op.fills_result(specs, result):
        return None
    product, count = (op.product, len(specs) - op.extras) if isinstance(op, Finished) else (op, 3)
    if not isinstance(product, Matmul | Convolution) or result.dtype not in DATA_TYPES:
        return None
    if any(spec.size > LARGEST for spec in (*specs, result)) or not device.supports(specs):
        return None
    staging, operands = Staging(device), [Held(*pair) for pair in enumerate(specs)]
    factors, biases, goal = operands[:2], operands[2:count], Held(len(specs), result)
    if isinstance(product, Matmul):
        total: Held | None = goal if result.is_dense else staging.temporary(result.dense())
        x, y = map(flipped, factors, (product.transpose_x, product.transpose_y))
        multiply(staging, multiplier, x, y, total or goal)
    else:
        total = by_cudnn(staging, planner, product, factors, result)
        total = total or by_cublas(staging, multiplier, product, factors, result)
    if total is None:
        return None

    def finished(at: Axes, raw: Operand, *others: Operand) -> Expr:
        value = raw[at]
        if biases:
            bias = others[0][at if isinstance(product, Matmul) else at[1:2]]
            value = (value.widened() + bias.widened()).cast(raw.dtype)
        return op.finish(at, value, others[len(biases) :]) if isinstance(op, Finished) else value

    if total is not goal or biases or (isinstance(op, Finished) and op.epilogue is not None):
        staging.fill(goal, finished, [total, *operands[2:]])
    return staging.stages

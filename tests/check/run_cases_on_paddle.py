"""Call real Paddle on each line of the named files, and print those that it cannot run."""

import functools
import operator
import sys

import paddle

from oarlock.check.cases import leaves, map_leaves, read_cases
from oarlock.check.inputs import TensorInput, build


def as_tensor(leaf):
    return paddle.to_tensor(leaf.array) if isinstance(leaf, TensorInput) else leaf


def is_finite(leaf):
    is_float = isinstance(leaf, paddle.Tensor) and leaf.dtype in (paddle.float32, paddle.float64)
    return not is_float or bool(paddle.isfinite(leaf).all())


def complaint(case):
    inputs = build(case)
    if inputs.unmet:
        return f"no valid values for {inputs.unmet}"
    function = operator.attrgetter(case.api.removeprefix("paddle."))(paddle)
    convert = functools.partial(map_leaves, change=as_tensor)
    try:
        result = function(
            *convert(inputs.args), **{k: convert(v) for k, v in inputs.kwargs.items()}
        )
    except Exception as error:
        return repr(error)
    return None if "empty" in case.api or all(map(is_finite, leaves(result))) else "not finite"


count = 0
for path in sys.argv[1:]:
    for line in read_cases(path):
        count += 1
        if problem := complaint(line.case):
            print(line.text, problem)
print(count, "lines")

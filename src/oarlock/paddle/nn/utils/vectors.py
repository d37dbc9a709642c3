"""All of a model's parameters as one vector, and back."""

import itertools
import math
from collections.abc import Iterable

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["parameters_to_vector", "vector_to_parameters"]


@public("paddle.nn.utils")
def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """A copy of all the values, end to end. It is a new leaf that needs a gradient."""
    listed = args.tensors(list(parameters), "parameters", IndexError)
    with using(mode().recording(False)):
        vector = ops.concat([ops.reshape(each, (each.spec.size,)) for each in listed], 0)
    set_needs_grad(vector, True)
    return vector


@public("paddle.nn.utils")
def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Copy the leading values of `vec` into the parameters, in order."""
    length = args.sizes_of(checks.ranked(vec, "vec", 1, error=AssertionError))[0]
    listed = [args.tensor(each, "parameters") for each in parameters]
    sizes = [math.prod(args.sizes_of(each)) for each in listed]
    if sum(sizes) > length:
        raise ValueError(blame(f"`vec` must have {sum(sizes)} values or more, but got {length}"))
    with using(mode().recording(False)):
        for each, size, end in zip(listed, sizes, itertools.accumulate(sizes), strict=True):
            ops.write(each, ops.reshape(ops.narrow(vec, 0, end - size, size), each.spec.shape))

"""Paddle's tensor functions and methods: one file for each family."""

import inspect

from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import make_callable
from oarlock.paddle.tensor.arithmetic import *
from oarlock.paddle.tensor.attributes import *
from oarlock.paddle.tensor.bounds import *
from oarlock.paddle.tensor.calculus import *
from oarlock.paddle.tensor.combinatorics import *
from oarlock.paddle.tensor.comparisons import *
from oarlock.paddle.tensor.complexes import *
from oarlock.paddle.tensor.constructors import *
from oarlock.paddle.tensor.constructors import as_tensor
from oarlock.paddle.tensor.conversion import *
from oarlock.paddle.tensor.copies import *
from oarlock.paddle.tensor.creation import *
from oarlock.paddle.tensor.diagonals import *
from oarlock.paddle.tensor.dtypes import *
from oarlock.paddle.tensor.exchange import *
from oarlock.paddle.tensor.flips import *
from oarlock.paddle.tensor.floats import *
from oarlock.paddle.tensor.frames import *
from oarlock.paddle.tensor.gaps import *
from oarlock.paddle.tensor.gathers import *
from oarlock.paddle.tensor.generators import *
from oarlock.paddle.tensor.indexing import *
from oarlock.paddle.tensor.joins import *
from oarlock.paddle.tensor.kinds import *
from oarlock.paddle.tensor.linalg import *
from oarlock.paddle.tensor.logic import *
from oarlock.paddle.tensor.maths import *
from oarlock.paddle.tensor.operators import *
from oarlock.paddle.tensor.printing import *
from oarlock.paddle.tensor.puts import *
from oarlock.paddle.tensor.random import *
from oarlock.paddle.tensor.random_fills import *
from oarlock.paddle.tensor.ranges import *
from oarlock.paddle.tensor.reductions import *
from oarlock.paddle.tensor.repeats import *
from oarlock.paddle.tensor.sampling import *
from oarlock.paddle.tensor.scans import *
from oarlock.paddle.tensor.scatters import *
from oarlock.paddle.tensor.searches import *
from oarlock.paddle.tensor.shapes import *
from oarlock.paddle.tensor.slices import *
from oarlock.paddle.tensor.sorting import *
from oarlock.paddle.tensor.special import *
from oarlock.paddle.tensor.splits import *
from oarlock.paddle.tensor.statistics import *
from oarlock.paddle.tensor.storage import *
from oarlock.paddle.tensor.strides import *
from oarlock.paddle.tensor.tapers import *
from oarlock.paddle.tensor.torch_style import *
from oarlock.paddle.tensor.trigonometry import *
from oarlock.paddle.tensor.uniques import *

__getattr__ = module_getattr(__name__)
make_callable(__name__, as_tensor)
del make_callable, module_getattr

# Without this, `paddle` would get the family files too, under names that Paddle uses otherwise.
globals()["__all__"] = [
    name for name, value in globals().items() if name[0] != "_" and not inspect.ismodule(value)
]

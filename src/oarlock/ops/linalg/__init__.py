"""Dense linear algebra: host ops on the LAPACK of NumPy and SciPy.

The gradient rules are the textbook ones, in adjoints. A rule must give the plain derivative
instead, which is the same formula on the conjugates of the saved values.
"""

from oarlock.ops.linalg.determinants import *
from oarlock.ops.linalg.eigen import *
from oarlock.ops.linalg.exponential import *
from oarlock.ops.linalg.factorizations import *
from oarlock.ops.linalg.pseudoinverses import *
from oarlock.ops.linalg.singular import *
from oarlock.ops.linalg.solvers import *

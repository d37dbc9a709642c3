"""What each op means: one file for each family. Internal.

The functions here take normalised arguments (axes that are not negative, tuples, DTypes).
Paddle's spelling of them is the facade's business.
"""

from oarlock.ops.activations import *
from oarlock.ops.arithmetic import *
from oarlock.ops.attention import *
from oarlock.ops.batch_norms import *
from oarlock.ops.blends import *
from oarlock.ops.bounds import *
from oarlock.ops.cells import *
from oarlock.ops.checks import *
from oarlock.ops.comparisons import *
from oarlock.ops.complexes import *
from oarlock.ops.convolution import *
from oarlock.ops.copies import *
from oarlock.ops.draws import *
from oarlock.ops.epilogues import *
from oarlock.ops.floats import *
from oarlock.ops.fourier import *
from oarlock.ops.gathers import *
from oarlock.ops.histograms import *
from oarlock.ops.integers import *
from oarlock.ops.joins import *
from oarlock.ops.lattices import *
from oarlock.ops.likelihoods import *
from oarlock.ops.linalg import *
from oarlock.ops.masking import *
from oarlock.ops.maths import *
from oarlock.ops.norms import *
from oarlock.ops.optimizers import *
from oarlock.ops.p_norms import *
from oarlock.ops.padding import *
from oarlock.ops.pointwise import *
from oarlock.ops.pooling import *
from oarlock.ops.products import *
from oarlock.ops.recurrences import *
from oarlock.ops.reductions import *
from oarlock.ops.scans import *
from oarlock.ops.searches import *
from oarlock.ops.segments import *
from oarlock.ops.softmaxes import *
from oarlock.ops.spans import *
from oarlock.ops.special import *
from oarlock.ops.statistics import *
from oarlock.ops.strided import *
from oarlock.ops.sweeps import *
from oarlock.ops.trigonometry import *
from oarlock.ops.views import *
from oarlock.ops.windows import *
from oarlock.ops.writes import *

"""Rows of `formats.spelling` for public calls, and for what a graph calls on the host.

The row of a public function takes its arguments by name, and stands for all that it computes.
"""

from oarlock.formats.spelling.calls import ROWS
from oarlock.paddle._spelling import detection, draws, late_sizes, layers, tensors

__all__ = ["ROWS", "detection", "draws", "late_sizes", "layers", "tensors"]

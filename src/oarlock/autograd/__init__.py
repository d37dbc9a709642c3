"""The tape: recording eager calls, and walking them backwards. Internal."""

import oarlock.autograd.leaves  # noqa: F401  (gives Tensor its `grad`)

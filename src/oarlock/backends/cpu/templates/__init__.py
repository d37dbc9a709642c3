"""Hand-scheduled kernels, for the ops whose plain loop cannot reach the hardware's speed."""

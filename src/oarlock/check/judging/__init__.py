"""Compare a subject with a reference on one call, and say who is wrong."""

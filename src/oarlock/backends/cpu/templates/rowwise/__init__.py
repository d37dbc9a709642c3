"""Ops that pass over each row while it is in the cache."""

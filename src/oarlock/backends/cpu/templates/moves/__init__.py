"""Ops that mostly move values."""

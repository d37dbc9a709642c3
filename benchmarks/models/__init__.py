"""Whole models beside Paddle and torch. Run `python -m benchmarks.models`."""

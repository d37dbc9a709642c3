"""Time Oarlock against Paddle and torch. Run `python -m benchmarks` in the repository root."""

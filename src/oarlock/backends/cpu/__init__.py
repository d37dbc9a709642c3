"""The CPU: generated kernels on a pool of threads, over NumPy arrays."""

"""NVIDIA GPUs. Nothing here is imported, but for `precision`, until a program asks about one."""

"""Turns a graph into few kernels and a planned run of them. Internal."""

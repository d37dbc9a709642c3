"""Devices. Each supplies memory and kernels; everything else is settled above it."""

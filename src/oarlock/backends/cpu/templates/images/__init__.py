"""Pooling and batch normalisation, and the blocks of channels that convolution uses too."""

"""Winograd's convolution, for 3x3 filters with strides of 1, and both of its gradients."""

"""Convolution and its gradients. `choice.py` picks among the others."""

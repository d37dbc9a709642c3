"""The acceptance checks of a device: `make gpu-check`."""

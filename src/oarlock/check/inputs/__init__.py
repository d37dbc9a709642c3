"""Valid, seeded values for the tensors of a case."""

from oarlock.check.inputs.builder import MAX_BYTES, InputError, Inputs, TensorInput, build

__all__ = ["MAX_BYTES", "InputError", "Inputs", "TensorInput", "build"]

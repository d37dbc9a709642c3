"""Converting models and optimizers for level "O2"."""

import functools
import weakref
from typing import Any

from oarlock import ops
from oarlock.core.dtype import BY_LABEL, DType, float16, float32
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle._public import public
from oarlock.paddle.amp.amp_lists import LOW_PRECISIONS
from oarlock.paddle.amp.auto_cast import low_precision
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.layer.layers import Layer, convert_layers
from oarlock.paddle.optimizer.optimizer import Optimizer

__all__ = ["amp_decorate", "decorate"]

_WIDE = ("BatchNorm", "SyncBatchNorm")
_WIDE_IN_FLOAT16 = (*_WIDE, "LayerNorm", "InstanceNorm")


@public("paddle.amp", synonyms=("amp_decorate",))
def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: str | DType = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """At level "O2", convert models to `dtype` in place. It returns what it was given.

    Batch norms stay in float32, as do `excluded_layers` (layers or classes) and, for float16,
    layer and instance norms. Optimizers train float32 copies unless `master_weight` is False,
    `master_grad` collects gradients in float32, and `state_dict` gives `save_dtype`.
    """
    low = low_precision(dtype)
    if checks.one_of(level, "level", ["O1", "O2"]) == "O2":
        roots = _all_of(models, Layer, "models")
        trainers = [] if optimizers is None else _all_of(optimizers, Optimizer, "optimizers")
        if save_dtype is not None:
            checks.one_of(save_dtype, "save_dtype", [*LOW_PRECISIONS, "float32", "float64"])
        layers = [layer for root in roots for layer in root.modules()]
        kept = _excluded(layers, excluded_layers)
        chosen = [each for each in layers if id(each) not in kept and not _stays_wide(each, low)]
        convert_layers(chosen, low, only_floats=True)
        for trainer in trainers:
            trainer._multi_precision = master_weight is not False
        for root in roots:
            if save_dtype is not None:
                root.register_state_dict_hook(functools.partial(_saved_as, BY_LABEL[save_dtype]))
            for each in root.parameters() if master_grad else ():
                if each.spec.needs_grad and each.spec.dtype is low:
                    each.register_hook(functools.partial(_widen_gradient, weakref.ref(each)))
    return models if optimizers is None else (models, optimizers)


def _all_of(given: Any, kind: type, name: str) -> list[Any]:
    listed = given if isinstance(given, list) else [given]
    if not all(isinstance(each, kind) for each in listed):
        error = RuntimeError if listed is given else TypeError
        raise error(blame(f"`{name}` must be one or a list of {kind.__name__}, but got {given!r}"))
    return listed


def _excluded(layers: list[Layer], given: Any) -> set[int]:
    """The ids of the layers of the classes in `given`, and of those inside the layers in it."""
    found: list[Layer] = []
    for each in [] if given is None else given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, Layer):
            found += each.modules()
        elif isinstance(each, type) and issubclass(each, Layer):
            found += [layer for layer in layers if isinstance(layer, each)]
        else:
            wanted = "hold layers or their classes"
            raise TypeError(blame(f"`excluded_layers` must {wanted}, but got {each!r}"))
    return set(map(id, found))


def _stays_wide(layer: Layer, low: DType) -> bool:
    families = _WIDE_IN_FLOAT16 if low is float16 else _WIDE
    ours = [kind for kind in type(layer).__mro__ if kind.__module__.startswith("oarlock.")]
    is_norm = any(kind.__name__.startswith(families) for kind in ours)
    return is_norm or not getattr(layer, "_cast_to_low_precision", True)


def _saved_as(dtype: DType, state: dict[str, Tensor]) -> None:
    for key, tensor in state.items():
        if tensor.spec.dtype.is_float and tensor.spec.dtype is not dtype:
            state[key] = ops.cast(detached(tensor), dtype)
            vars(state[key])["name"] = tensor.name


def _widen_gradient(reference: "weakref.ref[Tensor]", grad: Tensor) -> None:
    """Run before `grad` is added to what has accumulated, whose dtype the sum keeps."""
    if (parameter := reference()) is not None:
        before = parameter.accumulated
        parameter.accumulated = ops.cast(
            ops.zeros_like(grad) if before is None else before, float32
        )

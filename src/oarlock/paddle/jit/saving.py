"""`jit.save`: a layer or a function as a program and its parameters, in Paddle's files."""

import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.backends.api import on_host
from oarlock.capture.exporting import traced_for_file
from oarlock.capture.growing import GrowingList
from oarlock.core.dim import UndecidedError
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.placement import current_device, on_device
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import OpenSize
from oarlock.formats.model_writing import Files, model_files, write_together
from oarlock.ir.program import free_values, needed
from oarlock.ir.saving import saved
from oarlock.paddle import _nests as nests
from oarlock.paddle._execution import dynamically
from oarlock.paddle._public import public
from oarlock.paddle.distributed.parallel import unwrapped
from oarlock.paddle.framework import checks, names
from oarlock.paddle.jit.signatures import arguments_for, called_with, declared_in, fresh_name
from oarlock.paddle.jit.static_function import StaticFunction, settings
from oarlock.paddle.jit.translated_layer import TranslatedLayer
from oarlock.paddle.nn import Layer
from oarlock.paddle.static.input_spec import InputSpec, open_spec
from oarlock.paddle.static.program import description
from oarlock.paddle.tensor.dtypes import default_dtype

__all__ = ["save"]

_CONFIGS = (
    "output_spec", "with_hook", "combine_params", "clip_extra", "skip_forward",
    "input_names_after_prune", "skip_prune_program", "separate_parameters",
)  # fmt: skip


@public("paddle.jit")
def save(layer: Any, path: str, input_spec: Sequence[Any] | None = None, **configs: Any) -> None:
    """Write a layer or a function as `path` plus .json and .pdiparams, which Paddle can run too.

    A layer's other methods under `to_static` go to `path` plus their names. Dropout and batch
    norms are saved as they act after `eval()`.
    """
    prefix, layer = os.fspath(path), unwrapped(layer)
    _check(layer, prefix, input_spec, configs)
    methods = _methods_of(layer, configs.get("skip_forward", False))
    if input_spec is not None and (others := sorted(set(methods) - {"forward"})):
        raise ValueError(blame(f"`input_spec` must be None, since {others} are saved too"))
    for option in ("combine_params", "separate_parameters"):
        if len(methods) > 1 and configs.get(option):
            raise checks.unsupported(f"`{option}` for several methods")
    files: Files = {}
    weights = layer.parameters() if isinstance(layer, Layer) else []
    with dynamically(), on_device(weights[0].spec.device if weights else current_device()):
        for name, method in methods.items():
            own = prefix if name == "forward" else f"{prefix}.{name}"
            is_loaded = isinstance(layer, TranslatedLayer)
            specs = _as_loaded(layer._input_spec(name), input_spec) if is_loaded else input_spec
            has_hooks = name == "forward" and isinstance(layer, Layer)
            files |= _files_of(method, layer if has_hooks else None, own, specs, configs)
    write_together(files)


def _as_loaded(own: list[InputSpec], given: Sequence[Any] | None) -> Sequence[Any]:
    """A loaded layer's inputs keep their names, unless they are given others."""
    if given is None or len(given) != len(own):
        return own if given is None else given
    return [
        InputSpec(x.shape, x.dtype, x.name or was.name, x.stop_gradient)
        if isinstance(x, InputSpec)
        else x
        for x, was in zip(given, own, strict=True)
    ]


def _check(layer: Any, prefix: str, input_spec: Any, configs: dict[str, Any]) -> None:
    if not settings.is_enabled:
        raise RuntimeError(blame("nothing can be saved after `enable_to_static(False)`"))
    if not isinstance(layer, Layer | StaticFunction) and not inspect.isroutine(layer):
        raise TypeError(blame(f"`layer` must be a Layer or a function, but got {layer!r}"))
    if not os.path.basename(prefix):
        raise ValueError(blame(f"`path` must end in a name for the files, but got {prefix!r}"))
    if not isinstance(input_spec, list | tuple | None):
        raise TypeError(blame(f"`input_spec` must be a list or a tuple, but got {input_spec!r}"))
    for name in configs:
        checks.one_of(name, "configs", _CONFIGS)
    if not isinstance(configs.get("output_spec"), list | None):
        raise TypeError(blame(f"`output_spec` must be a list, but got {configs['output_spec']!r}"))


def _methods_of(layer: Any, skips_forward: bool) -> dict[str, Any]:
    if not isinstance(layer, Layer):
        return {"forward": layer}
    members = {
        name: each for kind in type(layer).__mro__[::-1] for name, each in vars(kind).items()
    }
    members |= {k: each for k, each in vars(layer).items() if not k.startswith("_static_")}
    found = {
        name: getattr(layer, name)
        for name, each in members.items()
        if isinstance(each, StaticFunction)
    }
    if isinstance(layer, TranslatedLayer):
        found |= {name: getattr(layer, name) for name in layer._methods}
    return found if skips_forward else {"forward": layer.forward} | found


def _files_of(
    method: Any, layer: Layer | None, prefix: str, input_spec: Any, configs: Any
) -> Files:
    arguments = arguments_for(method, input_spec)
    declared = declared_in(arguments)
    specs = [open_spec(each.shape, each.dtype or default_dtype()) for each in declared]
    pairs = zip(specs, declared, strict=True)
    specs = [
        spec.with_grad(spec.dtype.is_inexact and not each.stop_gradient) for spec, each in pairs
    ]

    def call(function: Callable[..., Any], tensors: list[Tensor]) -> list[Tensor]:
        return _outputs(called_with(function, arguments, tensors), configs.get("output_spec"))

    try:
        block, states = traced_for_file(method if layer is None else layer, call, specs)
    except UndecidedError as error:
        error.add_note(blame("give this size in `input_spec`, since Python needs its value"))
        raise
    fed = dict(zip([each.name for each in declared], block.inputs, strict=False))
    kept = configs.get("input_names_after_prune")
    if kept is None and len(picked := declared_in(input_spec)) not in (0, len(declared)):
        kept = [each.name for each in picked]
    used = free_values(needed(block.operations, block.outputs, effects=False), block.outputs)
    if missing := [
        name for name in fed if kept is not None and name not in kept and fed[name] in used
    ]:
        raise ValueError(blame(f"the outputs depend on the inputs {missing}, which are left out"))
    described = {
        value: {"name": name, "stop_gradient": [not value.spec.needs_grad]}
        for name, value in fed.items()
    }
    taken, arrays = [str(name) for name in fed], {}
    for each in states:
        x = each.tensor()
        name = fresh_name(names.generate("generated_tensor") if x is None else x.name, taken)
        described[each.value] = ({} if x is None else description(x)) | {
            "parameter_name": name,
            "persistable": [True],
        }
        arrays[name] = on_host(each.twin())
    optional = [value for name, value in fed.items() if kept is not None and name not in kept]
    program = saved(
        block, described, [f"fetch_name_{at}" for at in range(len(block.outputs))], optional
    )
    arrays = {name: arrays[name] for name in program.parameters} | program.constants
    return model_files(prefix, program.program, arrays, configs.get("separate_parameters", False))


def _outputs(returned: Any, output_spec: list[Any] | None) -> list[Tensor]:
    """As in Paddle: each tensor once, those of a dict by its sorted keys, and nothing else."""
    if any(isinstance(each, GrowingList) for each in nests.leaves(returned)):
        raise ValueError(blame("a list of open length must be stacked before it is returned"))
    found = {id(x): x for x in nests.leaves(returned) if isinstance(x, Tensor | OpenSize)}
    tensors = [
        x if isinstance(x, Tensor) else ops.copy(ops.as_operand(x), int64) for x in found.values()
    ]
    if not tensors:
        wanted = "return tensors, which may be in lists, tuples and dicts"
        raise ValueError(blame(f"the function must {wanted}, but gave {type(returned).__name__}"))
    if output_spec is None:
        return tensors
    places: list[Any] = [
        vars(x).get("_output_position") if isinstance(x, Tensor) else x for x in output_spec
    ]
    if all(type(at) is int and -len(tensors) <= at < len(tensors) for at in places):
        return [tensors[at] for at in places]
    problem = f"`output_spec` must hold positions among {len(tensors)} outputs, or their values"
    if len(places) != len(tensors):
        raise ValueError(blame(f"{problem}, but got {output_spec}"))
    warnings.warn(blame(f"{problem}. All outputs are saved"), stacklevel=2)
    return tensors

"""A program's variables in files: parameters in `.pdparams`, and the others in `.pdopt`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor
from oarlock.ir.tracer import untraced
from oarlock.paddle._public import public
from oarlock.paddle.framework import saving
from oarlock.paddle.static.defaults import require_program
from oarlock.paddle.static.program import Program

__all__ = ["load", "load_program_state", "save", "set_program_state"]

_PACKAGE = "paddle.static"
_SUFFIXES = {"param": ".pdparams", "opt": ".pdopt"}


def _prefix(model_path: Any) -> str:
    path = os.fspath(model_path)
    if not os.path.basename(path):
        raise AssertionError(blame(f"`model_path` must end in a file's name, but got {path!r}"))
    stem, suffix = os.path.splitext(path)
    return str(stem if suffix in (*_SUFFIXES.values(), ".pdmodel", ".json") else path)


@public(_PACKAGE)
def save(program: Program, model_path: str, protocol: int = 4, **configs: Any) -> None:
    """Write the global scope's values for the program's variables, in files that Paddle loads.

    The program's forward pass goes to `model_path` plus .json.
    """
    _prefix(model_path)
    states = {mode: require_program(program, "program").state_dict(mode) for mode in _SUFFIXES}
    with untraced():
        for mode, state in states.items():
            arrays = {name: x.numpy() for name, x in state.items()}
            saving.save(arrays, f"{os.fspath(model_path)}{_SUFFIXES[mode]}", protocol, **configs)
        try:
            saving.save(program, f"{os.fspath(model_path)}.json")
        except NotImplementedError as error:  # a checkpoint does without it
            warnings.warn(f"{error}\nOnly the variables are saved.", stacklevel=2)


@public(_PACKAGE)
def load_program_state(
    model_path: str, var_list: Sequence[Tensor] | None = None
) -> dict[str, Array]:
    """The arrays that `save` wrote, by name: all of them, or those of `var_list`."""
    parameters, others = (_prefix(model_path) + suffix for suffix in _SUFFIXES.values())
    if not os.path.isfile(parameters):
        raise ValueError(
            blame(f"`model_path` must name a saved program, but {parameters} is missing")
        )
    state: dict[str, Array] = {}
    for path in [parameters, *filter(os.path.isfile, [others])]:
        with untraced():
            loaded = saving.load(path, return_numpy=True)
        if not isinstance(loaded, dict):
            raise ValueError(blame(f"{path} must hold a dict, but got {type(loaded).__name__}"))
        state |= loaded
    return state if var_list is None else _picked(state, [x.name for x in var_list], model_path)


def _picked(state: Mapping[str, Array], names: Sequence[str], path: str) -> dict[str, Array]:
    if missing := [name for name in names if name not in state]:
        raise AssertionError(blame(f"the files of {path} must hold {missing}, but do not"))
    return {name: state[name] for name in names}


@public(_PACKAGE)
def load(
    program: Program,
    model_path: str,
    executor: Any = None,
    var_list: Sequence[Tensor] | None = None,
) -> None:
    """Give the program's variables, or those of `var_list`, their saved values: all or none.

    The startup program need not have run, so no `executor` is needed.
    """
    every = require_program(program, "program").trace.variables.values()
    program.set_state_dict(
        load_program_state(model_path, [*(every if var_list is None else var_list)])
    )


@public(_PACKAGE)
def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Give the program's variables these values, by name. It warns of names that fit none."""
    if unused := require_program(program, "program").set_state_dict(state_dict):
        warnings.warn(blame(f"the program has no variables named {unused}"), stacklevel=2)

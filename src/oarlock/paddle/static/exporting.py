"""A program, cut down to what predicts some values from others, in Paddle's files."""

import os
from collections.abc import Sequence
from typing import Any

from oarlock.backends.api import on_host
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor
from oarlock.core.tracing import UntraceableError
from oarlock.formats.model_writing import model_files, records_of, write_together
from oarlock.ir import program as ir
from oarlock.ir.saving import Saved, saved
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.static import scopes
from oarlock.paddle.static.defaults import default_main_program, require_program
from oarlock.paddle.static.program import Program, description

__all__ = [
    "normalize_program", "save_inference_model", "save_to_file", "serialize_persistables",
    "serialize_program",
]  # fmt: skip

_PACKAGE = "paddle.static"
_HINTS = "clip_extra", "legacy_format", "readable"  # none changes what a PIR program means


def _listed(values: Any, name: str, error: type[Exception]) -> list[Tensor]:
    listed = list(values) if isinstance(values, list | tuple) else [values]
    if not all(isinstance(each, Tensor) for each in listed):
        raise error(
            blame(f"`{name}` must be a value of a program or a list of them, but got {values!r}")
        )
    return listed


def _cut(
    program: Program, feeds: Sequence[Tensor], fetches: Sequence[Tensor], prunes: bool
) -> tuple[Program, list[ir.Value]]:
    """A copy that predicts from `feeds`, in the program's order. Also what `fetches` are."""
    try:
        fed, outputs = (
            [program.trace.before_updates(program.trace.fetched(x)) for x in each]
            for each in (feeds, fetches)
        )
    except UntraceableError as error:
        raise ValueError(blame("the values must be those of `program`")) from error
    twin = program.clone(for_test=True)
    trace, known = twin.trace, {value: name for name, value in twin.trace.input_values.items()}
    if lost := [
        x
        for x, value in zip([*feeds, *fetches], [*fed, *outputs], strict=True)
        if not trace.top.sees(value)
    ]:
        raise ValueError(blame(f"{lost[0]} is not a value of the program's forward pass"))
    operations = [
        each.but(results=tuple([ir.Value(v.spec) if v in fed else v for v in each.results]))
        for each in trace.top.block.operations
    ]
    trace.top.block.operations = (
        ir.needed(operations, outputs, effects=False) if prunes else operations
    )
    used = ir.free_values(trace.top.block.operations, outputs)
    names = {v: name for v, name in known.items() if v in used or v in fed or not prunes}
    names |= {value: f"feed_name_{at}" for at, value in enumerate(fed) if value not in known}
    trace.inputs = {
        name: trace.inputs[name] if value in known else trace.shown_as(value)
        for value, name in names.items()
    }
    trace.input_values = {name: value for value, name in names.items()}
    return twin, outputs


def _saved(
    program: Program, outputs: Sequence[ir.Value], names: Any, trainable: bool = True
) -> Saved:
    block, trace = program.whole(), program.trace
    described = {
        value: description(trace.inputs[name]) | {"name": name}
        for name, value in trace.input_values.items()
    }
    for name, x in trace.variables.items():
        described[trace.capture_of(x).value] = description(x) | {"parameter_name": name}
    return saved(block.running(block.operations, outputs), described, names, trainable=trainable)


def _exported(
    feed_vars: Any, fetch_vars: Any, settings: dict[str, Any], *others: str
) -> tuple[Program, Saved]:
    for name in settings:
        checks.one_of(
            name, "kwargs", ("program", "skip_prune_program", "trainable", *_HINTS, *others)
        )
    given = settings.get("program")
    program = default_main_program() if given is None else require_program(given, "program")
    feeds, fetches = (
        _listed(feed_vars, "feed_vars", ValueError),
        _listed(fetch_vars, "fetch_vars", ValueError),
    )
    twin, outputs = _cut(program, feeds, fetches, not settings.get("skip_prune_program"))
    names = [f"fetch_name_{at}" for at in range(len(outputs))]
    return twin, _saved(twin, outputs, names, settings.get("trainable", True))


def _arrays(program: Program, exported: Saved) -> dict[str, Array]:
    variables, scope = program.trace.variables, scopes.global_scope()
    own = {name: on_host(scopes.memory_of(variables[name], scope)) for name in exported.parameters}
    return own | exported.constants


def forward_pass_of(program: Program) -> bytes:
    """The text of all that a program computes, less any gradients and updates."""
    trains = any(each.role != "forward" for each in program.trace.top.block.operations)
    program = program.clone(for_test=True) if trains else program
    block = program.trace.top.block
    uses = block.uses()
    ends = [
        each.results[0]
        for each in block.operations
        if each.results and uses.keys().isdisjoint(each.results) and not each.has_effect
    ]
    exported = _saved(program, ends, None)
    if exported.constants:
        raise checks.unsupported("saving a program's long constants without its parameters")
    return exported.program


@public(_PACKAGE)
def normalize_program(program: Program, feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> Program:
    """A copy of `program` that only predicts `fetch_vars` from `feed_vars`."""
    for name in kwargs:
        checks.one_of(name, "kwargs", ("skip_prune_program",))
    if not isinstance(program, Program):
        raise TypeError(blame(f"`program` must be a Program, but got {type(program).__name__}"))
    feeds, fetches = (
        _listed(feed_vars, "feed_vars", TypeError),
        _listed(fetch_vars, "fetch_vars", TypeError),
    )
    return _cut(program, feeds, fetches, not kwargs.get("skip_prune_program"))[0]


@public(_PACKAGE)
def save_inference_model(
    path_prefix: str, feed_vars: Any, fetch_vars: Any, executor: Any, **kwargs: Any
) -> None:
    """Write what predicts `fetch_vars` from `feed_vars` to `path_prefix`'s .json and .pdiparams.

    It is taken from `program`, by default the main one, and from the global scope.
    """
    prefix = os.fspath(path_prefix) if isinstance(path_prefix, str | os.PathLike) else ""
    if not os.path.basename(prefix):
        raise ValueError(
            blame(f"`path_prefix` must end in a name for the files, but got {path_prefix!r}")
        )
    program, exported = _exported(feed_vars, fetch_vars, kwargs, "separate_parameters")
    apart = kwargs.get("separate_parameters", False)
    write_together(model_files(prefix, exported.program, _arrays(program, exported), apart))


@public(_PACKAGE)
def serialize_program(feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> bytes:
    """What `save_inference_model` writes to the .json file."""
    return _exported(feed_vars, fetch_vars, kwargs)[1].program


@public(_PACKAGE)
def serialize_persistables(feed_vars: Any, fetch_vars: Any, executor: Any, **kwargs: Any) -> bytes:
    """What `save_inference_model` writes to the .pdiparams file."""
    return records_of(_arrays(*_exported(feed_vars, fetch_vars, kwargs)))


@public(_PACKAGE)
def save_to_file(path: str, content: bytes) -> None:
    """Write bytes to a file, which is replaced only once they are all written."""
    if not isinstance(content, bytes):
        raise ValueError(blame(f"`content` must be bytes, but got {type(content).__name__}"))
    write_together({os.fspath(path): lambda file: file.write(content)})

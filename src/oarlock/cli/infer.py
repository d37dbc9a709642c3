"""`oarlock infer`: run an exported model on arrays in files."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from oarlock import system
from oarlock.cli import options

if TYPE_CHECKING:
    from oarlock.core.tensor import Tensor

_LONGEST_STEM = 100
_DEVICE_NAME = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)  # on Windows


def add_parser(new_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = new_parser(
        "infer",
        help="run an exported model on arrays in .npy files",
        description="Run an exported model once, and write each output as DIR/NAME.npy.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    options.add_model_argument(add)
    add(
        "--input",
        action="append",
        default=[],
        type=_named_file,
        metavar="NAME=FILE",
        help="a .npy file for each of the model's inputs, which `oarlock show` lists",
    )
    add("--output", required=True, metavar="DIR", help="the folder for the outputs")
    parser.set_defaults(execute=partial(options.exit_status, parser, _infer))


def _named_file(text: str) -> tuple[str, str]:
    name, _, file = text.partition("=")
    if not name or not file:
        raise argparse.ArgumentTypeError(f"must be NAME=FILE, but got {text!r}")
    return name, file


@options.refusing_models()
def _infer(arguments: argparse.Namespace) -> bool:
    import numpy as np

    from oarlock import paddle
    from oarlock.check.reports.outputs import prepare_folder, writing
    from oarlock.formats.model_files import locate
    from oarlock.paddle._translation.running import Runner

    runner = Runner.of(locate(arguments.model))
    files = _in_order(arguments.input, [port.name for port in runner.model.inputs])
    inputs, names = list(map(_read, files)), [port.name for port in runner.model.outputs]
    paths = [os.path.join(arguments.output, name) for name in _file_names(names)]
    for path in paths:
        _require_replaceable(path, files)
    prepare_folder(arguments.output)
    with paddle.no_grad():
        outputs = runner(inputs)
    for path, output in zip(paths, outputs, strict=True):
        with writing(path), system.atomic_file(path) as file:
            np.save(file, output.numpy(), allow_pickle=False)
    for name, path, output in zip(names, paths, outputs, strict=True):
        options.say(f"{name}: {output.spec.dtype.label}{list(output.shape)} in {path}")
    sys.stdout.flush()
    return False


def _in_order(given: Sequence[tuple[str, str]], wanted: Sequence[str]) -> list[str]:
    names, files = [name for name, _ in given], dict(given)
    if sorted(names) != sorted(wanted):
        raise ValueError(f"--input must name each of {list(wanted)} once, but names {names}")
    return [files[name] for name in wanted]


def _read(path: str) -> "Tensor":
    import tokenize

    import numpy as np

    from oarlock import paddle

    if not os.path.isfile(path):
        cause = "it is no regular file" if os.path.exists(path) else "it does not exist"
        raise ValueError(f"cannot read {path}: {cause}")
    try:
        # Mapping refuses pickles, and a shape that the file is too short for.
        mapped = np.lib.format.open_memmap(path, "r")
        if mapped.dtype.kind not in "biufc":
            raise ValueError(f"it holds {mapped.dtype}")
        return paddle.to_tensor(np.array(mapped, mapped.dtype.newbyteorder("="), order="C"))
    except (
        OSError,
        ValueError,
        TypeError,
        OverflowError,
        SyntaxError,
        tokenize.TokenError,
    ) as error:
        raise ValueError(f"cannot read {path} as a .npy file of numbers: {error}") from None


def _file_names(names: Sequence[str]) -> list[str]:
    """A model chooses its outputs' names, so only their harmless characters are kept."""
    taken: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w.-]|^[.-]|^$", "_", name[:_LONGEST_STEM], flags=re.ASCII)
        stem = f"_{stem}" if _DEVICE_NAME.match(stem) else stem
        while stem.lower() in taken:
            stem += f"_{len(taken)}"
        taken[stem.lower()] = f"{stem}.npy"
    return list(taken.values())


def _require_replaceable(path: str, inputs: Sequence[str]) -> None:
    from oarlock.check.reports.outputs import is_same_file

    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise ValueError(f"cannot write {path}: it is not a regular file")
    if any(is_same_file(path, each) for each in inputs):
        raise ValueError(f"an output would overwrite the input {path}: use another --output")

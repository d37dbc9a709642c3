"""`oarlock show`: list what an exported model holds, and draw its graph."""

import argparse
import sys
from collections.abc import Callable
from functools import partial

from oarlock import system
from oarlock.cli import options

_DEFAULT_PAGE = "oarlock-graph.html"
_WIDEST_COLUMN = 48


def add_parser(new_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = new_parser(
        "show",
        help="list what an exported model holds, and draw its graph",
        description="List an exported model's inputs, outputs, parameters and ops, name the ops "
        "that Oarlock lacks, and draw the graph. The model is not run.",
        allow_abbrev=False,
    )
    options.add_model_argument(parser.add_argument)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--page", metavar="FILE", default=_DEFAULT_PAGE, help="for the drawing (%(default)s)")
    add("--no-page", dest="page", action="store_const", const=None, help="only list")
    parser.set_defaults(execute=partial(options.exit_status, parser, _show))


@options.refusing_models()
def _show(arguments: argparse.Namespace) -> bool:
    from oarlock.check.reports.outputs import is_same_file, prepare_file, writing
    from oarlock.check.settings import UsageError
    from oarlock.formats.model_files import locate, read_model
    from oarlock.paddle._translation.scope import unsupported_ops
    from oarlock.viewer.models import listings, page_of

    files, page = locate(arguments.model), arguments.page
    model = read_model(files)
    if page is not None:
        if any(is_same_file(page, str(file)) for file in files):
            raise UsageError(f"--page would overwrite the model's file {page}")
        prepare_file(page)
    listed = listings(model, unsupported_ops(model))
    if page is not None:
        with writing(page), system.atomic_file(page) as file:
            file.write(page_of(str(files.program), model, listed).encode("utf-8", "replace"))
    options.say(f"Model: {files.program}")
    for title, rows in listed:
        options.say(title)
        width = min(max((len(name) for name, _ in rows), default=0), _WIDEST_COLUMN)
        for name, description in rows:
            options.say(f"  {name:{width}}  {description}")
    if page is not None:
        options.say(f"The drawing is in {page}")
    sys.stdout.flush()
    return False

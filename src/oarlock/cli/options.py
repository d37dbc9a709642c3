"""What the commands share: options, their types, and the exit status."""

import argparse
import contextlib
import math
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator

_INTERRUPTED = 130


def add_case_options(add: Callable[..., object]) -> None:
    add("files", nargs="*", metavar="FILE", help="files of case lines (default: those that ship)")
    add("--case", action="append", default=[], metavar="LINE", help="a case line; may be repeated")
    add("--api", type=_pattern, metavar="REGEX", help="only the APIs in whose name this is found")


def add_model_argument(add: Callable[..., object]) -> None:
    add("model", metavar="MODEL", help="its folder, the prefix of its files, or one of those")


def add_limit_options(add: Callable[..., object]) -> None:
    add("--timeout", type=_seconds, default=60.0, metavar="SECONDS", help="per call (default: 60)")
    add("--memory", type=at_least(64), default=4096, metavar="MIB", help="per worker (4096)")


@contextlib.contextmanager
def refusing_models() -> Iterator[None]:
    """A model that cannot be read or run is bad usage. Its names must not drive the terminal."""
    from oarlock.check.console import printable
    from oarlock.check.settings import UsageError

    try:
        yield
    except (UsageError, ValueError, MemoryError) as error:
        raise UsageError(printable(str(error))) from None


def say(line: str) -> None:
    """Print a line with names from a file, which the terminal may be unable to spell."""
    from oarlock.check.console import printable

    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def case_files(arguments: argparse.Namespace) -> list[str]:
    if arguments.files or arguments.case:
        return list(arguments.files)
    from oarlock.check.default_cases import default_files

    return [str(file) for file in default_files()]


def exit_status(
    parser: argparse.ArgumentParser,
    has_findings: Callable[[argparse.Namespace], bool],
    arguments: argparse.Namespace,
) -> int:
    """Carry out a command: 0 for a clean run, 1 for findings and 2 for bad usage."""
    from oarlock.check.settings import UsageError

    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return 1 if has_findings(arguments) else 0
    except UsageError as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    except KeyboardInterrupt:
        hint = "; add --resume to go on" if vars(arguments).get("jsonl") else ""
        print(f"\n{parser.prog}: interrupted{hint}", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def at_least(lowest: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be at least {lowest}, but got {text}")
        return int(text)

    return integer


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return min(float(text), 1e9)
    raise argparse.ArgumentTypeError(f"must be a positive number of seconds, but got {text}")

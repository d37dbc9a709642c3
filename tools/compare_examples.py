"""Run the docstring examples of the installed Paddle on it and on Oarlock, and compare.

An example agrees if the tensors that it leaves or prints have the same shapes and dtypes, and the
same values where no random draw decides them. A program's values count by their shapes and
dtypes, and the arrays fetched from it in full. Examples that Paddle cannot run here do not count.
"""

import argparse
import hashlib
import pickle
import re
import sys
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import docstring_examples
from observations import Raised, Seen, differences
from paddle_process import PaddleProcess
from platformdirs import user_cache_path

from oarlock.system import atomic_file

MODULES = ("", ".linalg", ".fft", ".signal", ".autograd", ".compat", ".Tensor")
_TOLERANCE = 1e-4
_SEEDS = range(1, 7)
_LATER = re.compile(
    r"has `(paddle\.(?:distributed|sparse|incubate|DataParallel|Tensor\.to_sparse_c..))\b"
)


def expectation(real: PaddleProcess, source: str) -> Any:
    """What Paddle leaves, with the shapes and values that differ between seeds blanked."""
    wanted = real.call(docstring_examples.run, source, 0)
    for seed in () if isinstance(wanted, Raised) else _SEEDS:
        other = real.call(docstring_examples.run, source, seed)
        if isinstance(other, Raised):
            return other
        if seed == _SEEDS[0] and not any(differences(other, wanted)):
            break
        wanted = _in_common(wanted, other)
        if not _has_values(wanted):
            break  # more seeds only matter for tensors with few possible values
    return wanted


def _in_common(one: Any, other: Any) -> Any:
    if isinstance(one, dict):
        return {name: _in_common(one[name], other[name]) for name in one.keys() & other.keys()}
    if isinstance(one, list):
        return list(map(_in_common, one, other))
    if not isinstance(one, Seen) or not any(differences(other, one)):
        return one
    return one._replace(values=None, shape=one.shape if one.shape == other.shape else None)


def _has_values(seen: Any) -> bool:
    if isinstance(seen, dict | list):
        return any(map(_has_values, seen.values() if isinstance(seen, dict) else seen))
    return isinstance(seen, Seen) and seen.values is not None


class Reference:
    """Real Paddle's examples and what they give, each computed once and then kept on disk."""

    def __init__(self, refresh: bool) -> None:
        self._folder = user_cache_path("oarlock") / f"examples-{version('paddlepaddle')}"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._refresh = refresh
        self.real = PaddleProcess()

    def sources(self, module: str) -> dict[str, str]:
        return self._kept(module, lambda: self.real.call(docstring_examples.read, module))

    def result(self, source: str) -> Any:
        digest = hashlib.sha256(source.encode()).hexdigest()
        digest += "-static" * docstring_examples.builds_programs(source)
        return self._kept(digest, lambda: expectation(self.real, source))

    def _kept(self, key: str, compute: Callable[[], Any]) -> Any:
        path = self._folder / f"{key}.pickle"
        if self._refresh or not path.exists():
            value = compute()
            with atomic_file(path) as file:
                pickle.dump(value, file)
        return pickle.loads(path.read_bytes())


def waits(message: str, modules: list[str]) -> bool:
    """Whether an error is about a gap in a part of Paddle other than those being compared."""
    gap = _LATER.search(message)
    return gap is not None and not any(f"{each}.".startswith(f"{gap[1]}.") for each in modules)


def verdict(got: Any, wanted: dict[str, Any], modules: list[str]) -> tuple[str, list[str]]:
    if isinstance(got, Raised):
        is_missing = "does not implement it yet" in got.message
        kind = "waits" if waits(got.message, modules) else "missing" if is_missing else "raises"
        return kind, [repr(got)]
    found = list(differences({name: got.get(name) for name in wanted}, wanted, _TOLERANCE))
    return "differs" if found else "agrees", found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--module", action="append", help="such as paddle.nn; may be repeated")
    parser.add_argument("--only", default="", metavar="REGEX", help="names, such as 'paddle.add#'")
    parser.add_argument("--show", action="store_true", help="print each failing example")
    parser.add_argument("--refresh", action="store_true", help="run real Paddle again")
    options = parser.parse_args()
    modules = options.module or [f"paddle{suffix}" for suffix in MODULES]
    reference, names = Reference(options.refresh), dict[str, str]()
    for module in modules:
        for name, source in reference.sources(module).items():
            if re.search(options.only, name):
                names.setdefault(source, name)  # methods repeat their functions' examples
    oarlock, counts = PaddleProcess(real=False), Counter[str]()
    oarlock.call(docstring_examples.warm_up, modules)
    for source, name in names.items():
        if isinstance(wanted := reference.result(source), Raised):
            continue
        kind, details = verdict(oarlock.call(docstring_examples.run, source, 0), wanted, modules)
        counts[kind] += 1
        if kind != "agrees":
            line = f"{name} {kind}: {'; '.join(details[:3])}"
            print(line, *[source] * options.show, sep="\n", flush=True)
    oarlock.close()
    reference.real.close()
    counted = counts.total() - counts["waits"]
    share = counts["agrees"] / max(counted, 1)
    listed = ", ".join(f"{kind} {count}" for kind, count in counts.most_common())
    print(f"{counts['agrees']} of {counted} examples agree ({share:.1%}): {listed}")
    return 0 if counted and counts["agrees"] == counted else 1


if __name__ == "__main__":
    sys.exit(main())

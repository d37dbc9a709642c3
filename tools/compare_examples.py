"""Run the docstring examples of the installed Paddle on it and on Oarlock, and compare.

An example agrees if the tensors that it leaves or prints have the same shapes and dtypes, and the
same values where no random draw decides them. Examples that Paddle cannot run here do not count.
"""

import argparse
import pickle
import re
import sys
from collections import Counter
from importlib.metadata import version
from typing import Any

import docstring_examples
import platformdirs
from observations import Raised, Seen, differences
from paddle_process import PaddleProcess

from oarlock.system import atomic_file

MODULES = ("", ".linalg", ".fft", ".signal", ".autograd", ".compat", ".Tensor")
_TOLERANCE = 1e-4
_SEEDS = range(1, 7)
_LATER = re.compile(
    r"has `paddle\.(enable_static|static|jit|pir|amp|autocast|distributed|"
    r"sparse|incubate|vision|Model|DataParallel|summary|flops|Tensor\.to_sparse_c..)\b"
)


def expectation(real: PaddleProcess, source: str) -> Any:
    """What Paddle leaves, with the shapes and values that differ between seeds blanked."""
    wanted = real.call(docstring_examples.run, source, 0)
    for seed in _SEEDS:
        other = real.call(docstring_examples.run, source, seed)
        if isinstance(other, Raised):
            return other
        if seed == _SEEDS[0] and not any(differences(other, wanted)):
            break  # more seeds only matter for tensors with few possible values
        wanted = _in_common(wanted, other)
    return wanted


def _in_common(one: Any, other: Any) -> Any:
    if isinstance(one, dict):
        return {name: _in_common(one[name], other[name]) for name in one.keys() & other.keys()}
    if isinstance(one, list):
        return list(map(_in_common, one, other))
    if not isinstance(one, Seen) or not any(differences(other, one)):
        return one
    return one._replace(values=None, shape=one.shape if one.shape == other.shape else None)


def expectations(module: str, refresh: bool) -> dict[str, tuple[str, Any]]:
    """The source and Paddle's result for each example of `module` that Paddle can run."""
    folder = platformdirs.user_cache_path("oarlock") / f"examples-{version('paddlepaddle')}"
    path = folder / f"{module}.pickle"
    if refresh or not path.exists():
        print(f"Running the examples of {module} on real Paddle, once...", file=sys.stderr)
        real = PaddleProcess()
        sources = real.call(docstring_examples.read, module)
        results = {source: expectation(real, source) for source in set(sources.values())}
        real.close()
        runnable = [name for name in sources if not isinstance(results[sources[name]], Raised)]
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_file(path) as file:
            pickle.dump({name: (sources[name], results[sources[name]]) for name in runnable}, file)
    return pickle.loads(path.read_bytes())


def verdict(got: Any, wanted: dict[str, Any]) -> tuple[str, list[str]]:
    if isinstance(got, Raised):
        is_missing = "does not implement it yet" in got.message
        kind = "waits" if _LATER.search(got.message) else "missing" if is_missing else "raises"
        return kind, [repr(got)]
    found = list(differences({name: got.get(name) for name in wanted}, wanted, _TOLERANCE))
    return "differs" if found else "agrees", found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--module", action="append", help="such as paddle.fft; may be repeated")
    parser.add_argument("--only", default="", metavar="REGEX", help="names, such as 'paddle.add#'")
    parser.add_argument("--show", action="store_true", help="print each failing example")
    parser.add_argument("--refresh", action="store_true", help="run real Paddle again")
    options = parser.parse_args()
    examples: dict[str, tuple[str, Any]] = {}
    for module in options.module or [f"paddle{suffix}" for suffix in MODULES]:
        for name, (source, wanted) in expectations(module, options.refresh).items():
            if re.search(options.only, name):
                examples.setdefault(source, (name, wanted))  # methods repeat their functions'
    oarlock, counts = PaddleProcess(real=False), Counter[str]()
    oarlock.call(docstring_examples.warm_up)
    for source, (name, wanted) in examples.items():
        kind, details = verdict(oarlock.call(docstring_examples.run, source, 0), wanted)
        counts[kind] += 1
        if kind != "agrees":
            print(f"{name} {kind}: {'; '.join(details[:3])}", *[source] * options.show, sep="\n")
    oarlock.close()
    counted = counts.total() - counts["waits"]
    share = counts["agrees"] / max(counted, 1)
    listed = ", ".join(f"{kind} {count}" for kind, count in counts.most_common())
    print(f"{counts['agrees']} of {counted} examples agree ({share:.1%}): {listed}")
    return 0 if counted and counts["agrees"] == counted else 1


if __name__ == "__main__":
    sys.exit(main())

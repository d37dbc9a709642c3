"""The case lines that `oarlock check` runs when it is given none, one file for each family."""

from pathlib import Path


def default_files() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.txt"))

import re
from pathlib import Path

from processes import output_on_paddle

from oarlock.check.cases import bind, known_apis, read_cases
from oarlock.check.default_cases import default_files

HERE = Path(__file__).parent
LINES = [line for path in default_files() for line in read_cases(path)]
# Functions that manage state or files, or whose arguments no case line can hold.
NOT_CASES = re.compile(
    r"(get|set|enable|disable|is_compiled|from|use|clear|create)_\w+|is_\w+_enabled|\w*(save|seed)"
    r"|load|autocast|batch|flops|summary|grad|[fi]info|to_dlpack|fp8_\w+|\w+_"
)


def test_default_lines_are_canonical_and_fit_their_signatures():
    assert [line.text for line in LINES if line.text != line.case.line] == []
    assert len({line.case for line in LINES}) == len(LINES)
    for line in LINES:
        bind(line.case)


def test_default_lines_cover_every_function_on_tensors():
    covered = {line.case.api.rpartition(".")[2] for line in LINES}
    in_scope = re.compile(r"paddle\.(?:linalg\.|fft\.|signal\.)?(\w+)")
    names = {match[1] for api in known_apis() if (match := in_scope.fullmatch(api))}

    assert {name for name in names - covered if not NOT_CASES.fullmatch(name)} == set()


def test_real_paddle_runs_the_lines_on_built_inputs_to_finite_results():
    files = [*default_files(), HERE / "constrained_cases.txt"]

    report = output_on_paddle(HERE / "run_cases_on_paddle.py", *files)

    assert report == f"{sum(1 for path in files for _ in read_cases(path))} lines"

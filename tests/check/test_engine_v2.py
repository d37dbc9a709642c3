import argparse
import contextlib
import json
from pathlib import Path

import pytest
from check_runs import check, leave_workers_unmeasured, line, use_planted_paddle
from processes import write

from oarlock.check.outcome import Job, Outcome, Verdict
from oarlock.check.reports.result_lists import ResultLists, class_of
from oarlock.cli import check as command
from oarlock.cli import engine_v2


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lists_in(folder):
    return {path.name: path.read_text().splitlines() for path in Path(folder).glob("*.txt")}


def test_an_accuracy_run_on_paddle_files_each_line_under_its_class(tmp_path, monkeypatch):
    leave_workers_unmeasured(monkeypatch)
    classes = {
        "pass": line("abs", [2]),
        "accuracy_error": line("Tensor.unfold", [5], 0, 3, 1),
        "crash": line("linalg.qr", [3, 2]),
        "paddle_error": line("dist", [2], 'Tensor([2],"float64")'),
        "skip": line("matmul", [2, 3], [2, 3]),
        "config_parse": "paddle.assign(., )",
    }
    lines = list(classes.values())
    write(tmp_path / "a1.txt", "\ufeff" + "\r\n".join(lines[:2]))
    write(tmp_path / "a2.txt", "\n".join(lines[1:4]))
    write(tmp_path / "b.txt", "\n".join(lines[4:]))

    status = check(
        *("--accuracy=True", "--paddle_only=False", "--api_config_file_pattern=a*.txt,b*"),
        *("--test_cpu=True", "--num_gpus=-1", "--num_workers_per_gpu=1", "--log_dir=log"),
        "--shrink=0",
    )

    expected = {f"api_config_{name}.txt": [text] for name, text in classes.items()}
    assert status == 1
    assert lists_in("log") == expected | {"checkpoint.txt": lines}
    assert "a2.txt:2: crash: SIGSEGV" in Path("log/log_inorder.log").read_text()
    assert len(list(Path("log/oarlock-reproducers").iterdir())) == 3


def test_a_second_run_skips_the_checkpoint_but_not_a_line_asked_for_alone(
    tmp_path, monkeypatch, capsys
):
    use_planted_paddle(monkeypatch)
    done, new, alone = line("log", [1]), line("cosh", [1]), line("cosh", [2])
    log = tmp_path / "tester/api_config/test_log"
    write(log / "checkpoint.txt", f"{alone}\r\n{done}")
    write(tmp_path / "cases.txt", f"{done}\n{new}\n")

    assert check("--paddle_only=True", "--api_config_file=cases.txt", "--api_config", alone) == 0

    assert lists_in(log) == {
        "api_config_pass.txt": [alone, new],
        "checkpoint.txt": [alone, done, alone, new],
    }
    assert "listed in checkpoint.txt: 1\n" in capsys.readouterr().out


def test_tolerances_replace_those_by_dtype(monkeypatch):
    use_planted_paddle(monkeypatch)
    a_tenth_of_a_percent_off = ["--api_config", line("tan", [3]), "--against=float64"]

    assert check(*a_tenth_of_a_percent_off, "--no-reproducers") == 1
    assert check(*a_tenth_of_a_percent_off, "--atol=0", "--rtol=0.01", "--jsonl=out") == 0
    assert json.loads(Path("out").read_text())["setup"].endswith("atol 0, rtol 0.01")


def restated(*options):
    parser = argparse.ArgumentParser()
    command.add_parser(parser.add_subparsers().add_parser)
    arguments = parser.parse_args(["check", "--api_config=paddle.ones(2)", *options])
    engine_v2.restate(arguments)
    return vars(arguments)


@pytest.mark.parametrize(
    ("options", "meaning", "note"),
    [
        ([], {"subject": "paddle", "device": "default", "log_dir": None}, ""),
        (["--subject=oarlock", "--paddle_only"], {"subject": "oarlock", "against": "none"}, ""),
        (["--paddle_cinn", "true"], {"mode": "compiled", "against": "eager"}, ""),
        (["--test_amp=True", "--random_seed=7"], {"amp": True, "seed": 7}, ""),
        (["--test_amp=False", "--test_cpu=False"], {"amp": False, "device": "default"}, ""),
        (["--gpu_ids=3", "--num_workers_per_gpu=-1"], {"device": "gpu:3", "workers": None}, ""),
        (["--gpu_ids=4-7"], {"device": "gpu:4"}, "a run uses one device"),
        (["--gpu_ids=-1", "--test_cpu=True"], {"device": "cpu"}, ""),
        (["--use_cached_numpy=True", "--test_tol=False"], {}, "--use_cached_numpy has no effect"),
    ],
)
def test_each_option_means_one_of_ours(options, meaning, note, capsys):
    assert restated(*options).items() >= meaning.items()

    said = capsys.readouterr().err
    assert note in said if note else not said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--accuracy=True"], "give --api_config"),
        (["--accuracy=maybe"], "must be True or False"),
        (["--gpu_ids=first"], "must be like 0"),
        (["--accuracy=True", "--paddle_only=True"], "exclude each other"),
        (["--paddle_only=True", "--against=torch"], "means --against none, but got torch"),
        (["--paddle_gpu_performance=True"], "use `oarlock bench`"),
        (["--api_config_file_pattern=*.txt,*.none"], "no file matches *.none"),
        (["--api_config_file=api_config_crash.txt", "--log_dir=."], "use a new --log_dir"),
        (["--api_config_file=api_config_crash.txt", "--jsonl=out", "--resume"], "checkpoint.txt"),
    ],
)
def test_contradictions_are_usage_errors(options, message, tmp_path, capsys):
    write(tmp_path / "api_config_crash.txt", line("abs", [1]))

    assert check(*options) == 2
    assert message in capsys.readouterr().err


def test_no_finding_and_no_uncompared_case_is_listed_as_a_pass():
    passing = {each for each in Verdict if class_of(Outcome("", each)) == "pass"}

    assert passing == {Verdict.PASS, Verdict.ROUNDING, Verdict.DESIGN_DIFFERENCE}
    assert class_of(Outcome("", Verdict.ERROR, cause="forward: out of memory")) == "oom"


def test_a_kill_between_a_list_and_the_checkpoint_repeats_no_line(tmp_path):
    write(tmp_path / "api_config_pass.txt", "paddle.a()\npaddle.b()\n")
    write(tmp_path / "checkpoint.txt", "paddle.a()\n")

    with contextlib.closing(ResultLists(str(tmp_path))) as lists:
        for job in lists.unchecked(Job(f"paddle.{name}()") for name in "abc"):
            lists.add(Outcome(job.text, Verdict.PASS))

    everything = ["paddle.a()", "paddle.b()", "paddle.c()"]
    assert lists_in(tmp_path) == {"api_config_pass.txt": everything, "checkpoint.txt": everything}

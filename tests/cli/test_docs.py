import json
from pathlib import Path

import pytest

from vessel_monai.io.case_table import read_case_table


@pytest.mark.filterwarnings("ignore:parsing config_file")
def test_the_usage_examples_run_in_order(tmp_path, monkeypatch, examples, run_script):
    monkeypatch.chdir(tmp_path)
    run_script("".join(examples("usage.md", "sh")))
    exec("".join(examples("usage.md", "python")), {})
    ours, monais = (json.loads(Path(name).read_text()) for name in ("scores.json", "evaluated/evaluation.json"))
    assert ours["mean"]["dice"] == monais["mean"]["dice"] > 0.6
    assert Path("inferred/report.html").is_file()


def test_the_example_table_is_valid(tmp_path, examples):
    header, eye, run = examples("files.md", "csv")[0].splitlines()
    for kind, row, fact, value in (("choroid", eye, "fovea", (204, 197)), ("angio", run, "key_frame", 41)):
        (tmp_path / "cases.csv").write_text(f"{header}\n{row}\n")
        (facts,) = read_case_table(tmp_path / "cases.csv", kind).values()
        assert facts[fact] == value


def test_the_synthesis_example_runs(examples):
    (example,) = examples("darl.md", "python")
    exec(example, {})

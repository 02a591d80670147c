import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from vessel_monai.cli import main
from vessel_monai.io.case_table import read_case_table

DOCS = Path(__file__).resolve().parents[2] / "docs"


def examples(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.filterwarnings("ignore:parsing config_file")
def test_the_usage_examples_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(examples("usage.md", "sh")).replace("\\\n", "").splitlines():
        program, *words = shlex.split(line)
        if program == "vessel-monai":
            assert main(words) == 0, line
        else:
            monkeypatch.setattr(sys, "argv", words[1:])
            runpy.run_module(words[1], run_name="__main__")
    exec("".join(examples("usage.md", "python")), {})
    ours, monais = (json.loads(Path(name).read_text()) for name in ("scores.json", "evaluated/evaluation.json"))
    assert ours["mean"]["dice"] == monais["mean"]["dice"] > 0.6
    assert Path("inferred/report.html").is_file()


def test_the_example_table_is_valid(tmp_path):
    header, eye, run = examples("files.md", "csv")[0].splitlines()
    for kind, row, fact, value in (("choroid", eye, "fovea", (204, 197)), ("angio", run, "key_frame", 41)):
        (tmp_path / "cases.csv").write_text(f"{header}\n{row}\n")
        (facts,) = read_case_table(tmp_path / "cases.csv", kind).values()
        assert facts[fact] == value


def test_the_synthesis_example_runs():
    (example,) = examples("darl.md", "python")
    exec(example, {})

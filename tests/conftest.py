import re
import runpy
import shlex
import sys
from functools import cache
from pathlib import Path

import pytest

from vessel_monai.bundles import bundle_path
from vessel_monai.cli import main

DOCS = Path(__file__).resolve().parents[1] / "docs"


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("there is no GPU")


@pytest.fixture(scope="session")
def generated_samples(tmp_path_factory):
    """For a kind, the folder with images/ and labels/ that its shipped bundle generates. Read it only."""
    from vessel_monai.inference.config import build, load_config

    @cache
    def generate(kind):
        folder = tmp_path_factory.mktemp(f"{kind}_samples")
        build(load_config(bundle_path(kind), "samples.json", {"output_dir": folder}), "samples")
        return folder

    return generate


@pytest.fixture(scope="session")
def examples():
    """For a page of the docs and a language, its code blocks."""

    def find(page, language):
        return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"), re.S | re.M)

    return find


@pytest.fixture
def run_script(monkeypatch):
    """Runs lines of `vessel-monai ...` and `python -m ...` in this process."""

    def run(script):
        for line in script.replace("\\\n", "").splitlines():
            program, *words = shlex.split(line)
            if program == "vessel-monai":
                assert main(words) == 0, line
            else:
                monkeypatch.setattr(sys, "argv", words[1:])
                runpy.run_module(words[1], run_name="__main__")

    return run

"""The committed project, installed as a user would, and run far from the checkout."""

import json
import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from vessel_monai.bundles import KINDS

pytestmark = pytest.mark.install
CHECKOUT = Path(__file__).resolve().parents[2]


def test_a_wheel_and_a_git_url_both_bring_the_bundles(tmp_path):
    def run(*command):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        finished = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr

    def installed_files():
        files = tmp_path.glob("env/lib/*/site-packages/*_monai/**/*")
        return {file: sha256(file.read_bytes()).digest() for file in files if file.is_file() and file.suffix != ".pyc"}

    pip, command = ("env/bin/pip", "install", "--no-compile"), "env/bin/vessel-monai"
    run(sys.executable, "-m", "venv", "env")
    run(*pip, f"git+{CHECKOUT.as_uri()}")
    from_git = installed_files()
    run(command, "demo")
    assert {page.parents[1].name for page in tmp_path.glob("demo_results/*/results/report.html")} == set(KINDS)
    run("git", "clone", CHECKOUT, "clone")
    run("env/bin/pip", "wheel", "--no-deps", "./clone")
    run(*pip, "--force-reinstall", "--no-deps", *tmp_path.glob("*.whl"))
    # So what works after one way of installing works after the other.
    assert installed_files() == from_git != {}
    for kind in KINDS:
        images = f"demo_results/{kind}/samples/images"
        run(command, "train", kind, images, "--output", kind, "--steps", "3")
        run(command, "segment", kind, images, "--bundle", kind, "--output", f"{kind}_results")
        assert list(tmp_path.glob(f"{kind}_results/*_mask.*"))
        assert json.loads((tmp_path / kind / "models/training.json").read_text())["runs"][-1]["images"] > 0
    run(command, "copy", "angio", "copied")
    assert (tmp_path / "copied/models/model.pt").read_bytes() == (
        tmp_path / "clone/bundles/darl_angiography/models/model.pt"
    ).read_bytes()

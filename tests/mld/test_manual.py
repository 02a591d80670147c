"""The examples of docs/mld.md."""

import json
import re
import shlex
from pathlib import Path

from mld_monai.writing import write_case
from vessel_monai import segment
from vessel_monai.cli import main

PAGE = (Path(__file__).parents[2] / "docs/mld.md").read_text(encoding="utf-8")


def example(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, re.S | re.M)[1]


def test_the_python_example_finds_the_simulated_vessels(dice):
    names = {}
    exec(example("python"), names)
    assert dice(names["found"][0].numpy() > 0, names["eye"].vessels) > 0.75


def test_the_overlay_makes_a_bundle_that_segments_with_another_network(eye, dice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_case(tmp_path, "eye", eye.spacing_mm, DATA=eye.image)
    Path("segresnet.json").write_text(example("json"))
    command = re.search(r"^vessel-monai (.*segresnet\.json.*)", PAGE, re.M)[1]
    assert main([*shlex.split(command), "--steps", "1"]) == 0
    config = json.loads(Path("my_bundle/configs/inference.json").read_text())
    assert config["segmenter_def"]["_target_"].endswith("SegResNet")
    assert dice(segment("choroid", "DATA/eye.nii.gz", bundle="my_bundle").region.T > 0, eye.region) > 0.92

import runpy
from pathlib import Path

import numpy as np

import vessel_monai
from darl_monai.modalities import Angiography
from vessel_monai.bundles import bundle_path, read_config
from vessel_monai.metrics import score_pair


def test_a_bundle_with_added_blocks_marks_what_it_did_before(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["", str(bundle_path("angio")), str(tmp_path / "deep"), "--depths", *"1236"])
    runpy.run_path(str(Path(__file__).parents[2] / "recipes/angio_depths.py"), run_name="__main__")
    assert read_config(tmp_path / "deep", "train.json")["network_def"]["depths"] == [1, 2, 3, 6]
    image = Angiography(phantom_share=1).compose_lesson(np.random.default_rng(1), [], 512).image[:400]
    before, after = (vessel_monai.segment("angio", image, bundle=root).mask for root in (None, tmp_path / "deep"))
    assert before.sum() > 1000 and score_pair(after, before, metrics=["dice"])["dice"] > 0.95

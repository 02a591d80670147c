import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import toy_inference
from monai.bundle import run
from toy_inference import angiogram, load, save, vessel_truth


def test_monai_runs_the_inference_workflow(bundle, tmp_path):
    save(tmp_path / "in/a.png", angiogram())
    places = {"bundle_root": str(bundle), "dataset_dir": str(tmp_path / "in"), "output_dir": str(tmp_path / "out")}
    for threshold, expected in ((0.5, 255 * vessel_truth()), (0.9999, 0 * vessel_truth())):
        override = {"inferer#threshold": threshold}
        run("inference", config_file=str(bundle / "configs/inference.json"), **places, **override)
        np.testing.assert_array_equal(load(tmp_path / "out/a_mask.png"), expected)


def test_two_ranks_share_inference_and_evaluation(bundle, tmp_path):
    for shift, name in enumerate("abcde"):
        save(tmp_path / f"data/images/{name}.png", angiogram(shift))
        save(tmp_path / f"data/labels/{name}.png", vessel_truth(shift))
    (tmp_path / "data/images/d.png").write_bytes(b"")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", "--tee=2", "--log-dir=logs"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    workflow = ["-m", "monai.bundle", "run", "evaluation", "--config_file", bundle / "configs/evaluate.json"]
    places = ["--bundle_root", bundle, "--dataset_dir", "data", "--output_dir", "out"]
    environment = os.environ | {"PYTHONPATH": str(Path(toy_inference.__file__).parent)}
    finished = subprocess.run(
        torchrun + local + workflow + places, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
    )
    assert finished.returncode == 1
    (failure,) = (line for line in finished.stderr.splitlines() if "d.png: the file is empty" in line)
    (total,) = (line for line in finished.stderr.splitlines() if "4 done; see" in line)
    assert "]:vessel-monai: 1 of 5 cases failed" in finished.stderr.replace("[rank0]: ", "").replace("[rank1]: ", "")
    assert failure.startswith("[default1]")
    assert total.startswith("[default0]")
    scores = json.loads((tmp_path / "out/evaluation.json").read_text())
    assert [(case["name"], case["dice"]) for case in scores["cases"]] == [(name, 1) for name in "abce"]
    assert scores["failures"] == {"d": "the file is empty"}
    assert len((tmp_path / "out/summary.csv").read_text().splitlines()) == 6

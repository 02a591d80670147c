"""The examples of docs/training.md and docs/integrations.md. Those that export are in test_exports.py."""

import shutil
from pathlib import Path

from vessel_monai.bundles import bundle_path
from vessel_monai.training import find_training_data
from vessel_monai.training.publishing import read_history


def test_the_training_commands_run(tmp_path, monkeypatch, generated_samples, examples, run_script):
    monkeypatch.chdir(tmp_path)
    for folder in ("DATA", "IMAGES"):
        Path(folder).mkdir()
        shutil.copy(min((generated_samples("angio") / "images").iterdir()), f"{folder}/a.png")
    run_script("".join(examples("training.md", "sh")).replace("--minutes 10", "--steps 1"))
    assert Path("results/a_mask.png").exists()
    for trained in ("my_bundle", "B"):
        *inherited, last = read_history(Path(trained))
        assert (inherited, last["images"]) == (read_history(bundle_path("angio")), 1)


def test_both_example_datalists_name_one_labelled_and_one_unlabelled_scan(tmp_path, generated_samples, examples):
    for name, side in {"scans/a.png": "images", "scans/b.png": "images", "drawn/a.png": "labels"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(min((generated_samples("angio") / side).iterdir()), tmp_path / name)
    for language in ("json", "csv"):
        (datalist := tmp_path / f"list.{language}").write_text(*examples("training.md", language))
        assert [item.get("label") for item in find_training_data(datalist)] == [str(tmp_path / "drawn/a.png"), None]


def test_the_python_examples_run(examples):
    names = {}
    exec("".join(examples("integrations.md", "python")), names)
    assert names["logits"].isfinite().all()
    assert names["batch"]["label"].shape == (2, 1, 160, 128) and names["batch"]["label"].any()
    assert all(parameter.grad.any() for parameter in names["mine"].parameters())
    assert names["ccr"].aggregate().item() > 0

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
from toy_inference import angiogram, cine, cine_truth, save, vessel_truth


def read(path):
    return json.loads(Path(path).read_text())


def test_measure_repeats_the_numbers_of_segment(run):
    save("in/a.png", angiogram())
    nibabel.Nifti1Image(cine().T, np.diag([0.2, 0.3, 1, 1])).to_filename("in/b.nii")
    run("segment angio in -o out")
    assert run("measure angio in --masks out -o again")[0] == 0
    for name in "ab":
        segmented, measured = read(f"out/{name}.json"), read(f"again/{name}.json")
        assert segmented.keys() - measured.keys() == {"bundle_version", "weights_sha256"}
        assert all(measured[key] == segmented[key] for key in measured.keys() - {"record", "mask_source"})


def test_measure_follows_a_correction_and_names_unusable_masks(run):
    for name in "abc":
        save(f"in/{name}.png", angiogram())
    save("in/b_mask.png", vessel_truth().T)
    for shift in (0, 9):
        save("in/a_mask.png", vessel_truth(shift))
        status, lines = run("measure angio in --masks in -o out")
        assert read("out/a.json")["vessel_fraction"] == pytest.approx(vessel_truth(shift).mean(), abs=1e-4)
    assert status == 1
    assert any("b_mask.png is 40×56, but the image is 56×40" in line for line in lines)
    assert any("there is no c_mask" in line for line in lines)


def test_evaluate_gives_per_case_scores_and_their_mean(run):
    save("in/a.png", angiogram())
    save("in/p/b.png", angiogram())
    run("segment angio in -o out")
    half = vessel_truth()
    half[8:10], half[20:] = 0, 0
    save("labels/a_gt.png", vessel_truth())
    save("labels/p/b.tif", 255 * half)
    status, lines = run("evaluate out labels --json scores.json")
    scores = read("scores.json")
    assert status == 0
    assert [(case["name"], case["precision"]) for case in scores["cases"]] == [("a", 1), ("p/b", 0.5)]
    assert (scores["mean"]["precision"], scores["std"]["precision"]) == (0.75, 0.25)
    assert scores["mean"]["dice"] == pytest.approx(5 / 6)
    assert {"iou", "recall", "hd95", "cldice", "ccr"} < scores["mean"].keys()
    assert "0.8333" in lines[1]
    assert "p/b" in Path("scores.html").read_text()


def test_evaluate_names_what_it_cannot_pair(run):
    for path in ("out/a_mask", "out/b_mask", "out/c_mask", "labels/a", "labels/d"):
        save(f"{path}.png", vessel_truth())
    save("labels/c.png", vessel_truth().T)
    status, lines = run("evaluate out labels --json scores.json")
    assert (status, lines[-1]) == (1, "vessel-monai: 3 of 4 cases failed")
    assert list(read("scores.json")["failures"]) == ["b", "c", "d"]


def test_hd95_is_in_millimetres_only_if_every_case_has_a_spacing(run):
    for folder, row in (("out", 0), ("labels", 2)):
        Path(folder).mkdir()
        line = np.zeros_like(cine_truth())
        line[2, 10 + row, 5:30] = 1
        nibabel.Nifti1Image(line.T, np.diag([0.012, 0.004, 0.05, 1])).to_filename(f"{folder}/a_mask.nii.gz")
    run("evaluate out labels --json scores.json")
    assert read("scores.json")["mean"]["hd95"] == pytest.approx(0.008)
    for folder in ("out", "labels"):
        save(f"{folder}/b_mask.png", vessel_truth())
    run("evaluate out labels --json scores.json")
    assert [(case["hd95"], case["hd95_unit"]) for case in read("scores.json")["cases"]] == [(2, "px"), (0, "px")]

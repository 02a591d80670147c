from pathlib import Path

import numpy as np
import pytest
from toy_inference import angiogram, load, save, vessel_truth, write_weights

SEGMENT = "segment angio in -o out"
CORRECTED = 255 * vessel_truth(9)


@pytest.fixture(autouse=True)
def first_run(run):
    save("in/a.png", angiogram())
    assert run(SEGMENT)[0] == 0


def test_finished_cases_are_skipped_and_stay_in_the_summary(run):
    written = Path("out/a_mask.png").stat().st_ino
    save("in/b.png", angiogram(2))
    assert run(SEGMENT)[1][-1].startswith("1 done, 1 skipped")
    assert Path("out/a_mask.png").stat().st_ino == written
    assert len(Path("out/summary.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("change", "options", "expected"),
    [
        (lambda: save("in/a.png", angiogram(4)), "", vessel_truth(4)),
        (lambda: write_weights(Path("angio_bundle"), gain=10), "", 1 - vessel_truth()),
        (lambda: None, "--set threshold=0.9999", 0 * vessel_truth()),
        (lambda: None, "--spacing 0.2,0.2", vessel_truth()),
        (lambda: Path("out/a_mask.png").unlink(), "", vessel_truth()),
    ],
)
def test_a_change_makes_a_case_run_again(run, change, options, expected):
    change()
    assert run(f"{SEGMENT} {options}")[1][-1].startswith("1 done;")
    np.testing.assert_array_equal(load("out/a_mask.png"), 255 * expected)
    assert not list(Path("out").glob("*kept*"))


def test_a_corrected_mask_is_never_lost(run):
    save("out/a_mask.png", CORRECTED)
    run(SEGMENT)
    np.testing.assert_array_equal(load("out/a_mask.png"), CORRECTED)
    assert run("measure angio in --masks out -o out")[0] == 0
    np.testing.assert_array_equal(load("out/a_mask.png"), CORRECTED)
    run(f"{SEGMENT} --set threshold=0.6")
    np.testing.assert_array_equal(load("out/a_mask.png"), 255 * vessel_truth())
    (kept,) = Path("out").glob("a_mask.kept-*.png")
    np.testing.assert_array_equal(load(kept), CORRECTED)


def test_another_input_of_the_same_name_does_not_replace_a_result(run):
    save("other/a.png", angiogram(4))
    status, lines = run("segment angio other -o out")
    assert status == 1
    assert "another input" in lines[0]
    np.testing.assert_array_equal(load("out/a_mask.png"), 255 * vessel_truth())


def test_a_moved_input_is_still_done(run):
    Path("in").rename("moved")
    assert run("segment angio moved -o out")[1][-1].startswith("1 skipped")


@pytest.mark.parametrize("output", ["in", "in/results"])
def test_results_among_the_inputs_are_not_inputs(run, output):
    run(f"segment angio in -o {output}")
    assert run(f"segment angio in -o {output}")[1][-1].startswith("1 skipped")


def test_an_input_is_never_overwritten(run):
    label = save("in/a_mask.png", CORRECTED)
    status, lines = run("segment angio in -o in")
    assert status == 1
    assert "would overwrite the input in/a_mask.png" in lines[0]
    np.testing.assert_array_equal(load(label), CORRECTED)

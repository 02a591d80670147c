import numpy as np
import pytest

from darl_monai.modalities import Angiography
from darl_monai.modalities.precontrast import count_precontrast
from darl_monai.modalities.subtraction import still_anatomy
from darl_monai.training.library import Library
from vessel_monai.training import find_training_data


@pytest.mark.parametrize("arrival", [3, 6, 9])
def test_precontrast_frames_are_found_and_end_before_the_dye(make_run, arrival):
    assert arrival // 2 <= count_precontrast(make_run(arrival)) <= arrival


@pytest.mark.parametrize("arrival", [-10, 0, 1, 100], ids=["full", "filling", "nearly filling", "never filled"])
def test_a_doubtful_run_has_no_precontrast_frames(make_run, arrival):
    assert count_precontrast(make_run(arrival)) == 0


def test_still_anatomy_keeps_the_rib_and_loses_the_moving_vessel(make_run):
    error = still_anatomy(make_run(arrival=-10), 5).astype(float) - make_run(arrival=100)[0]
    assert abs(error).max() < 8


def test_frames_with_skipped_numbers_are_a_run_and_unrelated_pictures_are_not(tmp_path, make_run, write_frames):
    write_frames(tmp_path / "run", make_run(6), step=2)
    write_frames(tmp_path / "stills", np.random.default_rng(0).integers(256, size=(5, 96, 128), dtype=np.uint8))
    write_frames(tmp_path / "backgrounds", make_run(100, count=2))
    library = Library(find_training_data(tmp_path), Angiography(128), megabytes=10)
    assert {role: len(shelf) for role, shelf in library.shelves.items()} == {"run": 1, "still": 5, "background": 2}
    run = library.shelves["run"][0]
    assert run.frames.shape == (14, 96, 128)
    assert run.empty_frames == 4
    assert run.interest[8:].sum() > 0.7
    assert len(library.draw_backgrounds(0, np.random.default_rng(0), 2)) == 2


def test_stills_alone_give_no_backgrounds(tmp_path, make_run, write_frames):
    write_frames(tmp_path / "stills", make_run(-10, count=2))
    library = Library(find_training_data(tmp_path), Angiography(128), megabytes=10)
    assert library.draw_backgrounds(0, np.random.default_rng(0), 2) == []

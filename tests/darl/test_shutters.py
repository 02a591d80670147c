import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import distance_transform_edt, gaussian_filter

from darl_monai.networks.contrast import LocalContrast

SHAPE = (301, 413)
ROWS, COLUMNS = np.indices(SHAPE)
ROUND = np.hypot(ROWS - 140, COLUMNS - 215) < 175
TEXTURE = 120 * np.exp(gaussian_filter(np.random.default_rng(0).standard_normal(SHAPE), 3))


def contrast_of(*frames):
    return LocalContrast()(torch.tensor(np.stack(frames), dtype=torch.float32)[:, None])[:, 0].numpy()


def assert_only_the_surround_is_lost(shuttered, field):
    whole, found = contrast_of(TEXTURE, shuttered)
    depth = distance_transform_edt(field)
    assert abs(found[~field]).max() < 1e-3
    assert np.polyfit(whole[depth > 24], found[depth > 24], 1)[0] == pytest.approx(1, abs=0.1)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(angle=st.floats(0, 2 * np.pi), reach=st.floats(30, 120), black=st.sampled_from([0, 16]))
def test_a_shutter_at_any_angle_leaves_the_contrast_as_it_was(angle, reach, black):
    field = (ROWS - 150) * np.cos(angle) + (COLUMNS - 206) * np.sin(angle) < reach
    assert_only_the_surround_is_lost(np.where(field, TEXTURE, black), field)


def test_so_does_a_round_field_with_lettering_around_it():
    letters = np.zeros(SHAPE, np.uint8)
    for row, line in enumerate(["LAO 30", "CRA 21", "15 f/s"]):
        cv2.putText(letters, line, (3, 262 + 15 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 255)
    assert letters[~ROUND].any()
    assert_only_the_surround_is_lost(np.where(ROUND, TEXTURE, letters), ROUND)


@pytest.mark.parametrize(
    "away", [ROWS - 100, COLUMNS - 90, (ROWS + COLUMNS - 150) / 2**0.5], ids=["row", "column", "aslant"]
)
def test_a_black_vessel_from_edge_to_edge_is_no_shutter(away):
    vessel = abs(away) < 18
    assert contrast_of(np.where(vessel, 0, TEXTURE))[0][vessel].max() < -0.1


@pytest.mark.parametrize("grey", [0, 90])
def test_a_blank_frame_has_no_contrast(grey):
    assert abs(contrast_of(np.full(SHAPE, grey))).max() < 1e-3

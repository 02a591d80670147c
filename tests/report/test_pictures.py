import json

import numpy as np
import pytest

from vessel_monai import report
from vessel_monai.report.cards import SLIDER_FRAMES, make_card
from vessel_monai.report.pictures import Layer, Scan, painted


def test_the_overlay_shows_the_key_frame_the_right_way_round(cine):
    overlay = report.draw_case(cine).files["_overlay"].astype(int)
    assert overlay.shape == (120, 200, 3)
    tinted = overlay[..., 2] > overlay[..., 0] + 10
    assert tinted[40, 170] and not tinted[70:].any()
    rows, columns = np.nonzero(overlay[..., 0] > overlay[..., 1] + 100)
    assert (columns.min(), rows.max()) == pytest.approx((100 - 17, 40 + 17), abs=3)


def test_a_map_has_the_first_b_scan_at_the_top_and_true_proportions(volume):
    files = report.draw_case(volume).files
    assert set(files) == {"_overlay", "_enface_vessels", "_enface_thickness", "_enface_cvi"}
    brightness = files["_enface_thickness"][:400].sum(axis=2)
    assert brightness[60, 340] > brightness[60, 60] == brightness[340, 340]


@pytest.mark.parametrize("dtype, scale", [(np.uint8, 1), (np.int32, 257), (np.float32, 0.001)])
def test_bit_depth_does_not_change_the_picture(dtype, scale):
    ramp = np.broadcast_to(np.arange(60)[:, None] * 4, (1, 60, 20))
    picture = Scan((ramp * scale).astype(dtype)).picture(0, 1)
    assert picture[5] == pytest.approx(np.linspace(0, 255, 60), abs=1)


def test_a_thin_vessel_survives_in_a_reduced_picture():
    mask = np.zeros((90, 60, 1), bool)
    mask[40] = True
    picture = painted(Scan(np.zeros((1, 90, 60))), [Layer("Vessels", "red", mask, 1, outlined=False)], 0, 3)
    assert np.flatnonzero(picture[..., 0].all(axis=0)).tolist() == [13]


def test_a_long_cine_keeps_its_ends_and_its_chosen_frame():
    card = make_card(Scan(np.zeros((1, 20, 16, 1000))), [], 501, {})
    first, others = map(json.loads, card.splitlines())
    assert (first["frame"]["index"], others[0]["index"], others[-1]["index"]) == (501, 0, 999)
    assert len(others) == SLIDER_FRAMES

import cv2
import numpy as np
import pytest

from vessel_monai.errors import InputError
from vessel_monai.measure import MeasureFundusd
from vessel_monai.measure.fundus import fractal_dimension

ACROSS, DOWN = np.indices((420, 330))
FIELD = np.hypot(ACROSS - 220, DOWN - 160) < 150
BARS = ((np.abs(DOWN - 100) <= 2) | (np.abs(DOWN - 200) <= 4)) & (np.abs(ACROSS - 220) < 100)


def photograph(surround):
    shade = cv2.GaussianBlur(1 - 0.3 * BARS, (0, 0), 0.8) + np.random.default_rng(0).normal(0, 0.01, BARS.shape)
    image = np.where(FIELD, np.reshape((190, 100, 40), (3, 1, 1)) * shade, surround)
    image[:, 318:338, 48:68] = np.reshape((190, 100, 40), (3, 1, 1))  # the camera's tab
    image[:, 5:50, 150:160] = 255 - surround  # a caption
    return image


@pytest.mark.parametrize("surround", [0, 12, 255])
def test_density_counts_the_field_of_view_only(surround):
    result = MeasureFundusd()({"image": photograph(surround), "pred": (BARS | (ACROSS < 20))[None]})["result"]
    assert result["vessel_density"] == pytest.approx(BARS.sum() / FIELD.sum(), rel=0.02)
    assert result["field_of_view_diameter_px"] == pytest.approx(300, abs=3)
    assert result["mean_calibre_px"] == pytest.approx((5 + 9) / 2, abs=0.3)
    assert result["tortuosity"] == pytest.approx(1, abs=0.01)
    assert result["mean_calibre_um"] is None


def test_the_field_leaves_out_the_tab_and_the_caption():
    (field,) = MeasureFundusd()({"image": photograph(0), "pred": BARS[None]})["field_of_view"]
    assert np.hypot(ACROSS - 220, DOWN - 160)[field].max() < 155
    assert np.hypot(ACROSS - 220, DOWN - 160)[~field].min() > 147


def test_the_order_in_memory_changes_no_measurement():
    image = photograph(0)
    as_read = np.ascontiguousarray(image.T).T
    first, second = (MeasureFundusd()({"image": given, "pred": BARS[None]}) for given in (image, as_read))
    assert (first["field_of_view"] != second["field_of_view"]).mean() < 0.001
    assert first["result"]["mean_calibre_px"] == pytest.approx(second["result"]["mean_calibre_px"])


def test_a_crop_without_surround_is_all_field():
    crop = np.s_[..., 130:310, 80:230]
    result = MeasureFundusd()({"image": photograph(0)[crop], "pred": BARS[None][crop]})["result"]
    assert result["field_of_view_area_px"] == 180 * 150
    grey = MeasureFundusd()({"image": photograph(0)[1:2][crop], "pred": BARS[None][crop]})["result"]
    assert "no round field" in grey["doubts"][0] and "no round field" not in result["doubts"][0]


def test_an_empty_mask_has_no_calibre_and_is_doubtful():
    result = MeasureFundusd()({"image": photograph(0), "pred": np.zeros((1, *BARS.shape))})["result"]
    assert (result["vessel_density"], result["mean_calibre_px"], result["fractal_dimension"]) == (0, None, None)
    assert result["doubts"]


def test_a_mask_of_another_size_is_named():
    with pytest.raises(InputError, match=r"\(1, 330, 420\)"):
        MeasureFundusd()({"image": photograph(0), "pred": BARS.T[None]})


def test_fractal_dimensions_of_known_sets():
    across, down = np.indices((1024, 1024))
    for shape, dimension in ((across == down, 1), ((across & down) == 0, np.log2(3)), ((across + down) % 3 == 0, 2)):
        assert fractal_dimension(np.argwhere(shape), 1024) == pytest.approx(dimension, abs=0.09)

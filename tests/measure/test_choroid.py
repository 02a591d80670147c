import numpy as np
import pytest
import torch
from monai.data import MetaTensor

from vessel_monai.errors import InputError
from vessel_monai.measure import MeasureChoroidd
from vessel_monai.measure.calibre3d import local_diameters

SPACING = (0.05, 0.008, 0.1)
FOVEA = (75, 33)


def eye(pit=20):
    """A tilted choroid that is 200 µm thick left of the fovea and 320 µm to its right, with 40% of lumen."""
    column, row, b_scan = np.indices((140, 150, 64))
    top = 70 + column // 10
    distance = np.hypot((column - FOVEA[0]) * SPACING[0], (b_scan - FOVEA[1]) * SPACING[2])
    region = (row >= top) & (row < top + np.where(column < FOVEA[0], 25, 40))
    vessels = region & ((row - top) % 5 < 2)
    retina = (row < top) & (row > top - 42 + pit * np.exp(-((distance / 0.45) ** 2)))
    noise = np.random.default_rng(0).normal(0, 5, row.shape)
    return 20 + 150 * retina + 80 * region - 50 * vessels + noise, vessels, region


EYE = eye()


def measure(arrays=EYE, **meta):
    image, vessels, region = (array[None] for array in arrays)
    data = {"image": MetaTensor(torch.tensor(image.copy()), meta=meta), "pred": vessels, "region": region}
    return MeasureChoroidd()(data)


def test_a_volume_has_its_known_sizes():
    data = measure(spacing_mm=SPACING)
    result, thickness = data["result"], (75 * 200 + 65 * 320) / 140
    assert result["cvi"] == 0.4
    assert result["mean_thickness_um"] == pytest.approx(thickness, rel=1e-4)
    assert result["total_volume_mm3"] == pytest.approx(7 * 6.4 * thickness / 1000, rel=1e-4)
    assert result["luminal_volume_mm3"] == pytest.approx(0.4 * result["total_volume_mm3"], rel=1e-4)
    assert (result["fovea_column"], result["fovea_b_scan"]) == pytest.approx(FOVEA, abs=1)
    assert result["doubts"] == []
    assert data["maps"]["enface_thickness"][[0, -1], 5].tolist() == [200, 320]
    assert data["maps"]["enface_vessels"][0, 5] == 80
    assert data["maps"]["enface_cvi"] == pytest.approx(np.full((140, 64), 0.4))


@pytest.mark.parametrize(
    "side, thin, thick", [("right", "temporal", "nasal"), ("left", "nasal", "temporal"), (None, "left", "right")]
)
def test_sectors_are_nasal_and_temporal_only_for_a_known_side(side, thin, thick):
    grid = measure(spacing_mm=SPACING, eye_side=side)["result"]["etdrs"]
    assert len(grid) == 9
    assert (grid[f"inner_{thin}"]["thickness_um"], grid[f"outer_{thick}"]["thickness_um"]) == (200, 320)


def test_a_given_fovea_wins_and_a_sector_off_the_scan_has_no_value():
    result = measure(spacing_mm=SPACING, fovea=(30, 32))["result"]
    assert (result["fovea_source"], result["subfoveal_thickness_um"]) == ("given", 200)
    assert result["etdrs"]["outer_left"]["thickness_um"] is None
    with pytest.raises(InputError, match="outside"):
        measure(fovea=(140, 3))


def test_the_fovea_is_found_in_a_dim_retina_under_a_blanked_vitreous():
    image, vessels, region = (array[..., FOVEA[1]] for array in EYE)
    column, row = np.indices(image.shape)
    inner_retina = row < 62 + column // 10
    image = np.where(inner_retina, (image > 90) * image * np.where((column > 40) & (column < 90), 0.35, 0.8), image)
    assert measure((image, vessels, region), spacing_mm=SPACING[:2])["result"]["fovea_column"] == FOVEA[0]


def test_no_pit_means_no_fovea():
    result = measure(eye(pit=0), spacing_mm=SPACING)["result"]
    assert result["fovea_column"] is result["subfoveal_thickness_um"] is result["etdrs"] is None


def test_without_spacing_everything_stays_in_pixels():
    result = measure()["result"]
    assert result["mean_thickness_px"] == pytest.approx((75 * 25 + 65 * 40) / 140, rel=1e-4)
    assert {value for key, value in result.items() if key.endswith(("_um", "_mm2", "_mm3"))} == {None}


def test_a_b_scan_has_areas():
    b_scan = [array[..., FOVEA[1]] for array in EYE]
    result = measure(b_scan, spacing_mm=SPACING[:2])["result"]
    assert result["total_area_mm2"] == pytest.approx(0.05 * (75 * 0.2 + 65 * 0.32))
    assert (result["total_volume_mm3"], result["fovea_column"]) == (None, FOVEA[0])
    assert measure(b_scan, scan_pattern="circle")["result"]["fovea_column"] is None


def test_radial_b_scans_make_no_volume_and_no_maps():
    data = measure([array[..., [FOVEA[1]] * 6] for array in EYE], spacing_mm=SPACING, scan_pattern="radial")
    assert (data["maps"], data["result"]["total_volume_mm3"], data["result"]["fovea_column"]) == ({}, None, FOVEA[0])


@pytest.mark.parametrize("order, step", [((1, 0, 2), 1), ((0, 2, 1), -1), ((0, 1, 2), -1)])
def test_the_stored_order_of_the_axes_changes_nothing(order, step):
    turned = measure([array[:, ::step].transpose(order) for array in EYE], spacing_mm=[SPACING[axis] for axis in order])
    storage = {"stored_axes": [0, 1, 2], "stored_upside_down": False}
    assert turned["result"] | storage == measure(spacing_mm=SPACING)["result"]


def test_bright_vessels_and_an_empty_region_are_doubtful():
    image, vessels, region = EYE
    assert "no darker" in measure((image, region & ~vessels, region))["result"]["doubts"][0]
    result = measure((image, vessels, np.zeros_like(region)), spacing_mm=SPACING)["result"]
    assert (result["cvi"], result["doubts"]) == (None, ["no choroid: the region mask is empty"])


@pytest.mark.parametrize("diameter", [60, 120, 240])
def test_a_slanting_tube_has_its_diameter_in_3d(diameter):
    spacing = np.array([15, 3.125, 12])
    places = np.stack(np.indices((50, 130, 60)), axis=-1) * spacing - (370, 200, 350)
    direction = np.array([0.6, 0.1, 0.8]) / np.linalg.norm([0.6, 0.1, 0.8])
    inside = np.linalg.norm(np.cross(places, direction), axis=-1) < diameter / 2
    assert np.median(local_diameters(inside, tuple(spacing))) == pytest.approx(diameter, rel=0.06)

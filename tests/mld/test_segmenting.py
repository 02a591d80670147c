from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from mld_monai.simulate import UNSEEN_STYLES, Device, simulate_scan
from mld_monai.vessels import fair_threshold
from mld_monai.writing import write_case
from vessel_monai import segment
from vessel_monai.errors import InputError

REAL = Path(__file__).parents[3] / "shared/data"
needs_real_data = pytest.mark.skipif(not REAL.is_dir(), reason="the real scans are absent")


def test_a_phantom_unlike_the_simulator_is_segmented(phantom, infer_choroid, dice):
    image, vessels, region, spacing = phantom
    found, choroid, facts = infer_choroid(image, spacing_mm=spacing)
    assert dice(choroid, region) > 0.95
    assert dice(found, vessels) > 0.88
    assert not (found & ~choroid).any()
    assert facts["doubts"] == []


@pytest.mark.parametrize("thickness", [80, 500])
def test_thin_and_thick_choroids_are_found_in_one_bscan(thickness, infer_choroid, dice):
    scan = simulate_scan(5, (300, 330, 1), (0.012, 0.004, 0.015), UNSEEN_STYLES["wide_beam"], thickness)
    assert dice(infer_choroid(scan.image[..., 0], spacing_mm=scan.spacing_mm[:2])[1], scan.region[..., 0]) > 0.92


def test_a_border_lost_in_noise_is_reported(infer_choroid):
    scan = simulate_scan(1, (200, 330, 1), (0.015, 0.004, 0.015), Device(snr_decibels=22, penetration=2.5), 480)
    facts = infer_choroid(scan.image, spacing_mm=scan.spacing_mm)[2]
    assert facts["outer_border_visible_fraction"] < 0.5
    assert facts["doubts"][0].startswith("border unseen")


def test_the_grey_range_does_not_matter(eye, infer_choroid, dice):
    masks = [infer_choroid(image, spacing_mm=eye.spacing_mm)[0] for image in (eye.image, eye.image / 255.0 * 9 - 2)]
    assert dice(*masks) > 0.995


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 0, 2), (2, 1, 0), (0, 2, 1), (2, 0, 1), (1, 2, 0)])
def test_any_axis_order_upside_down_gives_the_same_masks(axes, eye, infer_choroid):
    expected = infer_choroid(eye.image, spacing_mm=eye.spacing_mm)
    found = infer_choroid(eye.image[:, ::-1].transpose(axes), spacing_mm=[eye.spacing_mm[axis] for axis in axes])
    for mask, upright in zip(found[:2], expected[:2], strict=True):
        np.testing.assert_array_equal(mask, upright[:, ::-1].transpose(axes))


def test_equally_spaced_axes_are_told_apart_by_the_eyes_motion(infer_choroid):
    scan = simulate_scan(2, (60, 200, 30), (0.02, 0.005, 0.02), "low_signal", 250)
    assert infer_choroid(scan.image, spacing_mm=scan.spacing_mm)[2]["stored_axes"] == [0, 1, 2]
    assert infer_choroid(scan.image.T, spacing_mm=scan.spacing_mm)[2]["stored_axes"] == [2, 1, 0]


@pytest.mark.parametrize("axes", [(1, 0, 2), (2, 1, 0), (1, 2, 0)])
def test_a_turned_file_has_the_same_measurements(axes, tmp_path):
    scan = simulate_scan(3, (70, 200, 16), (0.02, 0.005, 0.024), "swept_source", 260)
    write_case(tmp_path, "upright", scan.spacing_mm, scans=scan.image)
    write_case(tmp_path, "turned", [scan.spacing_mm[axis] for axis in axes], scans=scan.image[:, ::-1].transpose(axes))
    upright, turned = (segment("choroid", tmp_path / f"scans/{name}.nii.gz") for name in ("upright", "turned"))
    for key in ("cvi", "mean_thickness_um", "total_volume_mm3", "mean_vessel_diameter_um", "doubts"):
        assert turned.measurements[key] == upright.measurements[key]
    assert turned.measurements["mean_thickness_um"] == pytest.approx(5 * scan.region.sum(1).mean(), rel=0.07)


def test_a_spacing_given_in_another_order_than_the_axes_names_their_order(eye, infer_choroid):
    with pytest.raises(InputError, match="order of the scan's axes: down, across, between"):
        infer_choroid(eye.image.transpose(1, 0, 2), spacing_mm=eye.spacing_mm)
    facts = infer_choroid(eye.image.T, spacing_mm=eye.spacing_mm, spacing_source="given")[2]
    assert "stored as between, down, across" in facts["doubts"][0]


def test_without_a_spacing_one_is_estimated_but_nothing_is_measured_in_it(eye, dice):
    result = segment("choroid", eye.image.T)
    assert dice(result.region > 0, eye.region.T) > 0.92
    assert result.measurements["working_spacing_mm"][1] == pytest.approx(0.0045, rel=0.3)
    assert result.measurements["mean_thickness_um"] is None


def test_a_spacing_that_contradicts_the_retina_is_refused(eye, infer_choroid):
    with pytest.raises(InputError, match="spacing doesn't fit"):
        infer_choroid(eye.image, spacing_mm=(0.16, 0.045, 0.2))


def test_the_users_region_is_kept_as_it_is_even_without_a_retina(phantom, infer_choroid, dice):
    image, vessels, region = (part[:, 98:].copy() for part in phantom[:3])
    region[:30] = region[..., 2] = False
    found, choroid, facts = infer_choroid(image, spacing_mm=phantom[3], region=region[None])
    np.testing.assert_array_equal(choroid, region)
    assert dice(found, vessels & region) > 0.85
    assert facts["region_source"] == "user"


@pytest.mark.parametrize("blur", [0, 3, 20, (60, 3)])
@pytest.mark.parametrize("meta", [{}, {"spacing_mm": (0.012, 0.004)}])
def test_noise_clouds_and_stripes_are_refused(blur, meta, infer_choroid):
    with pytest.raises(InputError, match="no retina"):
        infer_choroid(gaussian_filter(np.random.default_rng(0).random((400, 330)), blur), **meta)


@needs_real_data
@pytest.mark.parametrize("folder", ["angio/xcad", "fundus/stare"])
def test_other_medical_images_are_refused(folder):
    with pytest.raises(InputError, match="no retina"):
        segment("choroid", min((REAL / folder / "val/images").iterdir()))


@needs_real_data
def test_a_real_pictures_choroid_has_the_published_area():
    region = segment("choroid", REAL / "oct/pictures/choroidalyzer_image1.png", spacing=(0.01149, 0.00387)).region
    assert region[:, 384 - 261 : 384 + 261].sum() * 0.01149 * 0.00387 == pytest.approx(1.356, rel=0.15)


def test_the_sample_eye_fills_the_etdrs_grid(generated_samples):
    (scan,) = (generated_samples("choroid") / "images").iterdir()
    sectors = segment("choroid", scan).measurements["etdrs"]
    assert [sector["thickness_um"] is not None for sector in sectors.values()] == [True] * 9


def test_the_threshold_marks_the_expected_share_of_doubtful_voxels():
    # Evenly spread from 0 to 0.6, they expect 30% to be vessel: those above 0.42.
    assert fair_threshold(np.linspace(0, 0.6, 5000)) == pytest.approx(0.42, abs=0.002)
    assert fair_threshold(np.array([0.0, 1, 1])) == pytest.approx(0.5, abs=0.002)
    assert fair_threshold(np.linspace(0, 0.1, 500)) == 0.25

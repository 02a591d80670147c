import json

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from monai.data import MetaTensor
from scipy import ndimage

from vessel_monai.errors import InputError
from vessel_monai.measure import MeasureAngiogramd
from vessel_monai.measure.angiogram import measure_angiogram
from vessel_monai.measure.phantoms import healthy_tree, radiograph, tube

SHAPE = (240, 150)


def picture(*tubes, shape=SHAPE):
    return radiograph(np.random.default_rng(0), tubes, shape)


def artery(diameter):
    return tube((10, 30), 0.35, 225, diameter, swing=0.2)


@pytest.mark.parametrize("diameter", [4, 7, 12, 20])
def test_diameters_are_right_to_half_a_pixel(diameter):
    result = measure_angiogram(*picture(artery(diameter)))
    assert result["mean_diameter_px"] == pytest.approx(diameter, abs=0.5)
    assert result["stenoses"] == result["doubts"] == []


@pytest.mark.parametrize("change, error", [(ndimage.binary_dilation, 0.5), (ndimage.binary_erosion, 1)])
def test_the_image_corrects_a_mask_that_is_two_pixels_off(change, error):
    image, mask = picture(artery(10))
    assert measure_angiogram(image, change(mask))["mean_diameter_px"] == pytest.approx(10, abs=error)


@pytest.mark.parametrize("percent", [30, 55, 80])
def test_a_narrowing_has_its_depth_and_place(percent):
    vessel = artery(15).narrowed(percent, 24, share=0.4)
    (stenosis,) = measure_angiogram(*picture(vessel))["stenoses"]
    assert stenosis["percent_diameter"] == pytest.approx(percent, abs=5)
    assert stenosis["reference_diameter_px"] == pytest.approx(15, abs=1)
    assert (stenosis["column"], stenosis["row"]) == pytest.approx(vessel.points[vessel.diameters.argmin()], abs=6)
    assert stenosis["reliable"]


def test_a_narrowing_in_a_flat_opaque_band_is_right_too():
    _, mask = picture(artery(16).narrowed(60, 24))
    image = cv2.GaussianBlur(180 - 90 * mask.astype(np.float32), (0, 0), 1)
    image += np.random.default_rng(0).normal(0, 4, SHAPE)
    assert measure_angiogram(image, mask)["max_stenosis_percent"] == pytest.approx(60, abs=5)


def test_a_narrowing_is_found_where_the_mask_breaks():
    vessel = artery(16).narrowed(80, 24)
    image, mask = picture(vessel)
    column = int(vessel.points[vessel.diameters.argmin(), 0])
    mask[column - 5 : column + 6] = False
    (stenosis,) = measure_angiogram(image, mask)["stenoses"]
    assert stenosis["percent_diameter"] == pytest.approx(80, abs=8)


def test_a_tight_throat_is_measured_although_the_mask_runs_across_it():
    image, _ = radiograph(np.random.default_rng(0), [artery(20).narrowed(80, 16)], SHAPE, noise=1)
    _, bridging = picture(artery(20).narrowed(45, 16))
    assert measure_angiogram(image, bridging)["max_stenosis_percent"] == pytest.approx(80, abs=5)


def test_a_frayed_mask_is_no_narrowing_where_the_image_shows_none():
    image, _ = picture(artery(16))
    _, frayed = picture(artery(16).narrowed(70, 24))
    assert measure_angiogram(image, frayed)["stenoses"] == []


def test_a_narrowing_that_the_mask_lacks_is_unreliable():
    image, _ = picture(artery(16).narrowed(28, 24))
    (stenosis,) = measure_angiogram(image, ndimage.binary_erosion(picture(artery(16))[1]))["stenoses"]
    assert "hardly narrows" in stenosis["caution"]


def test_where_the_image_shows_no_vessel_the_mask_is_measured_and_doubted():
    noise, _ = picture(tube((0, 0), 0, 5, 1))
    result = measure_angiogram(noise, picture(artery(16).narrowed(50, 24))[1])
    assert result["max_stenosis_percent"] == pytest.approx(50, abs=8)
    assert "not clear dark lines" in result["doubts"][0]


@pytest.mark.parametrize(
    "spoil, colourfulness, sign",
    [
        (np.invert, 0, "inverted"),
        (lambda image: image + np.random.default_rng(0).normal(0, 50, SHAPE), 0, "noise"),
        (np.asarray, 0.8, "colour"),
    ],
)
def test_an_unfamiliar_image_is_doubted_with_its_sign(spoil, colourfulness, sign):
    image, mask = picture(artery(10))
    (doubt,) = measure_angiogram(spoil(image), mask, colourfulness=colourfulness)["doubts"]
    assert doubt.startswith("an image unlike the training data") and sign in doubt


def test_no_candidate_is_reliable_in_an_unfamiliar_image():
    result = measure_angiogram(*picture(artery(16).narrowed(60, 24)), colourfulness=0.8)
    assert (result["stenosis_count"], result["max_reliable_stenosis_percent"]) == (1, None)


def test_a_narrowing_in_a_thin_vessel_is_unreliable():
    (stenosis,) = measure_angiogram(*picture(artery(8).narrowed(55, 20)))["stenoses"]
    assert not stenosis["reliable"] and "under 12 px" in stenosis["caution"]


def test_ends_forks_and_crossings_are_not_stenoses():
    trunk = tube((15, 70), 0, 90, 16)
    forks = [tube(trunk.points[-1], heading, 115, diameter, 0.3) for heading, diameter in ((-0.4, 13), (0.5, 11))]
    result = measure_angiogram(*picture(trunk, *forks, tube((55, 10), 1.5, 130, 7)))
    assert (result["branch_count"], result["branch_points"], result["crossings"]) == (6, 1, 1)
    assert result["stenoses"] == []


@pytest.mark.parametrize("seed", range(3))
def test_healthy_trees_have_no_tight_candidate(seed):
    tubes = healthy_tree(np.random.default_rng(seed), (20, 90), 0.4, 14)
    assert (measure_angiogram(*picture(*tubes, shape=(400, 330)))["max_stenosis_percent"] or 0) < 50


def test_a_half_circle_has_its_length_and_tortuosity():
    across, down = np.indices(SHAPE)
    mask = (np.abs(np.hypot(across - 120, down - 20) - 100) < 2.5) & (down >= 20)
    (branch,) = measure_angiogram(200.0 - 80 * mask, mask)["branches"]
    assert branch["length_px"] == pytest.approx(100 * np.pi, rel=0.02)
    assert branch["tortuosity"] == pytest.approx(np.pi / 2, rel=0.02)


@pytest.mark.parametrize("turned", [False, True])
def test_millimetres_follow_each_axis_and_need_a_spacing(turned):
    image, mask = (array.T if turned else array for array in picture(tube((20, 60.5), 0, 200, 10)))
    along, across = (0.3, 0.2) if turned else (0.2, 0.3)
    result = measure_angiogram(image, mask, (0.2, 0.3))
    assert result["mean_diameter_mm"] == pytest.approx(10 * across, rel=0.04)
    assert result["centreline_length_mm"] == pytest.approx(200 * along, rel=0.04)
    assert {value for key, value in measure_angiogram(image, mask).items() if key.endswith("_mm")} == {None}


def test_a_large_frame_is_measured_in_its_own_pixels():
    image, mask = picture(artery(14).narrowed(50, 24))
    image, mask = (np.kron(array, np.ones((5, 5), array.dtype)) for array in (image, mask))
    (stenosis,) = measure_angiogram(image, mask)["stenoses"]
    assert stenosis["reference_diameter_px"] == pytest.approx(70, abs=4)
    assert stenosis["percent_diameter"] == pytest.approx(50, abs=6)


def measured_cine(filled_columns, **meta):
    image, mask = picture(artery(12))
    masks = np.stack([mask & (np.arange(SHAPE[0]) < columns)[:, None] for columns in filled_columns], axis=-1)
    images = np.stack([image] * len(filled_columns), axis=-1)
    return MeasureAngiogramd()({"image": MetaTensor(torch.tensor(images)[None], meta=meta), "pred": masks[None]})[
        "result"
    ]


def test_a_cine_is_measured_at_its_peak_and_not_at_a_spike():
    result = measured_cine([0, 240, 0, 0, 60, 120, 170, 180, 170, 90, 30])
    assert (result["key_frame"], result["key_frame_source"]) == (7, "automatic")
    assert result["vessel_fraction"] == pytest.approx(result["filling_curve"][7], abs=1e-5)


def test_a_given_key_frame_wins():
    result = measured_cine([0, 120, 240], key_frame=1)
    assert (result["key_frame"], result["key_frame_source"]) == (1, "given")
    assert result["centreline_length_px"] == pytest.approx(115, abs=12)
    with pytest.raises(InputError, match="key frame 3"):
        measured_cine([0, 120, 240], key_frame=3)


def test_a_run_with_only_a_catheter_has_no_contrast():
    result = measured_cine([40] * 10)
    assert (result["has_contrast"], result["key_frame"], result["vessel_fraction"]) == (False, None, None)
    assert result["doubts"][0].startswith("no contrast")


def test_a_run_that_is_full_throughout_is_measured_and_doubted():
    result = measured_cine([240] * 10)
    assert result["mean_diameter_px"] == pytest.approx(12, abs=0.5)
    assert result["doubts"][0].startswith("the filling never rises")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(16, 70), st.integers(16, 70), st.floats(0, 4), st.floats(-3, 3))
def test_any_mask_gives_plain_finite_results_inside_the_image(seed, width, height, smoothing, level):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(width, height)), smoothing)
    mask = field > level * field.std()
    result = measure_angiogram(rng.normal(size=mask.shape) - 3 * mask, mask, (0.2, 0.3))
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert result["vessel_fraction"] == pytest.approx(mask.mean(), rel=1e-4)
    assert all(0 <= each["column"] < width and 0 <= each["row"] < height for each in result["stenoses"])

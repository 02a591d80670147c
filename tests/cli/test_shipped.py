"""With the shipped angiography weights."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import write_dicom
from pydicom import uid
from toy_inference import load, save

import vessel_monai
from vessel_monai.cli import main
from vessel_monai.io import read_label
from vessel_monai.measure.phantoms import radiograph, tube
from vessel_monai.metrics import score_pair


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--kind", "angio", "--output", str(folder)]) == 0
    return folder / "angio"


def test_the_demo_finds_the_simulated_vessels(demo, run):
    assert run(f"evaluate {demo}/results {demo}/samples/labels --json scores.json")[0] == 0
    assert json.loads(Path("scores.json").read_text())["mean"]["dice"] > 0.6
    assert (demo / "results/report.html").is_file()


def test_the_fundus_demo_finds_a_plausible_share_of_vessels_in_a_real_eye(tmp_path):
    assert main(["demo", "--kind", "fundus", "--output", str(tmp_path)]) == 0
    # Readers mark 7 to 13% of the field in the public sets.
    assert 0.05 < json.loads((tmp_path / "fundus/results/real_retina.json").read_text())["vessel_density"] < 0.15


def test_the_same_pixels_give_the_same_mask_in_every_form_and_interface(demo, run):
    pixels = load(min((demo / "samples/images").iterdir()))[16:-48]
    deep = pixels.astype(np.uint16) * 16
    save("in/plain.png", pixels)
    save("in/colour.BMP", np.dstack([pixels] * 3))
    save("in/deep.tif", deep)
    write_dicom(Path("in/inverted"), 4095 - deep, BitsStored=12, PhotometricInterpretation="MONOCHROME1")
    write_dicom(Path("in/compressed"), deep, syntax=uid.JPEGLSLossless, BitsStored=12)
    write_dicom(Path("in/signed"), deep.astype(np.int16) - 2048, RescaleSlope=1, RescaleIntercept=2048)
    nibabel.Nifti1Image(np.float32(pixels.T[..., None] / 255), np.eye(4)).to_filename("in/float.nii.gz")
    sitk.WriteImage(sitk.GetImageFromArray(pixels), "in/itk.nrrd")
    assert run("copy angio copied")[0] == 0
    assert run("segment angio in -o out --bundle copied")[0] == 0
    expected = vessel_monai.segment("angio", pixels).mask
    assert expected.mean() > 0.005
    np.testing.assert_array_equal(load("out/plain_mask.png"), 255 * expected)
    dice = {
        path.name: score_pair(read_label(path)[0], expected.T, metrics=["dice"])["dice"]
        for path in Path("out").glob("*_mask.*")
    }
    assert len(dice) == 8
    assert min(dice.values()) >= 0.99, dice


@pytest.mark.parametrize("diameter", [4, 7, 18])
def test_a_lone_tube_is_found_and_measured_within_a_pixel(diameter):
    image, _ = radiograph(np.random.default_rng(diameter), [tube((40, 150), 0.3, 430, diameter, swing=0.3)])
    measured = vessel_monai.segment("angio", image.T).measurements
    assert measured["mean_diameter_px"] == pytest.approx(diameter, abs=1)
    assert 0.8 < measured["centreline_length_px"] / 430 < 1.05

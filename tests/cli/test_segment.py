import csv
import gzip
import json
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from dicom_files import IDENTIFIERS, write_dicom
from toy_inference import angiogram, cine, cine_truth, load, save, vessel_truth


def result(name):
    return json.loads(Path(f"out/{name}.json").read_text())


def summary():
    with open("out/summary.csv", encoding="utf-8-sig", newline="") as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def test_results_mirror_the_input(run):
    save("in/p1/f.png", angiogram())
    save("in/p2/f.png", angiogram(3))
    write_dicom(Path("in/1.2.840.7"), cine(), ImagerPixelSpacing=[0.3, 0.2])
    assert run("segment angio in --output out")[0] == 0
    np.testing.assert_array_equal(load("out/p1/f_mask.png"), 255 * vessel_truth())
    np.testing.assert_array_equal(load("out/p2/f_mask.png"), 255 * vessel_truth(3))
    np.testing.assert_array_equal(nibabel.load("out/1.2.840.7_mask.nii.gz").dataobj, cine_truth().T)
    assert load("out/p1/f_overlay.png").ndim == 3
    assert result("p1/f")["vessel_fraction"] == pytest.approx(vessel_truth().mean(), abs=1e-4)
    assert result("p1/f")["bundle_version"] == "1.2.3"
    measured = result("1.2.840.7")
    assert (measured["spacing_mm"], measured["detector_spacing_mm"]) == (None, [0.2, 0.3])
    assert measured["mean_diameter_mm"] is None
    assert list(summary()) == ["1.2.840.7", "p1/f", "p2/f"]
    assert "p2/f" in Path("out/report.html").read_text()


def test_the_table_wins_over_the_option_which_wins_over_the_header(run):
    for name in "ab":
        write_dicom(Path(f"in/{name}.dcm"), cine(), PixelSpacing=[0.3, 0.2])
    Path("cases.csv").write_text("name,spacing_mm,key_frame\na.dcm,0.11 x 0.12,2\n")
    run("segment angio in -o out")
    assert (result("b")["spacing_mm"], result("b")["spacing_source"][:5]) == ([0.2, 0.3], "DICOM")
    run("segment angio in -o out --spacing 0.21,0.22 --cases cases.csv")
    assert [result("a")[key] for key in ("spacing_mm", "spacing_source", "key_frame")] == [
        [0.11, 0.12],
        "cases table",
        2,
    ]
    assert (result("b")["spacing_mm"], result("b")["spacing_source"]) == ([0.21, 0.22], "--spacing")


def test_an_implausible_header_is_refused_until_a_spacing_is_given(run):
    nibabel.Nifti1Image(cine().T, np.diag([12, 4, 50, 1])).to_filename("a.nii")
    status, lines = run("segment choroid a.nii -o out")
    assert status == 1
    assert "micrometres" in lines[0]
    assert run("segment choroid a.nii -o out --spacing 0.012,0.004,0.05")[0] == 0
    assert nibabel.load("out/a_region.nii.gz").header.get_zooms() == (12, 4, 50)


def test_a_cine_whose_frames_come_first_is_refused(run):
    nibabel.Nifti1Image(cine(20)[:, :, :40], np.eye(4)).to_filename("a.nii")
    status, lines = run("segment angio a.nii -o out")
    assert status == 1
    assert "20×40×40" in lines[0]


def test_no_identifier_gets_out_but_in_the_dicom_seg_that_was_asked_for(run):
    write_dicom(Path("in/good"), cine())
    write_dicom(Path("in/bad"), cine(), NumberOfFrames=9)
    status, lines = run("segment angio in -o out --dicom-seg")
    assert status == 1
    seg = pydicom.dcmread("out/good_seg.dcm")
    np.testing.assert_array_equal(seg.pixel_array, cine_truth())
    assert seg.PatientID == IDENTIFIERS["PatientID"]
    files = [path for path in Path("out").rglob("*") if path.is_file() and path.suffix != ".dcm"]
    contents = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files]
    everything = b"".join([*contents, *map(str.encode, lines)])
    for identifier in (*IDENTIFIERS.values(), "Quixote", seg.SourceImageSequence[0].ReferencedSOPInstanceUID):
        assert identifier.encode() not in everything


def test_file_names_stay_text(run):
    for name in ("=1+1", "<b id=x>", "é, ü"):
        save(f"$in/{name}.png", angiogram())
    assert run("segment angio $in -o @out")[0] == 0
    Path("@out").rename("out")
    assert set(summary()) == {"'=1+1", "<b id=x>", "é, ü"}
    assert "<b id=x>" not in Path("out/report.html").read_text()


def test_own_regions_are_used_and_a_missing_one_is_named(run):
    region = np.zeros_like(vessel_truth())
    region[4:34] = 255
    for name in "ab":
        save(f"in/{name}.png", angiogram())
    save("regions/a_region.png", region)
    status, lines = run("segment choroid in -o out --regions regions")
    assert status == 1
    assert "there is no b_region" in lines[0]
    np.testing.assert_array_equal(load("out/a_region.png"), region)
    assert result("a")["cvi"] == pytest.approx(vessel_truth().sum() / (30 * 56), abs=1e-4)

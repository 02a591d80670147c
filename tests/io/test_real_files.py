from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image

from vessel_monai.io import find_scans, read_scan
from vessel_monai.io.dicom_seg import write_dicom_seg

DATA = Path(__file__).resolve().parents[3] / "shared/data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real data is not here")


def test_five_codecs_hold_one_angiogram():
    expected = pydicom.dcmread(DATA / "formats/XA1_RLE").pixel_array
    for codec in ("RLE", "J2KR", "JLSL", "JPLL"):
        np.testing.assert_array_equal(read_scan(DATA / f"formats/XA1_{codec}").numpy()[0].T, expected)
    lossy = read_scan(DATA / "formats/XA1_JPLY").numpy()[0].T
    assert np.corrcoef(lossy.ravel(), expected.ravel())[0, 1] > 0.99


def test_the_cine_has_no_spacing_and_takes_a_dicom_seg(tmp_path):
    scan = read_scan(DATA / "formats/xa_cine.dcm")
    assert scan.shape == (1, 512, 512, 96)
    assert "spacing_mm" not in scan.meta
    mask = (scan.numpy()[0] < 60).view(np.uint8)
    write_dicom_seg(tmp_path / "seg.dcm", {"mask": mask}, [DATA / "formats/xa_cine.dcm"], "1")
    np.testing.assert_array_equal(pydicom.dcmread(tmp_path / "seg.dcm").pixel_array, mask.T)


def test_an_ascii_pgm():
    words = [line for line in (DATA / "formats/ascii.pgm").read_text().splitlines() if not line.startswith("#")]
    values = np.array(" ".join(words).split()[4:], int).reshape(300, 300)
    np.testing.assert_array_equal(read_scan(DATA / "formats/ascii.pgm").numpy()[0].T, values)


@pytest.mark.parametrize(("name", "pattern"), [("line_00", None), ("circle", "circle")])
def test_spectralis_scans_come_with_spacing_and_side(name, pattern):
    scan = read_scan(DATA / f"oct/spectralis/{name}.vol")
    assert scan.shape[2:] == (496,)
    assert scan.meta["spacing_mm"][1] == pytest.approx(0.00387, abs=1e-5)
    assert scan.meta["eye_side"] in ("left", "right")
    assert scan.meta.get("scan_pattern") == pattern


def test_the_cube_is_one_volume_in_numeric_order():
    (cube,) = find_scans(DATA / "oct/optovue_cube", "choroid")
    assert [path.stem for path in cube.files] == [str(number) for number in range(1, 401)]
    tenth = np.array(Image.open(DATA / "oct/optovue_cube/10.png").convert("L"))
    np.testing.assert_array_equal(read_scan(cube.files[:12]).numpy()[0, :, :, 9].T, tenth)


@pytest.mark.parametrize("folder", ["xcad/test/images", "dca1/test/images", "unlabelled/nj"])
def test_different_patients_are_not_a_cine_even_when_numbered_in_a_row(tmp_path, folder):
    for number, path in enumerate(sorted((DATA / "angio" / folder).iterdir())):
        (tmp_path / f"{number}{path.suffix}").symlink_to(path)
    assert all(len(scan.files) == 1 for scan in find_scans(tmp_path, "angio"))


def test_the_frames_of_a_run_are_a_cine(tmp_path):
    for number, frame in enumerate(read_scan(DATA / "formats/xa_cine.dcm").numpy()[0].T[20:50:3]):
        Image.fromarray(frame).save(tmp_path / f"{number}.bmp")
    assert [len(scan.files) for scan in find_scans(tmp_path, "angio")] == [10]

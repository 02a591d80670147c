import struct
import zlib

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from dicom_files import write_dicom
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from toy_inference import angiogram, cine, save, vessel_truth

from vessel_monai.errors import InputError
from vessel_monai.io import read_label, read_scan

quickly = settings(max_examples=40, deadline=None, derandomize=True)
VOLUME_EXTENSIONS = [".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".tif", ".dcm"]


def write_volume(path, pixels, spacing=None):
    """([frame,] row, column) by each format's usual library."""
    if path.suffix == ".tif":
        tifffile.imwrite(path, pixels, photometric="minisblack")
    elif path.suffix == ".dcm":
        write_dicom(path, pixels)
    else:
        image = sitk.GetImageFromArray(pixels)
        image.SetSpacing(spacing or [1] * pixels.ndim)
        sitk.WriteImage(image, path)
    return path


@quickly
@given(
    shape=st.lists(st.integers(2, 12), min_size=2, max_size=3),
    dtype=st.sampled_from(["u1", "u2", "i2"]),
    extension=st.sampled_from(VOLUME_EXTENSIONS),
)
def test_every_format_gives_the_pixels_in_monai_order(tmp_path_factory, shape, dtype, extension):
    limits = np.iinfo(dtype)
    pixels = np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype, endpoint=True)
    scan = read_scan(write_volume(tmp_path_factory.mktemp("scan") / f"a{extension}", pixels))
    np.testing.assert_array_equal(scan.numpy()[0].T, pixels)
    assert "spacing_mm" not in scan.meta


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "L"),
        ("a.png", "RGB"),
        ("a.png", "RGBA"),
        ("a.png", "LA"),
        ("a.png", "P"),
        ("é ü.PNG", "L"),
        ("a.TIF", "RGB"),
        ("a.tiff", "P"),
        ("a.bmp", "L"),
        ("a.pgm", "L"),
        ("a.gif", "L"),
    ],
)
def test_grey_is_the_same_however_it_is_saved(tmp_path, name, mode):
    Image.fromarray(angiogram()).convert(mode).save(tmp_path / name, dpi=(300, 300))
    scan = read_scan(tmp_path / name, colour=True)
    np.testing.assert_array_equal(scan.numpy(), angiogram().T[None])
    assert "spacing_mm" not in scan.meta


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_twelve_bits_in_sixteen_keep_their_values(tmp_path, name):
    pixels = angiogram().astype(np.uint16) * 16 + 3
    np.testing.assert_array_equal(read_scan(save(tmp_path / name, pixels)).numpy()[0].T, pixels)


def test_a_photograph_is_turned_as_its_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    scan = read_scan(save(tmp_path / "a.png", angiogram(), exif=exif))
    np.testing.assert_array_equal(scan.numpy()[0].T, np.rot90(angiogram(), -1))


@pytest.mark.parametrize(("orientation", "turns"), [(None, 0), (1, 0), (3, 2), (6, -1), (8, 1)])
def test_a_colour_jpeg_keeps_its_colours_and_is_turned_once(tmp_path, orientation, turns):
    rows, columns = np.indices((40, 64))
    colours = np.dstack([100 + 2 * columns, 20 + 3 * rows, 60 - rows]).astype(np.uint8)
    exif = Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    path = save(tmp_path / "é.jpg", colours, exif=exif, quality=98)
    np.testing.assert_allclose(read_scan(path, colour=True).numpy().T, np.rot90(colours, turns), atol=5)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="truncated"):
        read_scan(path, colour=True)


def test_colour_in_a_single_row_is_kept():
    pixels = np.dstack([angiogram()] * 3)
    pixels[5, :, 2] //= 2
    assert len(read_scan(pixels, colour=True)) == 3


@pytest.mark.parametrize("extension", [".nii.gz", ".nrrd", ".mha"])
def test_a_headers_spacing_is_across_down_between(tmp_path, extension):
    scan = read_scan(write_volume(tmp_path / f"a{extension}", cine(), (0.012, 0.004, 0.05)))
    assert scan.meta["spacing_mm"] == (0.012, 0.004, 0.05)


def test_a_headers_unit_is_honoured(tmp_path):
    image = nibabel.Nifti1Image(cine().T, np.diag([12, 4, 50, 1]))
    image.header.set_xyzt_units("micron")
    image.to_filename(tmp_path / "a.nii")
    calibration = {"unit": "um", "spacing": 50, "axes": "ZYX"}
    tifffile.imwrite(tmp_path / "a.tif", cine(), imagej=True, resolution=(1 / 12, 1 / 4), metadata=calibration)
    for name in ("a.nii", "a.tif"):
        assert read_scan(tmp_path / name).meta["spacing_mm"] == pytest.approx((0.012, 0.004, 0.05))


@quickly
@given(extension=st.sampled_from([*VOLUME_EXTENSIONS, ".png", ".jpg", ".pgm"]), share=st.floats(0, 0.9))
def test_a_truncated_file_is_refused(tmp_path_factory, extension, share):
    path = tmp_path_factory.mktemp("cut") / f"a{extension}"
    write_volume(path, cine()) if extension in VOLUME_EXTENSIONS else save(path, angiogram())
    cut = path.with_suffix(".raw") if extension == ".mhd" else path
    cut.write_bytes(cut.read_bytes()[: int(share * cut.stat().st_size)])
    with pytest.raises(InputError, match=r"truncated|empty|damaged"):
        read_scan(path)


def test_blank_and_non_finite_images_are_refused(tmp_path):
    with pytest.raises(InputError, match="blank: every pixel is 7"):
        read_scan(save(tmp_path / "a.png", np.full((20, 30), 7, np.uint8)))
    pixels = angiogram().astype(np.float32)
    pixels[3, 4:6] = np.nan, np.inf
    with pytest.raises(InputError, match="2 pixels are NaN or infinite"):
        read_scan(save(tmp_path / "a.tif", pixels))


def write_huge_header(path):
    """A few bytes that promise far more than the limits."""
    if path.suffix == ".png":
        content = bytearray(save(path, angiogram()).read_bytes())
        content[16:24] = struct.pack(">II", 9000, 9000)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        path.write_bytes(content)
    elif path.suffix == ".dcm":
        write_dicom(path, cine(), syntax=uid.JPEGBaseline8Bit, Rows=4096, Columns=4096, NumberOfFrames=9000)
    elif path.suffix == ".nii":
        header = nibabel.Nifti1Header()
        header.set_data_shape((4096, 4096, 4096))
        path.write_bytes(header.binaryblock + bytes(64))
    elif path.suffix == ".nrrd":
        path.write_text("NRRD0004\ntype: uint8\ndimension: 3\nsizes: 64 64 900000\nencoding: raw\n\n")
    else:
        tifffile.imwrite(path, angiogram(), metadata=None)
        with tifffile.TiffFile(path, mode="r+") as tiff:
            tiff.pages[0].tags["ImageWidth"].overwrite(60_000_000)
    return path


@pytest.mark.parametrize("extension", [".png", ".dcm", ".nii", ".nrrd", ".tif"])
def test_a_size_over_the_limit_is_refused_from_the_header(tmp_path, extension):
    with pytest.raises(InputError, match="over the limit"):
        read_scan(write_huge_header(tmp_path / f"a{extension}"))


def in_palette(colours):
    picture = Image.fromarray(vessel_truth())
    picture.putpalette(colours)
    return picture


def antialiased():
    shades = vessel_truth() * np.uint8(255)
    shades[5, 5:45], shades[6, 5:45] = 90, 170
    return Image.fromarray(shades)


@pytest.mark.parametrize(
    "picture",
    [
        Image.fromarray(vessel_truth()),
        Image.fromarray(vessel_truth() * 255),
        Image.fromarray(vessel_truth() > 0),
        Image.fromarray(vessel_truth().astype(np.uint16) * 65535),
        Image.fromarray(vessel_truth()[..., None] * np.uint8([0, 0, 200])),
        Image.fromarray(vessel_truth()[..., None] * np.uint8([0, 0, 0, 255])),
        in_palette([0, 0, 0, 128, 0, 0]),
        in_palette([68, 1, 84, 253, 231, 37]),
        in_palette([255, 255, 255, 255, 0, 0]),
        antialiased(),
    ],
)
def test_a_label_is_the_same_however_it_is_saved(tmp_path, picture):
    picture.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_label(tmp_path / "a.png").numpy()[0].T, vessel_truth())


def test_a_label_may_have_a_singleton_third_axis_or_be_empty(tmp_path):
    nibabel.Nifti1Image(vessel_truth().T[..., None].astype(np.float32), np.eye(4)).to_filename(tmp_path / "a.nii")
    np.testing.assert_array_equal(read_label(tmp_path / "a.nii").numpy()[0].T, vessel_truth())
    assert not read_label(save(tmp_path / "a.png", 0 * vessel_truth())).any()

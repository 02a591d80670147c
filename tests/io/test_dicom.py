import imagecodecs
import numpy as np
import pytest
from dicom_files import ENHANCED_XA, LOSSLESS, OCT, PHOTOGRAPH, groups, oct_geometry, write_dicom
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from toy_inference import angiogram, cine

from vessel_monai.errors import InputError
from vessel_monai.io import find_images, find_scans, read_scan


def as_stored(scan):
    return scan.numpy()[0].T


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(2, 4), st.integers(3, 21), st.integers(3, 21)),
    bits=st.integers(8, 16),
    syntax=st.sampled_from(LOSSLESS),
    inverted=st.booleans(),
)
def test_any_depth_and_lossless_codec_gives_the_stored_pixels(tmp_path_factory, shape, bits, syntax, inverted):
    pixels = np.random.default_rng(bits).integers(0, 2**bits, shape).astype(np.uint8 if bits == 8 else np.uint16)
    stored = 2**bits - 1 - pixels if inverted else pixels
    photometric = "MONOCHROME1" if inverted else "MONOCHROME2"
    path = tmp_path_factory.mktemp("dicom") / "IM0001"
    write_dicom(path, stored, syntax=syntax, BitsStored=bits, PhotometricInterpretation=photometric)
    np.testing.assert_array_equal(as_stored(read_scan(path)), pixels)


def test_bits_above_the_stored_ones_are_ignored(tmp_path):
    pixels = angiogram().astype(np.uint16) * 16
    write_dicom(tmp_path / "a", pixels | 0x8000, BitsStored=12)
    np.testing.assert_array_equal(as_stored(read_scan(tmp_path / "a")), pixels)


def test_signed_pixels_are_rescaled(tmp_path):
    write_dicom(tmp_path / "a", angiogram().astype(np.int16) - 300, RescaleSlope=2, RescaleIntercept=600)
    np.testing.assert_array_equal(as_stored(read_scan(tmp_path / "a")), angiogram() * 2.0)


@pytest.mark.parametrize(
    ("syntax", "photometric", "tolerance"),
    [
        (uid.ExplicitVRLittleEndian, "RGB", 0),
        (uid.JPEG2000Lossless, "RGB", 0),
        (uid.JPEGBaseline8Bit, "YBR_FULL_422", 8),
    ],
)
def test_a_photograph_keeps_its_colours(tmp_path, syntax, photometric, tolerance):
    photo = np.broadcast_to(np.uint8([190, 90, 30]), (24, 40, 3)) + np.arange(40, dtype=np.uint8)[:, None]
    write_dicom(
        tmp_path / "a",
        photo,
        PHOTOGRAPH,
        syntax,
        colour=True,
        PhotometricInterpretation=photometric,
        ImageLaterality="L",
    )
    scan = read_scan(tmp_path / "a", colour=True)
    assert np.abs(scan.numpy().T.astype(int) - photo).max() <= tolerance
    assert scan.meta["eye_side"] == "left"


DETECTOR = {"ImagerPixelSpacing": [0.3, 0.2]}


@pytest.mark.parametrize(
    ("attributes", "at_patient", "at_detector"),
    [
        ({}, None, None),
        ({"PixelSpacing": [1, 1]}, None, None),
        ({"PixelSpacing": [0, 0]}, None, None),
        ({"PixelSpacing": [0.3, 0.2]}, (0.2, 0.3), None),
        (DETECTOR, None, (0.2, 0.3)),
        (DETECTOR | {"PixelSpacing": [0.3, 0.2]}, None, (0.2, 0.3)),
        (DETECTOR | {"PixelSpacing": [0.24, 0.16]}, (0.16, 0.24), (0.2, 0.3)),
        (DETECTOR | {"DistanceSourceToDetector": 1000, "DistanceSourceToPatient": 750}, (0.15, 0.225), (0.2, 0.3)),
        (DETECTOR | {"EstimatedRadiographicMagnificationFactor": 1}, None, (0.2, 0.3)),
    ],
)
def test_spacing_at_the_patient_is_told_from_the_detectors(tmp_path, attributes, at_patient, at_detector):
    meta = read_scan(write_dicom(tmp_path / "a", cine(), FrameTime=66.7, **attributes)).meta
    assert (meta.get("spacing_mm"), meta.get("detector_spacing_mm")) == (at_patient, at_detector)
    assert ("spacing_source" in meta) == (at_patient is not None)


def test_enhanced_xa_keeps_its_geometry_in_functional_groups(tmp_path):
    shared = groups(
        FramePixelDataPropertiesSequence=DETECTOR,
        XRayGeometrySequence={"DistanceSourceToDetector": 1200, "DistanceSourceToIsocenter": 600},
    )
    scan = read_scan(write_dicom(tmp_path / "a", cine(), ENHANCED_XA, SharedFunctionalGroupsSequence=[shared]))
    assert scan.shape == (1, 56, 40, 5)
    assert scan.meta["spacing_mm"] == (0.1, 0.15)


def write_oct_series(folder, depths, numbers):
    for frame, depth, number in zip(cine(len(depths)), depths, numbers, strict=True):
        path = folder / f"1.2.3.{number * 7 % 5}.{number}"
        write_dicom(path, frame, OCT, SeriesInstanceUID="1.2.3.9", InstanceNumber=number, **oct_geometry([depth]))


def test_oct_is_the_same_as_one_file_or_as_a_series(tmp_path):
    depths = [1, 1.05, 1.1, 1.15, 1.2]
    whole = read_scan(write_dicom(tmp_path / "whole", cine(), OCT, **oct_geometry(depths)))
    write_oct_series(tmp_path / "series", depths, range(1, 6))
    (scan,) = find_scans(tmp_path / "series", "choroid")
    ras = [[-0.012, 0, 0, -3], [0, 0, -0.05, -1], [0, -0.004, 0, 7], [0, 0, 0, 1]]
    for volume in (whole, read_scan(scan.files)):
        np.testing.assert_array_equal(as_stored(volume), cine())
        np.testing.assert_allclose(volume.affine, ras, atol=1e-9)
        assert volume.meta["spacing_mm"] == (0.012, 0.004, 0.05)


def test_a_missing_slice_is_refused(tmp_path):
    write_oct_series(tmp_path, [1, 1.05, 1.15, 1.2], [1, 2, 4, 5])
    with pytest.raises(InputError, match="not evenly spaced"):
        read_scan(tmp_path)


def test_an_export_folder_gives_its_images_only(tmp_path):
    image = write_dicom(tmp_path / "DICOM/S1/1.2.840.7", cine())
    write_dicom(tmp_path / "DICOMDIR", angiogram(), uid.MediaStorageDirectoryStorage)
    write_dicom(tmp_path / "DICOM/S2/1.2.840.8", angiogram(), uid.XRayRadiationDoseSRStorage)
    write_dicom(tmp_path / "DICOM/S2/1.2.840.9", angiogram(), uid.SegmentationStorage)
    (emptied := tmp_path / "DICOM/S3/1.2.840.10").parent.mkdir()
    for path in (emptied, tmp_path / "Thumbs.db", tmp_path / "README.TXT", tmp_path / "._a.png"):
        path.touch()
    assert find_images(tmp_path) == [image, emptied]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frames: [*frames[:2], b"\0" * 64, *frames[3:]], "frame 3 of 5 cannot be decoded"),
        (lambda frames: [*frames[:4], frames[4][:600]], "frame 5 of 5 cannot be decoded"),
        (lambda frames: [imagecodecs.jpeg8_encode(np.eye(9, dtype=np.uint8)), *frames[1:]], "frame 1 of 5"),
        (lambda frames: frames[:4], "truncated"),
    ],
)
def test_a_bad_frame_is_named(tmp_path, spoil, message):
    write_dicom(tmp_path / "a", cine(), syntax=uid.JPEGBaseline8Bit, spoil=spoil)
    with pytest.raises(InputError, match=message):
        read_scan(tmp_path / "a")


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_an_image_cut_anywhere_in_its_header_is_still_listed(tmp_path):
    whole = write_dicom(tmp_path / "whole", angiogram()).read_bytes()
    for length in range(132, 500, 3):
        (tmp_path / f"IM{length}").write_bytes(whole[:length])
    assert len(find_images(tmp_path)) == len(list(tmp_path.iterdir()))

import highdicom
import numpy as np
import pydicom
import pytest
from dicom_files import ENHANCED_XA, OCT, XA, oct_geometry, write_dicom
from toy_inference import angiogram, cine, cine_truth, vessel_truth

from vessel_monai.io.dicom_seg import write_dicom_seg


def read_back(path):
    """{(segment, source instance, source frame): pixels}, by the references alone."""
    dataset = pydicom.dcmread(path)
    frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
    found = {}
    for group, frame in zip(dataset.PerFrameFunctionalGroupsSequence, frames, strict=True):
        source = group.DerivationImageSequence[0].SourceImageSequence[0]
        holder = group if "SegmentIdentificationSequence" in group else dataset.SharedFunctionalGroupsSequence[0]
        segment = holder.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        found[segment, source.ReferencedSOPInstanceUID, source.get("ReferencedFrameNumber", 1)] = frame
    return found


def instance(path):
    return pydicom.dcmread(path).SOPInstanceUID


@pytest.mark.parametrize(
    ("storage", "geometry"), [(XA, {}), (ENHANCED_XA, {}), (OCT, {}), (OCT, oct_geometry([1.2, 1.15, 1.1, 1.05, 1]))]
)
def test_each_frame_refers_to_its_source_frame(tmp_path, storage, geometry):
    # 39 × 55 bits do not fill whole bytes.
    truth = cine_truth()[:, :39, :55]
    source = write_dicom(tmp_path / "source", cine()[:, :39, :55], storage, **geometry)
    write_dicom_seg(tmp_path / "seg.dcm", {"mask": truth.T}, [source], "1.0")
    found = read_back(tmp_path / "seg.dcm")
    np.testing.assert_array_equal([found[1, instance(source), number] for number in range(1, 6)], truth)
    segmentation = highdicom.seg.segread(tmp_path / "seg.dcm")
    by_frame = segmentation.get_pixels_by_source_frame(instance(source), [4, 2])
    np.testing.assert_array_equal(by_frame[..., 0], truth[[3, 1]])
    assert segmentation.StudyInstanceUID == "1.2.3.4.1"
    assert ("FrameOfReferenceUID" in segmentation) == bool(geometry)


@pytest.mark.parametrize("placed", [False, True])
def test_a_series_has_vessels_and_region_for_each_file(tmp_path, placed):
    sources = [
        write_dicom(
            tmp_path / f"{at}", frame, OCT, SeriesInstanceUID="1.2.9", **(oct_geometry([at / 10]) if placed else {})
        )
        for at, frame in enumerate(cine(3))
    ]
    masks = {"mask": cine_truth(3).T, "region": 1 - cine_truth(3).T}
    write_dicom_seg(tmp_path / "seg.dcm", masks, sources, "1.0")
    found = read_back(tmp_path / "seg.dcm")
    for segment, mask in enumerate(masks.values(), 1):
        np.testing.assert_array_equal([found[segment, instance(source), 1] for source in sources], mask.T)
    assert len(highdicom.seg.segread(tmp_path / "seg.dcm").get_source_image_uids()) == 3


def test_a_single_frame(tmp_path):
    source = write_dicom(tmp_path / "source", angiogram())
    write_dicom_seg(tmp_path / "seg.dcm", {"mask": vessel_truth().T}, [source], "1.0")
    np.testing.assert_array_equal(read_back(tmp_path / "seg.dcm")[1, instance(source), 1], vessel_truth())

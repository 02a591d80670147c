"""DICOM Segmentation objects. They belong to the patient's study, so they carry its identifiers."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path

import highdicom
import numpy as np
from highdicom.sr import CodedConcept
from pydicom import Dataset, config, uid
from pydicom.sr.codedict import codes
from pydicom.tag import Tag

from vessel_monai.errors import InputError
from vessel_monai.io import dicom_geometry as geometry
from vessel_monai.io.dicom import frame_count, read_dataset

ANATOMICAL_STRUCTURE = CodedConcept("91723000", "SCT", "Anatomical Structure")
SEGMENTS = {
    "mask": ("Vessels", CodedConcept("59820001", "SCT", "Blood vessel")),
    "region": ("Choroid", CodedConcept("68703001", "SCT", "Choroid")),
}
# Type 2 attributes: required, but they may be empty. Anonymisers often delete them.
MAY_BE_EMPTY = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "ReferringPhysicianName",
)
PLACEMENT = ("FrameOfReferenceUID", "ImagePositionPatient", "PerFrameFunctionalGroupsSequence")


def write_dicom_seg(path: Path, masks: Mapping[str, np.ndarray], sources: Sequence[Path], bundle_version: str) -> None:
    """Write masks of (column, row[, frame]), keyed as in SEGMENTS, with a reference to each source frame."""
    frames = [np.atleast_3d(mask).T for mask in masks.values()]
    # Both libraries quote a header value that they dislike, such as the patient's name, in a warning or an error.
    with warnings.catch_warnings(), config.disable_value_validation():
        warnings.simplefilter("ignore")
        try:
            headers = [_source_header(source) for source in sources]
            if _lies_in_the_patient(headers):
                segmentation = _segmentation(headers, frames, list(masks), bundle_version)
            else:
                first = [segment[:1] for segment in frames]
                segmentation = _segmentation([_first_frame(headers[0])], first, list(masks), bundle_version)
                _extend_to_all_frames(segmentation, headers, frames)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"its header lacks what a DICOM SEG needs ({type(error).__name__})") from None
        segmentation.save_as(path)


def _source_header(path: Path) -> Dataset:
    header = read_dataset(path)
    for keyword in MAY_BE_EMPTY:
        if keyword not in header:
            setattr(header, keyword, "")
    return header


def _lies_in_the_patient(headers: Sequence[Dataset]) -> bool:
    """Whether the frames are parallel slices with all the geometry that highdicom needs to place them."""
    first, frames = headers[0], frame_count(headers[0])
    positions = [tuple(position) for header in headers for position in geometry.frame_positions(header, frames) or ()]
    measures = (geometry.attribute(first, name, "PixelMeasuresSequence") for name in ("PixelSpacing", "SliceThickness"))
    directions = geometry.orientation(first)
    return (
        "FrameOfReferenceUID" in first
        and len(set(positions)) == len(headers) * frames
        and all(measures)
        and (len(headers) == 1 or "NumberOfFrames" not in first)
        and directions is not None
        and np.array_equal(directions, geometry.orientation(headers[-1], frames - 1))  # type: ignore[arg-type]
    )


def _segmentation(
    headers: Sequence[Dataset], frames: list[np.ndarray], roles: list[str], bundle_version: str
) -> Dataset:
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "vessel-monai", codes.DCM.ArtificialIntelligence, bundle_version
    )
    descriptions = [
        highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=SEGMENTS[role][0],
            segmented_property_category=ANATOMICAL_STRUCTURE,
            segmented_property_type=SEGMENTS[role][1],
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
        )
        for number, role in enumerate(roles, 1)
    ]
    return highdicom.seg.Segmentation(
        source_images=headers,
        pixel_array=np.stack(frames, axis=-1),
        segmentation_type="BINARY",
        segment_descriptions=descriptions,
        series_instance_uid=uid.generate_uid(),
        series_number=9000,
        sop_instance_uid=uid.generate_uid(),
        instance_number=1,
        manufacturer="vessel-monai",
        manufacturer_model_name="vessel-monai",
        software_versions=version("vessel-monai"),
        device_serial_number="0",
        series_description="Vessel segmentation, for research",
        omit_empty_frames=False,
    )


def _first_frame(header: Dataset) -> Dataset:
    single = deepcopy(header)
    for keyword in PLACEMENT:
        single.pop(keyword, None)
    single.NumberOfFrames = 1
    # highdicom looks for these measures in every kind of image that can have several frames, stated or not.
    single.SharedFunctionalGroupsSequence = [Dataset()]
    single.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence = [Dataset()]
    return single


def _extend_to_all_frames(segmentation: Dataset, headers: Sequence[Dataset], frames: list[np.ndarray]) -> None:
    """highdicom takes one frame where there is no place in the patient. PS3.3 A.51.5 allows many, tied by reference."""
    origins = [(header, number) for header in headers for number in range(1, frame_count(header) + 1)]
    groups = []
    for segment, pattern in enumerate(segmentation.PerFrameFunctionalGroupsSequence, 1):
        for position, (header, number) in enumerate(origins, 1):
            group = deepcopy(pattern)
            source = group.DerivationImageSequence[0].SourceImageSequence[0]
            source.ReferencedSOPInstanceUID = header.SOPInstanceUID
            source.ReferencedFrameNumber = number
            if "NumberOfFrames" not in header:
                del source.ReferencedFrameNumber
            group.FrameContentSequence[0].FrameAcquisitionNumber = position
            group.FrameContentSequence[0].DimensionIndexValues = [segment, position]
            groups.append(group)
    segmentation.PerFrameFunctionalGroupsSequence = groups
    by_segment = segmentation.DimensionIndexSequence[0]
    by_frame = deepcopy(by_segment)
    by_frame.DimensionIndexPointer = Tag("FrameAcquisitionNumber")
    by_frame.FunctionalGroupPointer = Tag("FrameContentSequence")
    by_frame.DimensionDescriptionLabel = "Source frame"
    segmentation.DimensionIndexSequence = [by_segment, by_frame]
    for references in (
        segmentation.SourceImageSequence,
        segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence,
    ):
        for header in headers[1:]:
            references.append(deepcopy(references[0]))
            references[-1].ReferencedSOPInstanceUID = header.SOPInstanceUID
    if len(frames) > 1:
        segmentation.SegmentsOverlap = "YES"  # the vessels lie in the choroid
    segmentation.SharedFunctionalGroupsSequence[0].pop("PixelMeasuresSequence", None)
    segmentation.NumberOfFrames = len(groups)
    bits = np.packbits(np.concatenate(frames), bitorder="little").tobytes()
    segmentation.PixelData = bits + bytes(len(bits) % 2)

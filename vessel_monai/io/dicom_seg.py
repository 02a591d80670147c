"""DICOM Segmentation objects. They belong to the patient's study, so they carry its identifiers."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset, config, uid
from pydicom.sr.codedict import codes

from vessel_monai.errors import InputError
from vessel_monai.io.dicom import read_dataset

SEGMENTS = {
    "mask": ("Vessels", codes.SCT.BloodVessel),
    "region": ("Choroid", highdicom.sr.CodedConcept("68703001", "SCT", "Choroid")),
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


def write_dicom_seg(path: Path, masks: Mapping[str, np.ndarray], sources: Sequence[Path], bundle_version: str) -> None:
    """Write masks of (column, row[, frame]), keyed as in SEGMENTS, with a reference to each source frame."""
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "vessel-monai", codes.DCM.ArtificialIntelligence, bundle_version
    )
    descriptions = [
        highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=SEGMENTS[key][0],
            segmented_property_category=codes.SCT.AnatomicalStructure,
            segmented_property_type=SEGMENTS[key][1],
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
        )
        for number, key in enumerate(masks, 1)
    ]
    # Both libraries quote a header value that they dislike, such as the patient's name, in a warning or an error.
    with warnings.catch_warnings(), config.disable_value_validation():
        warnings.simplefilter("ignore")
        try:
            segmentation = highdicom.seg.Segmentation(
                source_images=[_source_header(source) for source in sources],
                pixel_array=np.stack([np.atleast_3d(mask).T for mask in masks.values()], axis=-1),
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
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"its header lacks what a DICOM SEG needs ({type(error).__name__})") from None
        segmentation.save_as(path)


def _source_header(path: Path) -> Dataset:
    header = read_dataset(path)
    for keyword in MAY_BE_EMPTY:
        if keyword not in header:
            setattr(header, keyword, "")
    return header

"""Spacing and position from a DICOM header. Section numbers are those of PS3.3."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset

from vessel_monai.errors import InputError
from vessel_monai.io.raster import LPS_TO_RAS
from vessel_monai.io.spacing import header_spacing

Spacing = tuple[float, ...]
PROJECTION_MODALITIES = ("XA", "RF", "DX", "CR")


def attribute(dataset: Dataset, keyword: str, macro: str, frame: int = 0) -> Any:
    """An attribute from where enhanced objects keep it (a functional group) or else classic ones (the top level)."""
    for groups, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        items = dataset.get(groups) or []
        for item in (items[index].get(macro) or []) if index < len(items) else []:
            if item.get(keyword) is not None:
                return item.get(keyword)
    return dataset.get(keyword)


def in_plane_spacing(dataset: Dataset) -> tuple[Spacing | None, str | None, Spacing | None]:
    """The spacing at the patient, where it came from, and the spacing at an X-ray detector."""
    stated = _pair(attribute(dataset, "PixelSpacing", "PixelMeasuresSequence"))
    detector = _pair(attribute(dataset, "ImagerPixelSpacing", "FramePixelDataPropertiesSequence"))
    detector = detector or _pair(dataset.get("NominalScannedPixelSpacing"))
    if at_object := _pair(attribute(dataset, "ObjectPixelSpacingInCenterOfBeam", "ProjectionPixelCalibrationSequence")):
        return at_object, "DICOM Object Pixel Spacing in Center of Beam", detector
    # 10.7.1.1: a Pixel Spacing that only repeats the detector's has not been corrected for magnification.
    differs = stated and detector and not np.allclose(stated, detector, rtol=1e-3)
    if stated and (differs or dataset.get("PixelSpacingCalibrationType")):
        return stated, "DICOM Pixel Spacing, calibrated", detector
    if detector and (factor := _magnification(dataset)):
        at_isocentre = tuple(float(f"{value / factor:.7g}") for value in detector)
        return at_isocentre, "DICOM Imager Pixel Spacing over the magnification at the isocentre", detector
    if stated and not detector:
        is_projection = dataset.get("Modality") in PROJECTION_MODALITIES
        return stated, "DICOM Pixel Spacing" + (", calibration not stated" if is_projection else ""), None
    return None, None, detector


def frame_positions(dataset: Dataset, frames: int) -> list[np.ndarray] | None:
    """Each frame's position in the patient, if the header gives all of them."""
    if frames > len(dataset.get("PerFrameFunctionalGroupsSequence") or [None]):
        return None
    stated = [attribute(dataset, "ImagePositionPatient", "PlanePositionSequence", frame) for frame in range(frames)]
    return [np.array(position, float) for position in stated] if all(stated) else None


def orientation(dataset: Dataset, frame: int = 0) -> np.ndarray | None:
    """The directions of a row and of a column, as a (2, 3) array."""
    stated = attribute(dataset, "ImageOrientationPatient", "PlaneOrientationSequence", frame)
    return np.array(stated, float).reshape(2, 3) if stated and any(stated) else None


def slice_step(positions: Sequence[np.ndarray] | None) -> np.ndarray | None:
    """The vector from one slice to the next, or None if the frames do not move."""
    if positions is None or len(positions) < 2:
        return None
    steps = np.diff(positions, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    if not lengths.any():
        return None
    step = steps.mean(axis=0)
    if np.linalg.norm(steps - step, axis=1).max() > 0.25 * np.linalg.norm(step):
        raise InputError(
            f"the slices are not evenly spaced in order ({lengths.min():.4g} to {lengths.max():.4g} mm apart), "
            "so some may be missing or repeated"
        )
    return step


def stated_slice_distance(dataset: Dataset) -> float:
    """Spacing Between Slices, or 0. Slice Thickness is the width of the beam, which says nothing of the distance."""
    return abs(float(attribute(dataset, "SpacingBetweenSlices", "PixelMeasuresSequence") or 0))


def patient_affine(dataset: Dataset, spacing: Spacing, step: np.ndarray | None) -> np.ndarray | None:
    """The RAS affine of C.7.6.2.1.1, for an image that has a place in the patient."""
    directions, origin = orientation(dataset), attribute(dataset, "ImagePositionPatient", "PlanePositionSequence")
    if directions is None or not origin:
        return None
    affine = np.eye(4)
    affine[:3, :2] = directions.T * spacing[:2]
    affine[:3, 2] = np.cross(*directions) * (*spacing, 1.0)[2] if step is None else step
    affine[:3, 3] = origin
    return LPS_TO_RAS @ affine


def _pair(stated: Any) -> Spacing | None:
    """10.7.1.3: DICOM gives the distance between rows first; we give across first."""
    values = np.atleast_1d(np.array(stated or (), float))
    return header_spacing(values[::-1].tolist()) if len(values) == 2 else None


def _magnification(dataset: Dataset) -> float | None:
    to_detector = attribute(dataset, "DistanceSourceToDetector", "XRayGeometrySequence")
    to_patient = attribute(dataset, "DistanceSourceToIsocenter", "XRayGeometrySequence")
    to_patient = to_patient or dataset.get("DistanceSourceToPatient")
    factor = dataset.get("EstimatedRadiographicMagnificationFactor")
    if to_detector and to_patient:
        factor = to_detector / to_patient
    # A factor of 1 would put the patient inside the detector: it is a placeholder.
    return float(factor) if factor and 1 < factor < 5 else None

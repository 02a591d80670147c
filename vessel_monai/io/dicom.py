"""DICOM images: single, multi-frame, or a series of files."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset, uid

from vessel_monai.errors import InputError
from vessel_monai.io import dicom_geometry as geometry
from vessel_monai.io.dicom_pixels import decode_pixels
from vessel_monai.io.raster import Raster, check_size, plain_affine
from vessel_monai.io.spacing import header_spacing

EYE_SIDES = {"R": "right", "L": "left"}


def read_dataset(path: Path, pixels: bool = False) -> Dataset:
    dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        # Old archives store the bare data set, which is in the default transfer syntax.
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return dataset


def is_image(header: Dataset) -> bool:
    """False for a DICOMDIR, a report, a waveform, a segmentation and the like. A damaged image is still an image."""
    storage = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
    if not storage or not len(header):  # a file that is cut this early may be cut within its class
        return True
    return "Image Storage" in storage.name or (storage.name == storage and "Rows" in header)


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def eye_side(header: Dataset) -> str | None:
    stated = geometry.attribute(header, "FrameLaterality", "FrameAnatomySequence")
    return EYE_SIDES.get(header.get("ImageLaterality") or stated or header.get("Laterality") or "")


def read_dicom(path: Path) -> Raster:
    header = read_dataset(path)
    if not is_image(header):
        raise InputError("the DICOM file is not an image")
    if not header.get("Rows") or not header.get("Columns") or not header.get("BitsAllocated"):
        raise InputError("the DICOM file is truncated or damaged: it gives no image size")
    frames = frame_count(header)
    samples = 3 if header.get("PhotometricInterpretation") == "PALETTE COLOR" else header.get("SamplesPerPixel") or 1
    check_size(frames, header.Rows, header.Columns, samples * max(header.BitsAllocated // 8, 1))
    dataset = read_dataset(path, pixels=True)
    if not dataset.get("PixelData"):
        raise InputError("the DICOM file is truncated or damaged: its pixel data is missing")
    raster = Raster(decode_pixels(dataset, frames))
    ends = geometry.orientation(header), geometry.orientation(header, frames - 1)
    if header.get("Modality") == "OPT" and ends[0] is not None and ends[1] is not None:
        raster.scan_pattern = None if np.allclose(ends[0], ends[1], atol=0.05) else "radial"
    describe(raster, header, geometry.frame_positions(header, frames))
    return raster


def describe_series(raster: Raster, paths: Sequence[Path]) -> None:
    """Give a stack of single-frame files the geometry that their headers state together."""
    stated = [geometry.frame_positions(read_dataset(path), 1) for path in paths]
    positions = [position[0] for position in stated if position]
    describe(raster, read_dataset(paths[0]), positions if len(positions) == len(paths) else None)


def describe(raster: Raster, header: Dataset, positions: Sequence[np.ndarray] | None) -> None:
    spacing, raster.spacing_source, raster.detector_spacing_mm = geometry.in_plane_spacing(header)
    is_projection = header.get("Modality") in geometry.PROJECTION_MODALITIES
    step = None
    # The frames of a cine are time, and those of a radial scan are no fixed distance apart.
    if spacing and len(raster.pixels) > 1 and not is_projection and raster.scan_pattern is None:
        step = geometry.slice_step(positions)
        between = geometry.stated_slice_distance(header) if step is None else float(np.linalg.norm(step))
        spacing = header_spacing((*spacing, between))
    raster.spacing_mm = spacing
    raster.eye_side = None if is_projection else eye_side(header)
    raster.affine = geometry.patient_affine(header, spacing, step) if spacing else None
    if raster.affine is None and raster.detector_spacing_mm:
        # Viewers lay out an angiogram by its detector spacing, so the mask must do the same to lie on it.
        raster.affine = plain_affine(raster.detector_spacing_mm)


class SlicePlace(NamedTuple):
    series: Hashable  # equal for files that can be stacked
    number: int
    depth: float | None  # along the slice's normal


def slice_place(path: Path) -> SlicePlace | None:
    """Where a single-frame file stands in its series. None for a multi-frame file or a damaged header."""
    try:
        header = read_dataset(path)
        if frame_count(header) > 1:
            return None
        directions, positions = geometry.orientation(header), geometry.frame_positions(header, 1)
        depth = None
        if directions is not None and positions and header.get("Modality") not in geometry.PROJECTION_MODALITIES:
            depth = float(positions[0] @ np.cross(*directions))
        # The raw bytes: converting a malformed UID makes pydicom log it.
        series = (
            header.get_item("SeriesInstanceUID").value,
            (header.Rows, header.Columns, eye_side(header), geometry.in_plane_spacing(header)),
            None if directions is None else tuple(directions.round(2).flat),
        )
        return SlicePlace(series, int(header.get("InstanceNumber") or 0), depth)
    except Exception:
        return None  # it stays a case of its own, and reading it reports the fault


def modality(path: Path) -> str | None:
    try:
        return read_dataset(path).get("Modality")
    except Exception:
        return None

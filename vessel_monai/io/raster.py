"""What the reader of every format returns, and the size limits that each checks before it decodes."""

from dataclasses import dataclass

import numpy as np

from vessel_monai.errors import InputError

MAX_FRAME_PIXELS = 8192 * 8192
MAX_FRAMES = 20_000
MAX_BYTES = 4 * 2**30

# DICOM and ITK count x towards the left and y towards the back; NIfTI and MONAI count both the other way.
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass
class Raster:
    """Decoded pixels and the few header facts that we use. It has no place for an identifier."""

    pixels: np.ndarray  # (frame, row, column, channel): grey, grey and alpha, RGB or RGBA
    spacing_mm: tuple[float, ...] | None = None  # at the patient: across, down and perhaps between
    spacing_source: str | None = None
    detector_spacing_mm: tuple[float, ...] | None = None
    affine: np.ndarray | None = None  # the file's own geometry, in RAS
    eye_side: str | None = None
    scan_pattern: str | None = None  # "circle" or "radial", where B-scans are not parallel lines
    nifti_shape: tuple[int, ...] | None = None
    nifti_geometry: dict[str, np.ndarray] | None = None  # header fields, to copy as they are
    colourfulness: float | None = None  # of a colour picture that was made grey
    palette_indices: np.ndarray | None = None


def check_size(frames: int, rows: int, columns: int, bytes_per_pixel: int) -> None:
    """Refuse a size, as a header states it, that no real scan has."""
    if min(frames, rows, columns) < 1:
        raise InputError("the image holds no pixels")
    if rows * columns > MAX_FRAME_PIXELS:
        raise InputError(f"{columns}×{rows} pixels is over the limit of {MAX_FRAME_PIXELS:,} pixels in a frame")
    if frames > MAX_FRAMES:
        raise InputError(f"{frames:,} frames is over the limit of {MAX_FRAMES:,}")
    size = frames * rows * columns * bytes_per_pixel
    if size > MAX_BYTES:
        raise InputError(f"{size / 2**30:.1f} GiB of decoded pixels is over the limit of {MAX_BYTES // 2**30} GiB")


def plain_affine(spacing_mm: tuple[float, ...] | None) -> np.ndarray:
    """The geometry that ITK-based viewers give an image with no position of its own."""
    steps = (*(spacing_mm or ()), 1.0, 1.0, 1.0)[:3]
    return LPS_TO_RAS @ np.diag([*steps, 1.0])

"""Write a mask in its image's geometry."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vessel_monai.io.raster import plain_affine


def mask_extension(mask: np.ndarray, meta: Mapping[str, Any]) -> str:
    return ".nii.gz" if mask.ndim == 3 or "nifti_shape" in meta else ".png"


def write_mask(path: Path, mask: np.ndarray, meta: Mapping[str, Any]) -> None:
    """Write a 0/1 uint8 mask of (column, row[, frame]), given the meta of its image."""
    if path.suffix == ".png":
        write_png(path, mask.T * np.uint8(255))
        return
    import nibabel

    image = nibabel.Nifti1Image(mask.reshape(meta.get("nifti_shape", mask.shape), order="F"), None)
    if "nifti_geometry" in meta:
        for field, value in meta["nifti_geometry"].items():
            image.header[field] = value
    else:
        affine = np.asarray(meta.get("original_affine", plain_affine(None)))
        # Viewers differ in which of the two forms they read.
        image.set_sform(affine, code="scanner")
        image.set_qform(affine, code="scanner")
        image.header.set_xyzt_units("mm" if "spacing_mm" in meta or "detector_spacing_mm" in meta else "unknown")
    image.to_filename(path)


def write_png(path: Path, picture: np.ndarray) -> None:
    """Write (row, column[, RGB]). OpenCV's default settings encode several times as fast as Pillow's fastest."""
    picture = np.ascontiguousarray(picture[..., ::-1] if picture.ndim == 3 else picture)
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())

"""Images that are already in memory."""

from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.utils import convert_to_numpy

from vessel_monai.errors import InputError
from vessel_monai.io.raster import Raster, check_size
from vessel_monai.io.spacing import header_spacing

Array = np.ndarray | torch.Tensor


def raster_from_array(array: Array) -> Raster:
    """A MetaTensor is ([channel,] column, row[, frame]), as in MONAI; all else is ([frame,] row, column[, RGB])."""
    if isinstance(array, torch.Tensor) and array.dtype == torch.bfloat16:
        array = array.float()
    values: Any = convert_to_numpy(array) if isinstance(array, torch.Tensor) else array
    if values.ndim not in (2, 3, 4):
        raise InputError(f"an array of shape {values.shape} is not an image, a cine or a volume")
    if isinstance(array, MetaTensor):
        if values.ndim == 2 or (values.ndim == 3 and values.shape[0] > 4):
            # As LoadImage leaves it without ensure_channel_first.
            values = np.moveaxis(values, -1, 0) if values.ndim == 3 and values.shape[-1] <= 4 else values[None]
        raster = _described((values if values.ndim == 4 else values[..., None]).transpose(3, 2, 1, 0), array)
    else:
        values = values if values.ndim == 4 or (values.ndim == 3 and values.shape[-1] <= 4) else values[..., None]
        raster = Raster(values if values.ndim == 4 else values[None])
    frames, rows, columns, channels = raster.pixels.shape
    check_size(frames, rows, columns, channels * raster.pixels.itemsize)
    return raster


def _described(pixels: np.ndarray, tensor: MetaTensor) -> Raster:
    meta = tensor.meta
    affine = tensor.affine.cpu().numpy()
    raster = Raster(pixels, affine=affine if affine.shape == (4, 4) else None)
    raster.eye_side, raster.scan_pattern = meta.get("eye_side"), meta.get("scan_pattern")
    raster.detector_spacing_mm = meta.get("detector_spacing_mm")
    if "has_own_geometry" in meta and np.array_equal(meta["original_affine"], affine):
        # From our reader and not resampled since: it knows better than the affine what is unknown.
        raster.spacing_mm, raster.spacing_source = meta.get("spacing_mm"), meta.get("spacing_source")
    elif "has_own_geometry" not in meta or "spacing_mm" in meta:
        raster.spacing_mm = header_spacing(np.linalg.norm(affine[:-1, :-1], axis=0).tolist())
        raster.spacing_source = "MetaTensor affine" if raster.spacing_mm else None
    return raster

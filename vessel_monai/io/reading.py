"""Scans and labels as MetaTensors in MONAI's axis order: (channel, column, row[, frame])."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor

from vessel_monai.errors import InputError
from vessel_monai.io.arrays import Array, raster_from_array
from vessel_monai.io.formats import format_of, read_raster
from vessel_monai.io.raster import Raster, check_size, plain_affine
from vessel_monai.io.series import series_in

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Array
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
HEADER_FACTS = (
    "spacing_mm",
    "spacing_source",
    "detector_spacing_mm",
    "eye_side",
    "scan_pattern",
    "nifti_shape",
    "nifti_geometry",
    "colourfulness",
)
# Up to this value, a label's integers are class numbers and not shades of an antialiased edge.
MAX_CLASS_NUMBER = 15


def read_scan(source: Source, colour: bool = False) -> MetaTensor:
    """Read a file, a folder that is one series, the files of a series in order, or an array.

    The result has one channel, or three if `colour` is set and the image has colour. Bright means more signal.
    `.meta` holds the affine and whichever of `HEADER_FACTS` are known; unknown ones are absent, as MONAI cannot collate
    None. In memory the frames are whole pictures, so `permute(3, 0, 2, 1)` gives a contiguous batch of a grey scan.
    """
    return scan_from_raster(_read(source), colour)


def read_label(source: Source) -> MetaTensor:
    """Read a mask as 0 and 1, whether it was saved as 0/1, 0/255, in colour, with a palette or antialiased."""
    return label_from_raster(_read(source))


def scan_from_raster(raster: Raster, colour: bool) -> MetaTensor:
    pixels = _checked(raster.pixels)
    if colour and pixels.shape[0] == 3 and pixels.shape[3] == 1:
        # Formats without a notion of colour hold a photograph as three slices.
        pixels = pixels.transpose(3, 1, 2, 0)
        raster = replace(raster, nifti_shape=raster.nifti_shape and pixels.shape[2:0:-1])
    pixels = pixels[..., :3] if pixels.shape[3] >= 3 else pixels[..., :1]
    if pixels.shape[3] == 3 and _is_grey(pixels):
        pixels = pixels[..., :1]
    elif pixels.shape[3] == 3 and not colour:
        raster = replace(raster, colourfulness=_colourfulness(pixels))
        pixels = _luminance(pixels)
    if pixels.min() == pixels.max():
        raise InputError(f"the image is blank: every pixel is {pixels.flat[0]:g}")
    return _as_meta_tensor(_torch_type(pixels), raster)


def _is_grey(pixels: np.ndarray) -> bool:
    """Plane by plane, which is many times faster than along the short axis of colour."""
    # A few rows settle it for nearly every colour picture.
    parts = (pixels[:, ::32], *pixels)
    return all(np.array_equal(part[..., 0], part[..., channel]) for part in parts for channel in (1, 2))


def label_from_raster(raster: Raster) -> MetaTensor:
    pixels = _checked(raster.pixels)
    channels = pixels.shape[3]
    strength = pixels[..., :3].max(axis=3) if channels >= 3 else pixels[..., 0]
    if channels in (2, 4) and pixels[..., -1].min() < pixels[..., -1].max():
        strength = pixels[..., -1]  # drawn on a transparent layer, in any colour
    elif raster.palette_indices is not None and strength.min() > 0 and (pixels[..., 0] != pixels[..., 1]).any():
        strength = raster.palette_indices > 0  # a colour table with no black: entry 0 is the background
    low, high = float(strength.min()), float(strength.max())
    is_shaded = high > MAX_CLASS_NUMBER and low < high
    threshold = (low + high) / 2 if is_shaded else 0.5
    return _as_meta_tensor((strength > threshold).view(np.uint8)[..., None], raster)


def _read(source: Source) -> Raster:
    if isinstance(source, Array):
        return raster_from_array(source)
    if not isinstance(source, (str, os.PathLike)):
        paths = [Path(path) for path in source]
    else:
        paths = series_in(Path(source)) if os.path.isdir(source) else [Path(source)]
    return read_raster(paths[0]) if len(paths) == 1 else _read_series(paths)


def _read_series(paths: Sequence[Path]) -> Raster:
    def read_slice(path: Path) -> Raster:
        try:
            return read_raster(path)
        except InputError as error:
            raise InputError(f"{path.name}: {error}") from None

    first = read_slice(paths[0])
    _, rows, columns, channels = first.pixels.shape
    check_size(len(paths), rows, columns, channels * first.pixels.itemsize)
    stack = np.empty((len(paths), rows, columns, channels), first.pixels.dtype)

    def fill(index: int) -> None:
        pixels = read_slice(paths[index]).pixels
        if pixels.shape[:3] != (1, rows, columns) or not np.can_cast(pixels.dtype, stack.dtype):
            raise InputError(f"{paths[index].name} differs from {paths[0].name} in size or bit depth")
        if pixels.shape[3] != channels:  # PNG optimisers choose grey, palette or RGB file by file
            pixels = _luminance(pixels[..., :3]) if pixels.shape[3] >= 3 else pixels[..., :1]
        stack[index] = pixels[0]

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        list(pool.map(fill, range(len(paths))))
    raster = replace(first, pixels=stack, palette_indices=None, nifti_shape=None, nifti_geometry=None)
    if format_of(paths[0]) == "DICOM":
        from vessel_monai.io.dicom import describe_series

        describe_series(raster, paths)
    return raster


def _checked(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind not in "buif" or pixels.shape[3] > 4:
        raise InputError(f"pixels of {pixels.shape[3]} × {pixels.dtype} are neither grey nor colour values")
    if pixels.dtype.kind == "f" and not (np.isfinite(pixels.min()) and np.isfinite(pixels.max())):
        raise InputError(f"{np.count_nonzero(~np.isfinite(pixels)):,} pixels are NaN or infinite")
    return pixels


def _luminance(pixels: np.ndarray) -> np.ndarray:
    grey = np.empty((*pixels.shape[:3], 1), pixels.dtype)
    for frame, target in zip(pixels, grey, strict=True):
        weighted = frame @ LUMA
        target[..., 0] = weighted if pixels.dtype.kind == "f" else np.rint(weighted)
    return grey


def _colourfulness(pixels: np.ndarray) -> float:
    sample = pixels[len(pixels) // 2, ::4, ::4].astype(np.float32)
    return float(np.abs(sample[..., 0] - sample[..., 2]).mean() / (np.abs(sample).mean() or 1))


def _torch_type(pixels: np.ndarray) -> np.ndarray:
    """The nearest type that torch can compute with: it has few operations for unsigned types above 8 bits."""
    code = pixels.dtype.str[1:]
    if code == "u2":
        return pixels.astype(np.int16 if pixels.max() < 2**15 else np.int32)
    return pixels.astype({"b1": "u1", "u1": "u1", "i1": "i2", "i2": "i2", "i4": "i4"}.get(code, "f4"), copy=False)


def _as_meta_tensor(pixels: np.ndarray, raster: Raster) -> MetaTensor:
    tensor = torch.from_numpy(np.require(pixels, requirements=("C", "W"))).permute(3, 2, 1, 0).squeeze(3)
    meta: dict[str, Any] = {fact: getattr(raster, fact) for fact in HEADER_FACTS if getattr(raster, fact) is not None}
    if raster.spacing_mm:
        meta["spacing_mm"] = raster.spacing_mm[: tensor.ndim - 1]
    affine = plain_affine(meta.get("spacing_mm")) if raster.affine is None else raster.affine
    meta |= {
        "has_own_geometry": raster.affine is not None,
        "original_affine": affine,
        "spatial_shape": np.array(tensor.shape[1:]),
        "original_channel_dim": 0,
    }
    return MetaTensor(tensor, affine=torch.tensor(affine, dtype=torch.float64), meta=meta)

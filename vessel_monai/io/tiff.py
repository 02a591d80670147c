"""TIFF, with each page a frame."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from vessel_monai.errors import InputError
from vessel_monai.io.raster import Raster, check_size
from vessel_monai.io.spacing import header_spacing


def read_tiff(path: Path) -> Raster:
    with tifffile.TiffFile(path) as tiff:
        pages = full_size_pages(tiff)
        first = pages[0]
        planes, depth, rows, columns, samples = first.shaped
        check_size(len(pages) * depth, rows, columns, planes * samples * first.dtype.itemsize)
        stored = np.empty((len(pages), *first.shaped), first.dtype)
        for index, page in enumerate(pages):
            stored[index] = page.asarray(squeeze=False)
        spacing = _imagej_spacing(tiff.imagej_metadata or {}, first)
        raster = Raster(stored, spacing, "ImageJ calibration" if spacing else None)
        if first.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR) or samples > 1:
            raster.pixels = np.moveaxis(stored, 1, -1).reshape(-1, rows, columns, planes * samples)
        else:
            raster.pixels = stored.reshape(-1, rows, columns, 1)
        if first.photometric == tifffile.PHOTOMETRIC.PALETTE:
            raster.palette_indices = raster.pixels[..., 0].astype(np.uint16)
            colours = first.colormap.T
            raster.pixels = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[raster.palette_indices]
        elif first.photometric == tifffile.PHOTOMETRIC.MINISWHITE and stored.dtype != bool:
            # Writers mark any 1-bit mask as min-is-white, so those keep their stored values.
            white = 2**first.bitspersample - 1 if stored.dtype.kind == "u" else stored.max()
            raster.pixels = white - raster.pixels
        elif first.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            raise InputError("CMYK TIFF is not supported; save it as RGB or grey")
        return raster


def full_size_pages(tiff: tifffile.TiffFile) -> list[Any]:
    """The pages that are frames, as opposed to thumbnails."""
    every_page: list[Any] = list(tiff.pages)
    pages = [page for page in every_page if not page.keyframe.is_reduced]
    # tifffile stops quietly at a page that lies beyond the end of the file; a whole chain of pages ends in a zero.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if not pages or tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise InputError("the TIFF file is truncated: pages are missing")
    if (tiff.imagej_metadata or {}).get("images", 0) > len(pages):
        raise InputError("the ImageJ stack lists fewer pages than it has images; save it as NIfTI or NRRD")
    if any(page.shape != pages[0].shape or page.dtype != pages[0].dtype for page in pages):
        raise InputError("the pages of the TIFF file differ in size or type, so they are not one cine or volume")
    return pages


def _imagej_spacing(metadata: dict[str, Any], page: Any) -> tuple[float, ...] | None:
    """ImageJ stores a real calibration in the tags where other programs store DPI, and names its unit."""
    if "unit" not in metadata or not all(page.resolution):
        return None
    across, down = (1 / pixels_per_unit for pixels_per_unit in page.resolution)
    return header_spacing((across, down, metadata.get("spacing", 0)), str(metadata["unit"]))

"""Generating the choroid of whole B-scans."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from mld_monai.band import Band
from mld_monai.diffusion import LabelToImage

PIXELS_AT_ONCE = 2**19
GREY_LEVELS = np.linspace(0, 1, 65)
FEATHER_PIXELS = 1.0


def generate_band(diffusion: LabelToImage, band: Band, label: np.ndarray) -> np.ndarray:
    """A standardised band like `band`, with the vessels of `label`."""
    device, size = next(diffusion.labelled.parameters()).device, max(1, PIXELS_AT_ONCE // band.image[0].size)
    generated = np.empty_like(band.image)
    for start in range(0, len(generated), size):
        part = slice(start, start + size)
        planes = (torch.from_numpy(plane[part, None]).float().to(device) for plane in (band.image, band.region, label))
        like, region, vessels = planes
        generated[part] = diffusion.generate(like, region, vessels, band.spacing.between)[:, 0].cpu().numpy()
    return generated


def repaint(diffusion: LabelToImage, bscans: np.ndarray, band: Band, label: np.ndarray) -> np.ndarray:
    """A copy of `bscans` whose choroid is generated from `label`, in each B-scan's own grey values.

    The retina, the sclera and such speckle as is finer than the band's grid remain the scan's own.
    """
    painted, limits = bscans.copy(), (bscans.min(), bscans.max())
    generated, greys = generate_band(diffusion, band, label), band.take(bscans)
    for index, rows in enumerate(band.surfaces.row_ranges(bscans.shape[2])):
        if rows.start < rows.stop:
            drawn, real = (np.quantile(picture[index], GREY_LEVELS) for picture in (band.image, greys))
            weight = gaussian_filter(band.region[index].astype(np.float32), FEATHER_PIXELS)
            change = (np.interp(generated[index], drawn, real) - greys[index]) * weight
            values = np.clip(bscans[index, :, rows] + band.unflatten(change, index, rows), *limits)
            painted[index, :, rows] = values if painted.dtype.kind == "f" else np.rint(values)
    return painted

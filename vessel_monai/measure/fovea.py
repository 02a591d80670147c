"""Finding the fovea in OCT, as the pit in the retina's thickness."""

import math

import numpy as np
from scipy import ndimage

WORKING_SIDE = 160
# Sets the scale of searches and smoothing when the spacing is unknown. No measurement is converted with it.
USUAL_SCAN_MM = 7.0
PIT_RADIUS_MM = 0.15
RIM_RADIUS_MM = 0.9
# The pit's thickness as a share of its rim's. The optic cup is deeper than any fovea, and ripples are shallower.
PIT_DEPTH = (0.4, 0.9)


def find_fovea(image: np.ndarray, choroid_top: np.ndarray, spacing: tuple[float, ...] | None) -> tuple[int, int] | None:
    """The column and B-scan of the foveal pit in an (X, Y, F) scan; None if the scan shows no pit.

    `choroid_top` is the (X, F) row at which the choroid starts, and NaN where there is none.
    """
    columns, _, b_scans = image.shape
    pitch = (USUAL_SCAN_MM / columns, USUAL_SCAN_MM / b_scans)
    if spacing:
        pitch = (spacing[0], spacing[2] if len(spacing) > 2 else pitch[1])
    steps = [math.ceil(size / WORKING_SIDE) for size in (columns, b_scans)]
    cell = np.multiply(pitch, steps)
    top = choroid_top[steps[0] // 2 :: steps[0], :: steps[1]][: columns // steps[0]]
    if np.isnan(top).all() or len(top) < 16:
        return None
    thickness = _retinal_thickness(image[:, :, :: steps[1]], steps[0], top)
    if np.isnan(thickness).all():
        return None
    # A median drops failed A-scans, and a blur at the pit's scale then centres on the pit, not on its noise.
    filled = np.where(np.isnan(thickness), np.nanmedian(thickness), thickness)
    pit = ndimage.gaussian_filter(ndimage.median_filter(filled, (3, 3 if cell[1] < 0.1 else 1)), PIT_RADIUS_MM / cell)

    angles = np.arange(8) * np.pi / 4 if b_scans > 1 else np.array([0, np.pi])
    moves = np.column_stack([np.cos(angles), np.sin(angles)]) * RIM_RADIUS_MM / cell
    rims = np.stack([ndimage.shift(pit, move, order=1, mode="nearest") for move in moves])
    # A pit rises on every side, and a slope or a valley does not.
    share = pit / np.maximum(np.sort(rims, axis=0)[len(angles) // 8], 1)
    near_gap = ndimage.maximum_filter(np.isnan(thickness), 2 * (0.3 / cell).astype(int) + 1)
    share[near_gap | (share < PIT_DEPTH[0])] = np.inf
    best = np.unravel_index(share.argmin(), share.shape)
    if share[best] > PIT_DEPTH[1]:
        return None
    column, b_scan = _lowest_nearby(pit, np.array(best), np.maximum(0.3 / cell, 1).astype(int))
    return round(float((column + 0.5) * steps[0] - 0.5)), round(float(b_scan * steps[1]))


def _retinal_thickness(image: np.ndarray, step: int, top: np.ndarray) -> np.ndarray:
    """Rows from the retina's inner surface to the choroid, for each block of `step` columns."""
    depth = int(np.nanmax(top)) + 2
    tissue = np.zeros((len(top), min(depth, image.shape[1]), image.shape[2]), np.float32)
    for offset in range(step):
        tissue += image[offset::step, :depth][: len(top)]
    tissue = ndimage.uniform_filter(np.nan_to_num(tissue), (3, max(3, image.shape[1] // 120), 1))
    heights = np.nan_to_num(top)[:, None, :] - np.arange(tissue.shape[1])[:, None]
    # Brightness differs between B-scans, so each has its own threshold between vitreous and retina.
    surfaces = [_inner_surface(tissue[..., index], heights[..., index]) for index in range(top.shape[1])]
    return top - np.column_stack(surfaces)


def _inner_surface(b_scan: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The row at which the retina starts in each column. `heights` counts each pixel's rows above the choroid."""
    above = heights > 0
    # Registration leaves blank rows, which are darker than any vitreous.
    values = b_scan[above & (b_scan > b_scan.min())][::3]
    if not values.size:
        return np.full(len(b_scan), np.nan)
    dark, bright = np.percentile(values, (15, 95))

    def surface(vitreous: float) -> np.ndarray:
        # The row that best parts dark above from lit below, so that a floater is not taken for the surface.
        lit = b_scan > vitreous + 0.25 * (bright - vitreous)
        return np.cumsum(np.where(lit, 3.0, -1.0) * above, axis=1).argmin(axis=1)

    # An export may blank the vitreous too. So look at it again, just above where the retina seems to end.
    thickness = np.median((heights[:, 0] - surface(dark))[above[:, 0]])
    vitreous = b_scan[(heights > 1.2 * thickness) & (heights < 1.5 * thickness)]
    return surface(np.median(vitreous) if vitreous.size else dark)


def _lowest_nearby(pit: np.ndarray, centre: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The centre of mass of the pit's floor."""
    start = np.maximum(centre - reach, 0)
    window = pit[tuple(map(slice, start, centre + reach + 1))]
    floor = np.maximum(window.min() + 0.2 * np.ptp(window) + 1e-6 - window, 0)
    return start + ndimage.center_of_mass(floor)

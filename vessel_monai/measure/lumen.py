"""Sub-pixel diameters, by fitting a blurred vessel profile to the image across the centreline.

The model is a sloping background plus a multiple of (1 - (2s/d)²)^p, blurred by a Gaussian: p is 0.5 for a
projected cylinder and 0 for a flat band. Blur and p belong to the camera, so one pair is chosen for the whole image.
Only then does the diameter d of a thin vessel stop trading against the blur.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from vessel_monai.measure.sampling import cross_sections, smooth_rows

BLURS = (0.5, 0.7, 0.95, 1.25, 1.6, 2.1, 2.8)
ROUNDNESS = (0.0, 0.25, 0.5, 0.65)
STEP = 0.25
WIDEST = 40.0
FLANK = 4.0
SHIFTS = np.arange(-1.5, 1.6, 0.5)
# Sections are fitted in groups of like mask width, each with a window to suit.
GROUP_EDGES = (0.0, 1.0, 4.0, 6.5, 9.0, 12.0, 15.0, 18.0, 22.0, 26.0, 31.0, 36.0)
# How far the mask's width is trusted, and how far the image may disagree before the mask is simply taken as it is.
MASK_ERROR = 1.5
TOLERANCE = 4.0
CLEAR_FIT = 0.5
CALIBRATION_SECTIONS = 200


@dataclass
class Lumen:
    """For each section: the diameter, or NaN where the image gives none; and how well the image shows a vessel."""

    diameters: np.ndarray
    explained: np.ndarray
    densities: np.ndarray
    blur: float
    roundness: float


@dataclass
class _Group:
    rows: np.ndarray
    sections: np.ndarray
    mask_widths: np.ndarray
    offsets: np.ndarray
    widths: np.ndarray


def fit_lumen(
    signal: np.ndarray, points: np.ndarray, normals: np.ndarray, mask_widths: np.ndarray, clearance: np.ndarray
) -> Lumen:
    """Fit every section whose mask width is known and whose flanks hold no other vessel.

    Args:
        signal: a float32 image in which vessels add to the background.
        points: consecutive centreline points, one pixel apart.
        normals: unit vectors across the vessel.
        mask_widths: NaN where nothing is to be measured, and 0 where the mask is broken.
        clearance: the distance from the centreline to the nearest other vessel.
    """
    groups = _groups(signal, points, normals, mask_widths, clearance)
    blur, roundness = _calibrate(groups)
    diameters, explained, densities = np.full((3, len(points)), np.nan)
    for group in groups:
        templates, areas = _templates(group.offsets, group.widths, SHIFTS, [(blur, roundness)])
        matches = np.maximum(group.sections @ templates.reshape(-1, len(group.offsets)).T, 0)
        matches = matches.reshape(len(group.rows), len(SHIFTS), -1).max(axis=1)
        energy = (group.sections**2).sum(axis=1, keepdims=True) + 1e-12
        unexplained = np.maximum(1 - matches**2 / energy, 1e-4)
        cost = _cost(unexplained, group.widths - group.mask_widths[:, None], len(group.offsets), group.mask_widths > 0)
        belief = np.exp(cost.min(axis=1, keepdims=True) - cost)
        belief /= belief.sum(axis=1, keepdims=True)
        estimate = belief @ group.widths
        explained[group.rows] = 1 - unexplained.min(axis=1)
        densities[group.rows] = (belief * matches * areas[0]).sum(axis=1)
        agrees = (np.abs(estimate - group.mask_widths) < TOLERANCE) | (group.mask_widths == 0)
        diameters[group.rows] = np.where(agrees & (explained[group.rows] > CLEAR_FIT), estimate, np.nan)
    return Lumen(diameters, explained, densities, blur, roundness)


def _cost(unexplained: np.ndarray, departure: np.ndarray, samples: int, masked: np.ndarray) -> np.ndarray:
    """The negative log posterior, with the noise level unknown and about every second sample independent."""
    prior = 2 * np.log1p((departure / MASK_ERROR) ** 2 / 3) * masked[:, None]
    return samples / 4 * np.log(unexplained) + prior


def _groups(
    signal: np.ndarray, points: np.ndarray, normals: np.ndarray, mask_widths: np.ndarray, clearance: np.ndarray
) -> list[_Group]:
    usable = mask_widths < GROUP_EDGES[-1]
    if not usable.any():
        return []
    group_of = np.digitize(np.where(usable, mask_widths, 0), GROUP_EDGES)
    furthest = int(max(GROUP_EDGES[group_of.max()], 8) / 2 + FLANK + 1)
    sections = smooth_rows(cross_sections(signal, points, normals, np.arange(-furthest, furthest + 1.0)), 1.0)
    groups = []
    for index in np.unique(group_of[usable]):
        low, high = GROUP_EDGES[index - 1], GROUP_EDGES[index] if index > 1 else 8.0
        reach = int(high / 2 + FLANK + 1)
        rows = np.flatnonzero(usable & (group_of == index) & (clearance > reach))
        window = sections[rows, furthest - reach : furthest + reach + 1]
        inside = np.isfinite(window).all(axis=1)
        if inside.any():
            offsets = np.arange(-reach, reach + 1.0)
            widths = np.arange(max(low - TOLERANCE - 1, 1), min(high + TOLERANCE + 1, WIDEST), 2 * STEP)
            rows = rows[inside]
            groups.append(_Group(rows, _without_slope(window[inside], offsets), mask_widths[rows], offsets, widths))
    return groups


def _calibrate(groups: list[_Group]) -> tuple[float, float]:
    """The blur and roundness that best explain a sample of the sections."""
    cameras = [(blur, roundness) for blur in BLURS for roundness in ROUNDNESS]
    stride = max(1, sum(len(group.rows) for group in groups) // CALIBRATION_SECTIONS)
    total = np.zeros(len(cameras))
    for group in groups:
        sections, mask_widths = group.sections[stride // 2 :: stride], group.mask_widths[stride // 2 :: stride]
        if mask_widths.any():
            templates, _ = _templates(group.offsets, group.widths, SHIFTS[2:-2], cameras)
            matches = np.maximum(sections @ templates.reshape(-1, len(group.offsets)).T, 0)
            matches = matches.reshape(len(sections), *templates.shape[:-1]).max(axis=2)
            energy = (sections**2).sum(axis=1)[:, None, None] + 1e-12
            unexplained = np.maximum(1 - matches**2 / energy, 1e-4).transpose(1, 0, 2)
            cost = _cost(unexplained, group.widths - mask_widths[:, None], len(group.offsets), mask_widths > 0)
            total += cost.min(axis=2).sum(axis=1)
    return cameras[int(total.argmin())]


def _templates(
    offsets: np.ndarray, widths: np.ndarray, shifts: np.ndarray, cameras: list[tuple[float, float]]
) -> tuple[np.ndarray, np.ndarray]:
    """Unit templates as (camera, shift, width, offset), and the area under the profile that each stands for."""
    rows = np.round(widths / (2 * STEP)).astype(int) - 1
    columns = np.round(np.abs(offsets - shifts[:, None]) / STEP).astype(int)
    profiles = np.stack([_half_profiles(*camera)[rows] for camera in cameras])
    templates = _without_slope(profiles[:, :, columns].transpose(0, 2, 1, 3), offsets)
    norms = np.sqrt(np.einsum("...i,...i", templates, templates))
    return templates / norms[..., None], 2 * STEP * profiles.sum(axis=2) / norms[:, len(shifts) // 2]


@cache
def _half_profiles(blur: float, roundness: float) -> np.ndarray:
    """One row for each width, from the centre outwards."""
    widths = np.arange(2 * STEP, WIDEST + STEP, 2 * STEP)[:, None]
    distance = np.arange(0, WIDEST / 2 + FLANK + 4, STEP)
    covered = np.clip((widths / 2 - distance) / STEP + 0.5, 0, 1)
    depth = np.clip(1 - (2 * np.minimum(distance, widths / 2 - STEP / 4) / widths) ** 2, 0, 1) ** roundness
    return gaussian_filter1d(covered * depth, blur / STEP, mode="mirror").astype(np.float32)


def _without_slope(sections: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    basis = np.stack([np.ones_like(offsets), offsets])
    basis = (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)
    flat = sections.reshape(-1, len(offsets))
    return (flat - (flat @ basis.T) @ basis).reshape(sections.shape)

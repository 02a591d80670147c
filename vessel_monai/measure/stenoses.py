"""Stenosis candidates: places where a vessel narrows and then widens again."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import find_peaks, peak_widths

from vessel_monai.measure.sampling import cross_sections, smooth_known
from vessel_monai.measure.tree import Tree

SMALLEST_PERCENT = 25
# In working pixels. Below these, a dip cannot be told from the pixel grid and the noise.
SMALLEST_LOSS = 2.0
THINNEST_REFERENCE = 5.0
RELIABLE_REFERENCE = 12.0
LONGEST_LESION = 200
FEWEST_REFERENCE_POINTS = 6
# Shoulders that differ by more than this have a side branch between them, not a taper.
STEEPEST_TAPER = 1.25
# The dye lost, as a share of the diameter lost. An opaque band loses 1, and a cylinder up to 2.
LEAST_FADING = 0.5


@dataclass
class Stenosis:
    """`point` indexes the tree's arrays; diameters and the length are in pixels."""

    point: int
    minimal: float
    reference: float
    length: float
    caution: str | None = None

    @property
    def percent(self) -> float:
        return 100 * (1 - self.minimal / self.reference)


def find_stenoses(tree: Tree) -> list[Stenosis]:
    """The tree's candidates, tightest first."""
    found = [stenosis for vessel in tree.vessels for stenosis in _along_vessel(tree, vessel)]
    return sorted(found, key=lambda stenosis: -stenosis.percent)


def _along_vessel(tree: Tree, vessel: slice) -> list[Stenosis]:
    diameters = tree.diameters[vessel] / tree.pitch
    measured = np.flatnonzero(~np.isnan(diameters))
    if len(measured) < 3 * FEWEST_REFERENCE_POINTS or diameters[measured].max() < THINNEST_REFERENCE:
        return []
    depth = -np.interp(np.arange(len(diameters)), measured, smooth_known(diameters, 1.2)[measured])
    dips, shape = find_peaks(depth, prominence=0.8 * SMALLEST_LOSS, wlen=LONGEST_LESION)
    _, _, starts, ends = peak_widths(
        depth, dips, 0.5, (shape["prominences"], shape["left_bases"], shape["right_bases"])
    )

    found: list[Stenosis] = []
    taken = np.zeros(len(diameters), bool)
    for index in np.argsort(-depth[dips], kind="stable"):
        dip, start, end = int(dips[index]), starts[index], ends[index]
        if taken[dip] or np.isnan(diameters[dip]):
            continue
        minimal = float(-depth[dip])
        shoulders = _shoulders(measured, start, end, minimal + shape["prominences"][index])
        if min(map(len, shoulders)) < FEWEST_REFERENCE_POINTS:
            continue
        reference = _reference(diameters, dip, shoulders)
        if reference < THINNEST_REFERENCE or reference - minimal < SMALLEST_LOSS:
            continue
        point, shoulders = vessel.start + dip, [vessel.start + side for side in shoulders]
        stenosis = Stenosis(point, minimal * tree.pitch, reference * tree.pitch, (end - start) * tree.pitch)
        if stenosis.percent >= SMALLEST_PERCENT and _fades(tree, stenosis, shoulders):
            stenosis.caution = _caution(tree, stenosis, shoulders)
            taken[int(start) : int(end) + 1] = True
            found.append(stenosis)
    return found


def _shoulders(measured: np.ndarray, start: float, end: float, width: float) -> list[np.ndarray]:
    """The measured points before and after a dip that lasts from `start` to `end` at half its depth."""
    margin, span = min(0.5 * (end - start), 1.5 * width) + 1, int(max(2.5 * width, 20))
    before, after = start - margin - measured, measured - end - margin
    return [measured[(before > 0) & (before < 2 * span)][-span:], measured[(after > 0) & (after < 2 * span)][:span]]


def _reference(diameters: np.ndarray, dip: int, shoulders: list[np.ndarray]) -> float:
    """The diameter that the vessel would have at the dip."""
    widths = [float(np.median(diameters[side])) for side in shoulders]
    if max(widths) > STEEPEST_TAPER * min(widths):
        return min(widths)
    return float(np.interp(dip, [side.mean() for side in shoulders], widths))


def _fades(tree: Tree, stenosis: Stenosis, shoulders: list[np.ndarray]) -> bool:
    """A narrowing holds less dye than its shoulders. Where the image holds as much, only the mask is frayed."""
    width = round(stenosis.reference / tree.pitch)
    # The vessel less its flanks, at the best of the shifts that keep the centreline within it.
    kernel = np.concatenate([np.full(3, -1 / 6), np.full(width, 1 / width), np.full(3, -1 / 6)])

    def dye(rows: np.ndarray) -> np.ndarray:
        points = (tree.points[rows] + 0.5) / tree.pitch - 0.5
        sections = cross_sections(tree.signal, points, tree.normals[rows], np.arange(-width - 3.0, width + 4))
        return sliding_window_view(sections, len(kernel), axis=1) @ kernel

    sides = [dye(side) for side in shoulders]
    beside = min(side.mean(axis=0).max() for side in sides)
    is_shown = beside > 2 * max(side[:, side.shape[1] // 2].std() for side in sides)
    within = dye(stenosis.point + np.arange(-2, 3)).mean(axis=0).max()
    return not (is_shown and within > beside * (1 - LEAST_FADING * stenosis.percent / 100))


def _caution(tree: Tree, stenosis: Stenosis, shoulders: list[np.ndarray]) -> str | None:
    if stenosis.reference < RELIABLE_REFERENCE:
        return f"the vessel is under {RELIABLE_REFERENCE:g} px wide"
    near = slice(stenosis.point - 3, stenosis.point + 4)
    if not tree.from_image[near].any():
        return "the image does not confirm the mask here"
    # A vessel also fades where it crosses into a washed-out part of the picture, as at the diaphragm.
    loss = min(np.nanmedian(tree.mask_widths[side]) for side in shoulders) - np.nanmin(tree.mask_widths[near])
    if loss < (stenosis.reference - stenosis.minimal) / 3:
        return "the vessel fades here, but its mask hardly narrows"
    return None

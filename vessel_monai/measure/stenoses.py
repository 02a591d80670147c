"""Stenosis candidates: places where a vessel narrows and then widens again."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import find_peaks, peak_widths

from vessel_monai.measure.sampling import smooth_known
from vessel_monai.measure.tree import Tree
from vessel_monai.measure.values import known

SMALLEST_PERCENT = 25
# In working pixels. Below these, a dip cannot be told from the pixel grid and the noise.
SMALLEST_LOSS = 2.0
THINNEST_REFERENCE = 5.0
RELIABLE_REFERENCE = 12.0
LONGEST_LESION = 200
FEWEST_REFERENCE_POINTS = 6
# Shoulders that differ by more than this have a side branch between them, not a taper.
STEEPEST_TAPER = 1.25


@dataclass
class Stenosis:
    """`point` indexes the tree's arrays; diameters and the length are in pixels."""

    point: int
    minimal: float
    reference: float
    length: float
    caution: str | None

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
        reference = _reference(diameters, dip, start, end, minimal + shape["prominences"][index])
        if reference is None or reference < THINNEST_REFERENCE or reference - minimal < SMALLEST_LOSS:
            continue
        point = vessel.start + dip
        pixels = [value * tree.pitch for value in (minimal, reference, end - start)]
        stenosis = Stenosis(point, *pixels, caution=_caution(tree, point, pixels[1]))
        if stenosis.percent >= SMALLEST_PERCENT:
            taken[int(start) : int(end) + 1] = True
            found.append(stenosis)
    return found


def _reference(diameters: np.ndarray, dip: int, start: float, end: float, width: float) -> float | None:
    """The diameter that the vessel would have at the dip, from its two shoulders; None unless it has both."""
    margin, span = min(0.5 * (end - start), 1.5 * width) + 1, max(2.5 * width, 20)
    near_side, far_side = int(max(start - margin, 0)), int(end + margin) + 1
    shoulders = [
        known(diameters[max(int(near_side - 2 * span), 0) : near_side][::-1])[: int(span)],
        known(diameters[far_side : int(far_side + 2 * span)])[: int(span)],
    ]
    if min(map(len, shoulders)) < FEWEST_REFERENCE_POINTS:
        return None
    before, after = (float(np.median(shoulder)) for shoulder in shoulders)
    if max(before, after) > STEEPEST_TAPER * min(before, after):
        return min(before, after)
    return float(np.interp(dip, (near_side - len(shoulders[0]) / 2, far_side + len(shoulders[1]) / 2), (before, after)))


def _caution(tree: Tree, point: int, reference: float) -> str | None:
    if reference < RELIABLE_REFERENCE:
        return f"the vessel is under {RELIABLE_REFERENCE:g} px wide"
    if not tree.from_image[max(point - 2, 0) : point + 3].any():
        return "the image does not confirm the mask here"
    return None

"""From a band to its vessels."""

import cc3d
import numpy as np
from scipy.ndimage import gaussian_filter1d
from torch import nn

from mld_monai.band import Band, with_context
from mld_monai.batches import run_batches
from vessel_monai.inference.predictors import folded
from vessel_monai.precision import fastest_precision

SMOOTHING_UM = 11.0
SMALLEST_VESSEL_UM3 = 40.0**3
SMALLEST_SECTION_UM2 = 16.0**2
THRESHOLD_RANGE = (0.25, 0.75)


def vessel_scores(segmenter: nn.Module, band: Band) -> np.ndarray:
    """Values on the band's grid, positive in vessels: smoothed across B-scans, without specks."""
    positions = np.arange(len(band.image))
    segmenter = folded(segmenter)
    batches = run_batches(
        segmenter, lambda part: with_context(band.image, band.region, positions[part], band.reach), band.image.shape
    )
    with fastest_precision(next(segmenter.parameters()).device):
        scores = np.concatenate([logits[:, 0].sigmoid().cpu().numpy() for logits in batches])
    if band.reach:
        gaussian_filter1d(scores, SMOOTHING_UM / band.spacing.between, axis=0, output=scores, truncate=3)
    scores -= fair_threshold(scores[band.region])
    scores[specks((scores > 0) & band.region, band)] = -0.5
    return scores


def fair_threshold(probabilities: np.ndarray) -> float:
    """The threshold that marks as many voxels as the probabilities expect.

    One half would drop every vessel that is in doubt, and so make the vascularity index depend on the noise.
    """
    counts, edges = np.histogram(probabilities, 1000, (0, 1))
    above = np.append(counts[::-1].cumsum()[::-1], 0)
    gaps = abs(above - probabilities.sum(dtype=np.float64))
    return float(np.clip(np.median(edges[gaps == gaps.min()]), *THRESHOLD_RANGE))


def specks(mask: np.ndarray, band: Band, smallest_um3: float = SMALLEST_VESSEL_UM3) -> np.ndarray:
    """The parts of `mask` too small to be vessels: judged in 3D where B-scans are close, and else one by one."""
    pixel = band.spacing.across * band.spacing.down
    depth = len(mask) * band.spacing.between
    if band.reach and depth >= 100:
        return mask & ~cc3d.dust(mask, round(smallest_um3 / (pixel * band.spacing.between)))
    smallest = round(SMALLEST_SECTION_UM2 / pixel)
    return mask & ~np.stack([cc3d.dust(bscan, smallest, connectivity=8) for bscan in mask])

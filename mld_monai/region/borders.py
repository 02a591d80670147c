"""Both borders of the choroid: the region network's second look, at B-scans flattened on the traced membrane."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import nn

from mld_monai.batches import run_batches
from mld_monai.geometry import Spacing, flatten, regrid, rescale_rows, resize, with_columns
from mld_monai.intensity import window
from mld_monai.networks import BORDER, CHOROID, MEMBRANE
from mld_monai.region import tracing
from mld_monai.surfaces import Surfaces, bridge
from vessel_monai.errors import InputError

ACROSS_UM, DOWN_UM = 40.0, 8.0
BAND_ROWS, ROWS_ABOVE = 128, 38
SLAB_UM = 45.0
"""B-scans this close together are averaged, which lifts the outer border out of the speckle."""
MEMBRANE_SMOOTHING_UM, BORDER_SMOOTHING_UM = 45.0, 130.0
SHORTEST_GAP_UM = 360.0
"""A shorter stretch without a membrane is a vessel's shadow; a longer one is the optic disc or a blank margin."""
VISIBLE_SPREAD_UM = 25.0


@dataclass
class Choroid:
    """The surfaces in the scan's own pixels, the spacing used, and the share of the outer border that can be seen."""

    surfaces: Surfaces
    spacing: Spacing
    visible_fraction: float


def find_choroid(network: nn.Module, bscans: np.ndarray, spacing: Spacing) -> Choroid:
    """The choroid of an upright (B-scan, column, row) stack. An unknown distance between B-scans is estimated."""
    coarse = regrid(bscans, spacing, ACROSS_UM, DOWN_UM)
    for start in range(0, len(coarse), 64):
        coarse[start : start + 64] = window(coarse[start : start + 64], DOWN_UM)
    top, traced = _band_top(network, coarse)
    band = np.stack([flatten(bscan, rows, 1, (len(rows), BAND_ROWS)) for bscan, rows in zip(coarse, top, strict=True)])
    if math.isnan(spacing.between):
        spacing = spacing._replace(between=_distance_between(band))
    slabs = math.ceil(len(band) / max(1, round(SLAB_UM / spacing.between)))
    band = resize(band.reshape(len(band), -1), (slabs, band[0].size)).reshape(slabs, -1, BAND_ROWS)
    membrane, border, spread, confidence = (resize(part, top.shape) for part in _read_band(network, band))

    # Where B-scans are close, one that fails alone takes its neighbours' word.
    confidence = ndimage.median_filter(confidence, (1 + 2 * int(SHORTEST_GAP_UM / 3 / max(spacing.between, 8)), 1))
    present = _without_short_runs((confidence > 0.5) & traced.any(axis=1, keepdims=True))
    if not present.any():
        raise InputError("no choroid was found under the retina")
    upper = _smooth_membrane(bridge(top + 0.5 + membrane, present), present, spacing.between)
    thickness = _smooth(border - membrane, present / (spread + 1.5) ** 2, spacing.between, BORDER_SMOOTHING_UM)
    lower = upper + thickness.clip(2)
    visible = (spread * DOWN_UM < VISIBLE_SPREAD_UM) & (lower < coarse.shape[2] - 2)

    columns, factor = bscans.shape[1], bscans.shape[2] / coarse.shape[2]
    upper, lower = (rescale_rows(with_columns(surface, columns), factor) for surface in (upper, lower))
    surfaces = Surfaces(upper, lower, with_columns(present, columns) > 0.5)
    return Choroid(surfaces, spacing, float(visible[present].mean()))


def _band_top(network: nn.Module, coarse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    coarser = regrid(coarse, Spacing(ACROSS_UM, DOWN_UM), tracing.ACROSS_UM, tracing.DOWN_UM)
    trace = tracing.trace_membrane(network, coarser)
    traced = trace.confidence > 0.5
    if not traced.any():
        raise InputError("Bruch's membrane was not found")
    rows = rescale_rows(bridge(trace.rows, traced), coarse.shape[2] / coarser.shape[2])
    return with_columns(rows, coarse.shape[1]) - ROWS_ABOVE - 0.5, traced


def _read_band(network: nn.Module, band: np.ndarray) -> np.ndarray:
    """By (B-scan, column): the rows of both borders, the outer one's standard deviation, and whether there is one."""
    # With few B-scans to average over, a mirrored second look steadies the result at little cost.
    views = np.concatenate([band, band[:, ::-1]]) if len(band) <= 32 else band
    readings = []
    for logits in run_batches(network, lambda part: views[part, None], views.shape):
        rows = torch.arange(BAND_ROWS, device=logits.device)
        near = slice(ROWS_ABOVE - 5, ROWS_ABOVE + 6)
        membrane = tracing.row_probabilities(logits[:, MEMBRANE])[..., near]
        mass = membrane.sum(-1)
        upper = ((membrane * rows[near]).sum(-1) + 0.05 * ROWS_ABOVE) / (mass + 0.05)
        border = logits[:, BORDER, :, ROWS_ABOVE + 2 :].clamp(min=-30).softmax(-1)
        lower, square = ((border * rows[ROWS_ABOVE + 2 :] ** power).sum(-1) for power in (1, 2))
        choroid = logits[:, CHOROID, :, ROWS_ABOVE : ROWS_ABOVE + 8].amax(-1).sigmoid()
        readings.append(torch.stack([upper, lower, square, (mass + choroid) / 2]).cpu().numpy())
    reading = np.concatenate(readings, axis=1)
    if len(views) > len(band):
        reading = (reading[:, : len(band)] + reading[:, len(band) :, ::-1]) / 2
    variance = reading[2] - reading[1] ** 2
    reading[2] = np.sqrt(variance.clip(min=0))
    return reading


def _distance_between(band: np.ndarray) -> float:
    """Choroidal vessels run every way, so B-scans are as far apart as columns that differ as much."""
    if len(band) < 2:
        return math.inf
    choroid = ndimage.uniform_filter1d(band[:64, :, ROWS_ABOVE + 4 : ROWS_ABOVE + 24], 3, axis=2)
    choroid -= ndimage.uniform_filter1d(choroid, 15, axis=1)
    between, across = (float(np.mean(np.diff(choroid, axis=axis) ** 2)) for axis in (0, 1))
    unrelated = 2 * float(choroid.var())
    return math.inf if between >= 0.8 * unrelated else ACROSS_UM * max(0.3, between / across)


def _without_short_runs(present: np.ndarray) -> np.ndarray:
    size = (1, round(SHORTEST_GAP_UM / ACROSS_UM))
    closed = ndimage.grey_closing(present.view(np.uint8), size, mode="nearest")
    return ndimage.grey_opening(closed, size, mode="constant") > 0


def _smooth_membrane(upper: np.ndarray, present: np.ndarray, between: float) -> np.ndarray:
    """The eye moves between B-scans, so only the membrane's shape is smoothed across them, not its height or tilt."""
    upper = ndimage.gaussian_filter1d(upper, MEMBRANE_SMOOTHING_UM / ACROSS_UM, axis=1, mode="nearest")
    if between > 2 * MEMBRANE_SMOOTHING_UM:
        return upper
    line = np.stack([np.ones(upper.shape[1]), np.linspace(-1, 1, upper.shape[1])])
    motion = upper @ np.linalg.pinv(line) @ line
    shape = ndimage.median_filter(upper - motion, (3, 1), mode="nearest")
    smooth = ndimage.gaussian_filter1d(shape, MEMBRANE_SMOOTHING_UM / between, axis=0, mode="nearest") + motion
    # A larger difference is no noise: it is a saccade, or the edge of the disc.
    return np.where(present & (np.abs(smooth - upper) < 1), smooth, upper).astype(np.float32)


def _smooth(values: np.ndarray, weights: np.ndarray, between: float, sigma_um: float) -> np.ndarray:
    sigma = (sigma_um / between, sigma_um / ACROSS_UM)
    weights = weights + np.float32(1e-6)
    return ndimage.gaussian_filter(values * weights, sigma) / ndimage.gaussian_filter(weights, sigma)

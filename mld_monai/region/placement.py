"""Whether a scan shows a retina, which way up it is stored, and at what scale."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from torch import nn

from mld_monai.geometry import Spacing, regrid
from mld_monai.intensity import window
from mld_monai.region import tracing
from vessel_monai.errors import InputError
from vessel_monai.io.spacing import AXES

TYPICAL_RETINA_UM = 295.0
TYPICAL_WIDTH_UM = 7000.0
TRIAL_ROW_HEIGHTS_UM = (3.8, 2.0, 7.0, 12.0)
DOWN_LIMITS_UM, ACROSS_LIMITS_UM = (0.5, 25.0), (0.5, 150.0)
SMALLEST_SIDE, LARGEST_SIDE = 24, 16384
LARGEST_VIEW_UM = (60_000.0, 20_000.0)
PROBES = 5
CLEAR_RETINA, FAINT_RETINA = 0.7, 0.4
"""Shares of A-scans with a membrane: enough to look no further, and enough to accept the best of all trials."""


@dataclass(frozen=True)
class Orientation:
    """Which stored axes run across, down and between B-scans, and whether the vitreous comes last."""

    axes: tuple[int, int, int] = (0, 1, 2)
    upside_down: bool = False

    @property
    def axis_names(self) -> str:
        """What each stored axis is."""
        return ", ".join(AXES[role] for role in np.argsort(self.axes))

    def upright(self, stored: np.ndarray) -> np.ndarray:
        """A view of a 3D array with axes (B-scan, column, row)."""
        bscans = stored.transpose(self.axes[2], self.axes[0], self.axes[1])
        return bscans[..., ::-1] if self.upside_down else bscans

    def stored(self, bscans: np.ndarray) -> np.ndarray:
        """The inverse of `upright`."""
        turned = bscans[..., ::-1] if self.upside_down else bscans
        return turned.transpose(np.argsort([self.axes[2], self.axes[0], self.axes[1]]).tolist())


@dataclass(frozen=True)
class Placement:
    orientation: Orientation
    spacing: Spacing
    score: float
    retina_um: float


def place_scan(network: nn.Module, stored: np.ndarray, spacing_um: tuple[float, float, float] | None) -> Placement:
    """How the 3D array `stored` shows a retina. Without a spacing, one is estimated from the retina's thickness.

    Raises:
        InputError: if it shows none, or only at a scale that contradicts `spacing_um`.
    """
    if max(stored.shape) > LARGEST_SIDE:
        raise InputError(f"the scan is {max(stored.shape):,} pixels long; the limit for OCT is {LARGEST_SIDE:,}")
    orientations = _orientations(stored, spacing_um)
    if spacing_um is not None:
        trials = [(turn, Spacing(*(spacing_um[axis] for axis in turn.axes))) for turn in orientations]
        if found := _best(network, stored, trials):
            return found
    trials = [(turn, _guess(stored, turn, down)) for turn, down in product(orientations, TRIAL_ROW_HEIGHTS_UM)]
    found = _best(network, stored, trials)
    for _ in range(2):
        if found:
            down = found.spacing.down * TYPICAL_RETINA_UM / found.retina_um
            found = _best(network, stored, [(found.orientation, _guess(stored, found.orientation, down))])
    if not found:
        raise InputError("no retina was found: this does not look like an OCT scan of the back of the eye")
    if spacing_um is not None:
        turned = found.orientation.axes != Orientation().axes
        raise InputError(
            f"the spacing doesn't fit the scan: it gives {spacing_um[found.orientation.axes[1]] / 1000:g} mm along the "
            f"depth axis, where the retina suggests about {found.spacing.down / 1000:.2g} mm. "
            "Give the right one with --spacing, in millimetres"
            + (f", and in the order of the scan's axes: {found.orientation.axis_names}" if turned else "")
        )
    return found


def _orientations(stored: np.ndarray, spacing_um: tuple[float, float, float] | None) -> list[Orientation]:
    """Each axis as the depth, either way up, and the stored order first."""
    known = spacing_um is not None and all(map(math.isfinite, spacing_um))
    fineness = [1 / step for step in spacing_um] if spacing_um and known else list(stored.shape)
    found = []
    for across, down, between in ((0, 1, 2), (1, 0, 2), (0, 2, 1)):
        if _lateral_axes_are_swapped(stored.transpose(across, down, between), fineness[across] / fineness[between]):
            across, between = between, across
        if min(stored.shape[across], stored.shape[down]) >= SMALLEST_SIDE:
            found += [Orientation((across, down, between), flipped) for flipped in (False, True)]
    return found


def _lateral_axes_are_swapped(volume: np.ndarray, fineness_ratio: float) -> bool:
    """B-scans run along the much finer or much longer axis, or else along the one in which the eye doesn't jump."""
    columns, _, bscans = volume.shape
    if min(columns, bscans) < SMALLEST_SIDE:
        return columns < SMALLEST_SIDE
    for ratio in (fineness_ratio, columns / bscans):
        if not 0.5 <= ratio <= 2:
            return ratio < 1
    side = min(columns, bscans, 64)
    block = volume[(columns - side) // 2 :, :, (bscans - side) // 2 :][:side, :, :side].astype(np.float32)
    across, between = (np.abs(np.diff(block, axis=axis).mean(2 - axis)).mean() for axis in (0, 2))
    return bool(across > 1.3 * between)


def _guess(stored: np.ndarray, orientation: Orientation, down: float) -> Spacing:
    across = np.clip(TYPICAL_WIDTH_UM / stored.shape[orientation.axes[0]], 1.2 * down, 5 * down)
    return Spacing(float(across), down, math.nan)


def _best(network: nn.Module, stored: np.ndarray, trials: list[tuple[Orientation, Spacing]]) -> Placement | None:
    best = None
    for orientation, spacing in trials:
        bscans = orientation.upright(stored)
        if not _is_possible(bscans.shape, spacing):
            continue
        probes = np.unique(((np.arange(PROBES) + 0.5) * len(bscans) / PROBES).astype(int))
        coarse = regrid(bscans[probes], spacing, tracing.ACROSS_UM, tracing.DOWN_UM)
        trace = tracing.trace_membrane(network, window(coarse, tracing.DOWN_UM))
        retina_um = trace.retina_rows * spacing.down * bscans.shape[2] / coarse.shape[2]
        seen = (trace.confidence > 0.8) & (retina_um > 80)
        score = float(seen.mean())
        if score >= FAINT_RETINA and (best is None or score > best.score):
            best = Placement(orientation, spacing, score, float(np.median(retina_um[seen])))
            if score >= CLEAR_RETINA:
                break
    return best


def _is_possible(shape: tuple[int, ...], spacing: Spacing) -> bool:
    return (
        DOWN_LIMITS_UM[0] <= spacing.down <= DOWN_LIMITS_UM[1]
        and ACROSS_LIMITS_UM[0] <= spacing.across <= ACROSS_LIMITS_UM[1]
        and 300 <= shape[1] * spacing.across <= LARGEST_VIEW_UM[0]
        and 300 <= shape[2] * spacing.down <= LARGEST_VIEW_UM[1]
    )

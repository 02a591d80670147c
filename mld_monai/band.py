"""The band: a scan flattened on Bruch's membrane and cut down to the choroid, where all vessel work happens."""

import math
from dataclasses import dataclass

import numpy as np

from mld_monai.geometry import Spacing, count, flatten, unflatten, with_columns
from mld_monai.intensity import standardise
from mld_monai.surfaces import Surfaces

MARGIN_UM, LEAST_DEPTH_UM = 24.0, 384.0
CONTEXT_UM, FARTHEST_NEIGHBOUR_UM, MOST_NEIGHBOURS = 45.0, 65.0, 3


@dataclass(frozen=True)
class BandGrid:
    """The grid that the diffusion and the segmenter work on.

    Attributes:
        across_um: a pixel's width.
        down_um: a pixel's height.
        whole_bscans: keep B-scans whole and unflattened, as published.
        neighbours: whether the segmenter sees neighbouring B-scans.
    """

    across_um: float = 15.0
    down_um: float = 6.0
    whole_bscans: bool = False
    neighbours: bool = True

    def reach(self, between_um: float) -> int:
        """How many B-scans on each side are averaged into the segmenter's context."""
        if not self.neighbours or between_um > FARTHEST_NEIGHBOUR_UM:
            return 0
        return int(np.clip(round(CONTEXT_UM / between_um), 1, MOST_NEIGHBOURS))


class Band:
    """A scan's choroid on `grid`. `image` is standardised, and it and `region` have axes (B-scan, column, row)."""

    def __init__(self, bscans: np.ndarray, surfaces: Surfaces, spacing: Spacing, grid: BandGrid) -> None:
        self.spacing = Spacing(grid.across_um, grid.down_um, spacing.between)
        self.reach = grid.reach(spacing.between)
        self.surfaces, self.step = surfaces, grid.down_um / spacing.down
        margin = MARGIN_UM / spacing.down
        self.top = np.full_like(surfaces.upper, -0.5) if grid.whole_bscans else surfaces.upper - np.float32(margin)
        depth = max((surfaces.lower - self.top)[surfaces.present].max() + margin, LEAST_DEPTH_UM / spacing.down)
        depth = bscans.shape[2] if grid.whole_bscans else depth
        self.shape = (count(bscans.shape[1], spacing.across, grid.across_um), math.ceil(depth / self.step))
        ends = (surfaces.upper, np.minimum(surfaces.lower, bscans.shape[2] - 0.5))
        upper, lower = (with_columns((end - self.top) / self.step - 0.5, self.shape[0]) for end in ends)
        self.region = Surfaces(upper, lower, with_columns(surfaces.present, self.shape[0]) > 0.5).mask(self.shape[1])
        self.image = standardise(self.take(bscans), self.region)

    def take(self, bscans: np.ndarray) -> np.ndarray:
        """A stack in the scan's own pixels, on the band's grid."""
        band = np.empty((len(bscans), *self.shape), np.float32)
        for bscan, top, target in zip(bscans, self.top, band, strict=True):
            first = int(np.clip(top.min(), 0, bscan.shape[1] - 1))
            end = max(first + 1, math.ceil(top.max() + self.shape[1] * self.step) + 1)
            target[:] = flatten(bscan[:, first:end], top - first, self.step, self.shape)
        return band

    def put_back(self, scores: np.ndarray, region: np.ndarray, mask: np.ndarray) -> None:
        """Set `mask` where the band's `scores` are positive within `region`. Both masks are in the scan's pixels."""
        for index, rows in enumerate(self.surfaces.row_ranges(mask.shape[2])):
            if rows.start < rows.stop:
                mask[index, :, rows] = (self.unflatten(scores[index], index, rows) > 0) & region[index, :, rows]

    def unflatten(self, values: np.ndarray, index: int, rows: slice) -> np.ndarray:
        """A picture on the band's grid, at the `rows` of B-scan `index`."""
        return unflatten(values, self.top[index], self.step, np.arange(rows.start, rows.stop, dtype=np.float32))


def mirrored(positions: np.ndarray, length: int) -> np.ndarray:
    """Positions beyond either end of a stack, reflected back into it."""
    period = max(1, 2 * length - 2)
    return np.minimum(positions % period, -positions % period)


def context_weights(positions: np.ndarray, bscans: int, reach: int) -> np.ndarray:
    """Weights (position, 3, B-scan) for the mean of the B-scans before each position, its own, and those after.

    A stack is mirrored at its ends; a B-scan without neighbours stands in for them.
    """
    offsets = np.outer((-1, 0, 1), np.arange(1, reach + 1) if reach else 0)
    sources = mirrored(positions[:, None, None] + offsets, bscans)
    return (sources[..., None] == np.arange(bscans)).mean(axis=2, dtype=np.float32)


def with_context(image: np.ndarray, region: np.ndarray, positions: np.ndarray, reach: int) -> np.ndarray:
    """The segmenter's input (position, 4, column, row) at the B-scans `positions` of a stack."""
    weights = context_weights(positions, len(image), reach)
    used = np.flatnonzero(weights.any(axis=(0, 1)))
    context = np.tensordot(weights[..., used], image[used], axes=1)
    return np.concatenate([context, region[positions, None]], axis=1, dtype=np.float32)

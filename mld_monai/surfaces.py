"""The choroid as two surfaces."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Surfaces:
    """Bruch's membrane and the choroid-sclera border, as fractional rows by (B-scan, column).

    Row r belongs to the choroid where `present` and `upper <= r < lower`. Both surfaces are defined everywhere, also
    where no choroid is present, so that a scan can be flattened on them.
    """

    upper: np.ndarray
    lower: np.ndarray
    present: np.ndarray

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> "Surfaces":
        """The first and last marked row of each column of a (B-scan, column, row) mask that marks something."""
        present = np.asarray(mask.any(axis=2))
        upper = mask.argmax(axis=2) - 0.5
        lower = mask.shape[2] - mask[..., ::-1].argmax(axis=2) - 0.5
        return cls(bridge(upper, present), bridge(lower, present), present)

    def mask(self, rows: int) -> np.ndarray:
        """The region, with axes (B-scan, column, row)."""
        mask = np.zeros((*self.upper.shape, rows), bool)
        self.paint(mask)
        return mask

    def paint(self, mask: np.ndarray) -> None:
        """Mark the region in an empty (B-scan, column, row) stack."""
        for index, rows in enumerate(self.row_ranges(mask.shape[2])):
            row = np.arange(rows.start, rows.stop, dtype=np.float32)[:, None]
            mask[index, :, rows] = ((row >= self.upper[index]) & (row < self.lower[index]) & self.present[index]).T

    def row_ranges(self, rows: int) -> list[slice]:
        """For each B-scan, the rows that its choroid lies within."""
        firsts, ends = (np.ceil(ends).clip(0, rows).astype(int) for ends in (self.upper.min(1), self.lower.max(1)))
        return [slice(first, end) for first, end in zip(firsts, ends, strict=True)]


def bridge(surface: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Interpolate a (B-scan, column) surface over unknown columns; an unknown B-scan takes its nearest known one."""
    columns = np.arange(surface.shape[1])
    usable = np.flatnonzero(known.any(axis=1))
    lines = np.empty((len(usable), len(columns)), np.float32)
    for line, heights, present in zip(lines, surface[usable], known[usable], strict=True):
        line[:] = np.interp(columns, np.flatnonzero(present), heights[present])
    nearest = np.interp(np.arange(len(surface)), usable, np.arange(len(usable))).round().astype(int)
    return lines[nearest]

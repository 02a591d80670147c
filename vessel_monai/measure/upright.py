"""Which way an OCT scan is stored. Thickness is counted along the depth axis, wherever a file keeps it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vessel_monai.measure.values import Result

SAMPLED_SIDE = 100
SHORTEST_B_SCAN = 24


def upright(stored: np.ndarray, storage: Mapping[str, Any]) -> np.ndarray:
    """A view of an (X, Y[, F]) array with the axes across, down and between B-scans, and the vitreous first."""
    turned = np.atleast_3d(stored).transpose(storage["stored_axes"])
    return turned[:, ::-1] if storage["stored_upside_down"] else turned


def upright_spacing(spacing: Sequence[float] | None, storage: Mapping[str, Any]) -> tuple[float, ...] | None:
    if spacing is None or max(storage["stored_axes"][:2]) >= len(spacing):
        return None
    return tuple(spacing[axis] for axis in storage["stored_axes"] if axis < len(spacing))


def storage_of(image: np.ndarray, region: np.ndarray, spacing: Sequence[float] | None) -> Result:
    """`stored_axes` and `stored_upside_down`, from how the choroid lies in the scan."""
    image, region = np.atleast_3d(image, region)
    axes = _axes(region, spacing)
    image, region = (array.transpose(axes)[::4, :, :: 1 + region.shape[axes[2]] // 8] for array in (image, region))
    # The pigment epithelium above the choroid is brighter than the sclera below it.
    reach = 2 + int(region.sum(axis=1).mean()) // 8
    above, below = (image[np.roll(region, step, axis=1) > region] for step in (-reach, reach))
    return {"stored_axes": axes, "stored_upside_down": bool(above.size and below.mean() > 1.15 * above.mean())}


def _axes(region: np.ndarray, spacing: Sequence[float] | None) -> list[int]:
    """The choroid is a sheet: seen along the depth axis, and no other, it covers the whole scan."""
    sample = region[tuple(slice(None, None, 1 + side // SAMPLED_SIDE) for side in region.shape)]
    covered = [sample.any(axis=axis).mean() for axis in range(3)]
    down = int(np.argmax(covered))
    is_coarser = spacing is not None and down < len(spacing) and spacing[down] > spacing[1]
    if covered[down] < 0.8 or covered[1] > 0.7 * covered[down] or is_coarser:
        down = 1
    across, between = (axis for axis in range(3) if axis != down)
    # B-scans run along the other axis if that one is sampled much more finely.
    fineness = 1 / np.array(spacing) if spacing and len(spacing) == 3 else region.shape
    if fineness[between] > 2 * fineness[across] and region.shape[between] >= SHORTEST_B_SCAN:
        across, between = between, across
    return [across, down, between]

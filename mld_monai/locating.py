"""From a loaded scan to upright B-scans with their choroid: the step that inference and training share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from mld_monai.geometry import Spacing
from mld_monai.region import Orientation, find_choroid, place_scan
from mld_monai.region.placement import Placement
from mld_monai.surfaces import Surfaces
from vessel_monai.errors import InputError
from vessel_monai.io import VesselLoadImaged

PLAUSIBLE_RETINA_UM = (150.0, 520.0)
MOSTLY = 0.5


@dataclass
class LocatedScan:
    """`bscans` and the user's `own_region` have axes (B-scan, column, row); `facts` go into the result file."""

    bscans: np.ndarray
    own_region: np.ndarray | None
    surfaces: Surfaces
    spacing: Spacing
    orientation: Orientation
    facts: dict[str, Any]

    def paint_region(self, region: np.ndarray) -> None:
        """Mark the choroid in an empty stack of the scan's shape."""
        if self.own_region is None:
            self.surfaces.paint(region)
        else:
            region[:] = self.own_region


def plain(values: Any) -> np.ndarray:
    """Without meta, and without the copy that MONAI's conversions make of a permuted tensor."""
    return torch.as_tensor(values).as_subclass(torch.Tensor).detach().cpu().numpy()


def as_volume(scan: Any) -> np.ndarray:
    """A (1, X, Y[, F]) tensor or array as a 3D array."""
    return np.atleast_3d(plain(scan)[0])


def name_of(item: Mapping[str, Any]) -> Path:
    """The file of a training item, or the folder of its B-scans."""
    return Path(item["image"]) if isinstance(item["image"], str | Path) else Path(item["image"][0]).parent


def load_and_locate(
    network: nn.Module, item: Mapping[str, Any], bscans: int | None = None
) -> tuple[LocatedScan, dict[str, Any]]:
    """The choroid of a training item, or of its middle `bscans`, and the meta of its scan."""
    image = VesselLoadImaged("image", "choroid")(item)["image"]  # type: ignore[arg-type]
    return locate_choroid(network, as_volume(image), image.meta, bscans), image.meta


def locate_choroid(
    network: nn.Module, stored: np.ndarray, meta: Mapping[str, Any], count: int | None = None
) -> LocatedScan:
    """Find the choroid of a 3D array, or take it from the mask `meta["region"]`. `count` limits the B-scans."""
    steps = spacing_um(meta)
    own = _own_region(meta["region"], stored.shape) if "region" in meta else None
    try:
        placement = place_scan(network, stored, steps)
    except InputError:
        if own is None or steps is None:
            raise
        # With a region and a spacing, a scan that was cropped to the choroid needs no retina.
        placement = Placement(Orientation(), Spacing(*steps), 1.0, math.nan)
    bscans, spacing = placement.orientation.upright(stored), placement.spacing
    first = max(0, len(bscans) - (count or len(bscans))) // 2
    middle = slice(first, first + (count or len(bscans)))
    bscans = bscans[middle]
    if len(bscans) == 1 or meta.get("scan_pattern") in ("circle", "radial"):
        spacing = spacing._replace(between=math.inf)
    doubts = []
    if placement.retina_um < PLAUSIBLE_RETINA_UM[0] or placement.retina_um > PLAUSIBLE_RETINA_UM[1]:
        doubts.append(f"the retina measures {placement.retina_um:.0f} µm: check the spacing")
    # A header describes the stored axes. A user may have described those, or the B-scans.
    is_given = meta.get("spacing_source") == "given"
    if is_given and steps and steps[0] != steps[2] and placement.orientation.axes == (2, 1, 0):
        order = placement.orientation.axis_names
        doubts.append(f"the scan's axes are stored as {order}, and the given spacing was read in that order")
    if own is None:
        choroid = find_choroid(network, bscans, spacing)
        surfaces, spacing, visible = choroid.surfaces, choroid.spacing, round(choroid.visible_fraction, 3)
        if visible < MOSTLY:
            doubts.append(f"border unseen: {1 - visible:.0%} of the choroid's outer border is only estimated")
        if missing := int((~surfaces.present.any(axis=1)).sum()):
            doubts.append(f"no choroid was found in {missing} of {len(bscans)} B-scans")
        elif surfaces.present.mean() < MOSTLY:
            doubts.append("no choroid was found under most of the scan")
    else:
        own, visible = placement.orientation.upright(own)[middle], None
        surfaces = Surfaces.from_mask(own)
        spacing = spacing._replace(between=math.inf) if math.isnan(spacing.between) else spacing
    facts = {
        "region_source": "network" if own is None else "user",
        "outer_border_visible_fraction": visible,
        "working_spacing_mm": [round(step / 1000, 6) if math.isfinite(step) else None for step in spacing],
        "stored_axes": list(placement.orientation.axes),
        "stored_upside_down": placement.orientation.upside_down,
        "doubts": doubts,
    }
    return LocatedScan(bscans, own, surfaces, spacing, placement.orientation, facts)


def spacing_um(meta: Mapping[str, Any]) -> tuple[float, float, float] | None:
    if meta.get("spacing_mm") is None:
        return None
    across, down, between = [*(1000 * float(step) for step in meta["spacing_mm"]), math.nan][:3]
    return across, down, between


def _own_region(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    region = plain(mask).squeeze() > 0
    if region.shape != tuple(side for side in shape if side > 1):
        sizes = ["×".join(str(side) for side in sides if side > 1) for sides in (region.shape, shape)]
        raise InputError(f"the region mask is {sizes[0]}, but the scan is {sizes[1]}")
    if not region.any():
        raise InputError("the region mask is empty")
    return region.reshape(shape)

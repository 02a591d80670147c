"""The bundle's inferer, and the transform that unpacks what it returns."""

import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from monai.transforms import Transform

from mld_monai.band import Band, BandGrid
from mld_monai.locating import locate_choroid, plain
from mld_monai.networks import ChoroidNet
from mld_monai.vessels import vessel_scores

FACTS = "choroid_facts"


class ChoroidInferer(Inferer):
    """Finds the choroid of a scan, and its vessels.

    Takes a batch of one scan, (1, 1, X, Y[, F]), and returns (1, 2, X, Y[, F]) of 0 and 1: vessels, then choroid.
    The scan's meta may hold `spacing_mm`, and a `region` that takes the place of the one found.

    Args:
        grid: the grid that the segmenter was trained on.
    """

    def __init__(self, grid: BandGrid | None = None) -> None:
        self.grid = grid or BandGrid()

    def __call__(self, inputs: torch.Tensor, network: ChoroidNet, *args: Any, **kwargs: Any) -> MetaTensor:  # type: ignore[override]
        if inputs.ndim not in (4, 5) or inputs.shape[:2] != (1, 1):
            raise ValueError(f"expected one grey scan of shape (1, 1, X, Y[, F]), got {tuple(inputs.shape)}")
        meta = getattr(inputs, "meta", {})
        stored = np.atleast_3d(plain(inputs)[0, 0])
        scan = locate_choroid(network.region, stored, meta)
        band = Band(scan.bscans, scan.surfaces, scan.spacing, self.grid)
        # In the memory order of the reader's scans, which the measurements and the writer expect.
        masks = np.zeros((2, *stored.shape[::-1]), np.uint8).transpose(0, 3, 2, 1)
        vessels, region = (scan.orientation.upright(mask) for mask in masks)
        scan.paint_region(region)
        band.put_back(vessel_scores(network.segmenter, band), region, vessels)
        result = torch.from_numpy(masks if inputs.ndim == 5 else masks[..., 0])[None]
        # As text, which every way of collating and splitting batches leaves alone.
        return MetaTensor(result, meta={FACTS: json.dumps(scan.facts)})


class SplitChoroidd(Transform):
    """Split `ChoroidInferer`'s `pred` into `pred` (vessels) and `region`, and add what it found out to `result`."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        masks, result = data["pred"], data.get("result", {})
        facts = json.loads(masks.meta[FACTS])
        facts["doubts"] = [*result.get("doubts", []), *facts["doubts"]]
        vessels, region = (MetaTensor(mask[None], affine=data["image"].affine) for mask in masks.as_tensor())
        return {**data, "pred": vessels, "region": region, "result": result | facts}

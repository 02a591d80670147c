"""Measuring a scan that is stored in another axis order, or upside down."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import Transform

from mld_monai.locating import as_volume, spacing_um
from mld_monai.region import Orientation
from mld_monai.region.placement import orientation_of_region


class Uprightd(Transform):
    """Apply `measure` to upright views of `image`, `pred` and `region`, and leave those three as they are stored."""

    def __init__(self, measure: Callable[[dict], dict]) -> None:
        self.measure = measure

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        image, result = data["image"], data.get("result", {})
        if "stored_axes" in result:
            orientation = Orientation(tuple(result["stored_axes"]), result["stored_upside_down"])
        else:
            orientation = orientation_of_region(as_volume(image), as_volume(data["region"]), spacing_um(image.meta))
        if orientation == Orientation():
            return self.measure(dict(data))
        stored = {key: data[key] for key in ("image", "pred", "region")}
        meta = dict(image.meta)
        if steps := meta.pop("spacing_mm", None):
            meta["spacing_mm"] = tuple([*steps, None][axis] for axis in orientation.axes)

        def upright(values: Any) -> MetaTensor:
            bscans = np.ascontiguousarray(orientation.upright(as_volume(values)).transpose(0, 2, 1))
            return MetaTensor(torch.from_numpy(bscans.T[None]).squeeze(3), meta=meta)

        return self.measure({**data, **{key: upright(values) for key, values in stored.items()}}) | stored

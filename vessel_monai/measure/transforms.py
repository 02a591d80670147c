"""The measurements as MONAI transforms, for a bundle's postprocessing."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.transforms import Transform

from vessel_monai.errors import InputError
from vessel_monai.measure.angiogram import measure_angiogram
from vessel_monai.measure.choroid import measure_choroid
from vessel_monai.measure.field_of_view import field_of_view
from vessel_monai.measure.fundus import measure_fundus
from vessel_monai.measure.upright import storage_of, upright, upright_spacing
from vessel_monai.measure.values import Result
from vessel_monai.metrics.masks import as_array, as_mask


class MeasureAngiogramd(Transform):
    """Add an angiogram's or a cine's measurements to `result`, from `image` and `pred`."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        image, mask, meta = _grey(as_array(data["image"])), _mask(data, "pred"), _meta(data)
        key_frame = None if meta.get("key_frame") is None else int(meta["key_frame"])
        return _with(data, measure_angiogram(image, mask, _spacing(data, 2), key_frame, meta.get("colourfulness", 0)))


class MeasureFundusd(Transform):
    """Add a fundus photograph's measurements to `result`, from `image` and `pred`, and its `field_of_view` mask."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        image, mask = as_array(data["image"]), _mask(data, "pred")
        if mask.ndim == 3 and mask.shape[2] > 1:
            raise InputError(f"a fundus photograph is one picture, but this has {mask.shape[2]} frames")
        image, mask = image.reshape(image.shape[:3]), mask.reshape(mask.shape[:2])
        field = field_of_view(image)
        measured = measure_fundus(_grey(image), mask, field, _spacing(data, 2), is_colour=len(image) == 3)
        return _with(data, measured) | {"field_of_view": field[None]}


class MeasureChoroidd(Transform):
    """Add the choroid's measurements to `result`, from `image`, `pred` and `region`, and its en-face `maps`."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        meta, earlier, spacing = _meta(data), data.get("result", {}), _spacing(data, 3)
        image, vessels, region = _grey(as_array(data["image"])), _mask(data, "pred"), _mask(data, "region")
        # Segmenting has found out how the scan is stored. A user's masks come without that.
        storage = earlier if "stored_axes" in earlier else storage_of(image, region, spacing)
        measured, maps = measure_choroid(
            upright(image, storage),
            upright(vessels, storage),
            upright(region, storage),
            upright_spacing(spacing, storage),
            tuple(np.atleast_1d(meta["fovea"]).tolist()) if meta.get("fovea") is not None else None,
            meta.get("eye_side"),
            meta.get("scan_pattern"),
        )
        return _with(data, storage | measured) | {"maps": maps}


def _meta(data: Mapping[Hashable, Any]) -> Mapping[str, Any]:
    return getattr(data["image"], "meta", {})


def _spacing(data: Mapping[Hashable, Any], axes: int) -> tuple[float, ...] | None:
    spacing = _meta(data).get("spacing_mm")
    return None if spacing is None else tuple(float(step) for step in spacing[:axes] if step is not None)


def _grey(image: np.ndarray) -> np.ndarray:
    """The only channel, or the green one, in which vessels have the most contrast."""
    return image[len(image) // 2]


def _mask(data: Mapping[Hashable, Any], key: str) -> np.ndarray:
    mask, shape = as_mask(data[key], "mask"), tuple(data["image"].shape[1:])
    if mask.shape != (1, *shape):
        raise InputError(f"the mask {key!r} has shape {mask.shape}, but the image needs {(1, *shape)}")
    return mask[0]


def _with(data: Mapping[Hashable, Any], measured: Result) -> dict[Hashable, Any]:
    earlier = data.get("result", {})
    return {**data, "result": earlier | measured | {"doubts": [*earlier.get("doubts", []), *measured["doubts"]]}}

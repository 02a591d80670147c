"""Vessel labels made without learning: the published recipe, and one that works in three dimensions."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, Transform
from scipy import ndimage
from skimage.filters import threshold_niblack

from mld_monai.band import MARGIN_UM, Band, BandGrid
from mld_monai.geometry import Spacing, resize
from mld_monai.locating import as_volume, spacing_um
from mld_monai.region import Orientation
from mld_monai.surfaces import Surfaces
from mld_monai.vessels import specks
from vessel_monai.errors import InputError

SIDEWAYS_UM, DOWN_UM = 15.0, 7.0
"""Smoothing against speckle."""
NEIGHBOURHOOD_UM = 700.0
"""Lumen and stroma are compared at one depth, over about this distance."""
CAPILLARIES_UM = 15.0
"""No device resolves the vessels of this top layer."""
SHADOW_UM = 400.0
CONTRAST_UM = 45.0
"""Contrast changes little over this depth."""
LEAST_CONTRAST, THRESHOLD_ROUNDS = 0.8, 3
SPECK_UM3 = 60.0**3
"""A threshold leaves larger specks than the segmenter does."""
ROUNDING_UM, ROUNDING_LEVEL = (12.0, 24.0), (0.33, 0.6)


def niblack_labels(bscans: np.ndarray, region: np.ndarray) -> np.ndarray:
    """The published recipe, on each B-scan of a (B-scan, column, row) stack. Its sizes are in pixels."""
    inner = region & (region.cumsum(axis=2, dtype=np.int16) > 6)
    labels = np.zeros(bscans.shape, np.uint8)
    for bscan, inside, label in zip(bscans, inner, labels, strict=True):
        dark = (bscan <= threshold_niblack(bscan.astype(float), window_size=25, k=0.5)) & inside
        dark = (cv2.GaussianBlur(dark.astype(np.float32), (5, 5), 0) > 0.5).astype(np.uint8)
        label[:] = cv2.dilate(cv2.erode(dark, _ellipse(4)), _ellipse(5))
        contours = cv2.findContours(label, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        areas = [cv2.contourArea(contour) for contour in contours]
        for index in np.flatnonzero(areas > np.percentile(areas or [0], 25)):
            cv2.fillConvexPoly(label, cv2.convexHull(contours[index]), (1,))
    return (labels > 0) & region


def _ellipse(size: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))


def flattened_labels(band: Band) -> np.ndarray:
    """Where a band, freed of shadows and smoothed in 3D, is nearer to the lumen than to the stroma at its depth."""
    across, down, between = band.spacing
    inside = band.region & (band.region.cumsum(axis=2, dtype=np.int16) * down > CAPILLARIES_UM)
    # A lone B-scan has no neighbours to average with, and needs more smoothing of its own.
    sigma = np.array([SIDEWAYS_UM / between, SIDEWAYS_UM / across, DOWN_UM / down]) * (1.0 if band.reach else 1.3)
    image = ndimage.gaussian_filter(band.image - _shadows(band, inside), sigma, truncate=3)
    cells = np.ceil(np.array([len(image) * min(between, NEIGHBOURHOOD_UM), image.shape[1] * across]) / NEIGHBOURHOOD_UM)
    threshold = _local_mean(image, inside, cells)
    for _ in range(THRESHOLD_ROUNDS):
        dark = image < threshold
        lumen, stroma = (_local_mean(image, inside & side, cells) for side in (dark, ~dark))
        # At a depth without vessels the two classes are only noise, so the contrast of the depths around it counts.
        least = LEAST_CONTRAST * _typical_contrast(stroma - lumen, inside & dark, down)
        threshold = stroma - np.maximum(stroma - lumen, least) / 2
    labels = (image < threshold) & inside
    return labels & ~specks(labels, band, SPECK_UM3)


def _shadows(band: Band, inside: np.ndarray) -> np.ndarray:
    """A retinal vessel darkens the pigment epithelium and the choroid alike, so the first tells of the second."""
    epithelium = band.image[..., : max(1, round(MARGIN_UM / band.spacing.down))].mean(axis=2)
    epithelium = ndimage.gaussian_filter(epithelium, (SIDEWAYS_UM / band.spacing.between, 1.0))
    dip = epithelium - ndimage.median_filter(epithelium, (1, round(SHADOW_UM / band.spacing.across)))
    # Only dips well beyond the noise are shadows. How much each depth follows them is fitted.
    dip *= dip < -3 * np.median(np.abs(dip))
    level = band.image.sum(axis=(0, 1), where=inside) / np.maximum(inside.sum(axis=(0, 1)), 1)
    fit = np.tensordot(dip, (band.image - level) * inside, 2), np.tensordot(dip**2, inside, 2)
    covariance, variance = (ndimage.gaussian_filter1d(part, CONTRAST_UM / band.spacing.down) for part in fit)
    return (np.clip(covariance / (variance + 1e-6), 0, 1.5) * dip[..., None]).astype(np.float32)


def _typical_contrast(contrast: np.ndarray, lumen: np.ndarray, down: float) -> np.ndarray:
    """By depth: the mean of `contrast` over the lumen at about that depth."""
    sums = (contrast.sum(axis=(0, 1), where=lumen), lumen.sum(axis=(0, 1), dtype=np.float32))
    total, count = (ndimage.gaussian_filter1d(part, CONTRAST_UM / down) for part in sums)
    return total / (count + 1e-6)


def _local_mean(image: np.ndarray, where: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The mean of `image` over `where`, at each depth, within each of the en-face `cells`; smoothly interpolated."""
    coarse = (int(cells[0]), int(cells[1]))
    sums = [_resize_en_face(part, coarse) for part in (image * where, where)]
    total, weight = (ndimage.gaussian_filter(part, (0.7, 0.7, 1.0), mode="nearest") for part in sums)
    return _resize_en_face(total / (weight + 1e-6), (image.shape[0], image.shape[1]))


def _resize_en_face(stack: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.stack([resize(plane, shape) for plane in stack.transpose(2, 0, 1)], axis=2)


def round_label(label: np.ndarray, spacing: Spacing, rng: np.random.Generator) -> np.ndarray:
    """A (B-scan, column, row) label with smooth walls, a little wider or narrower, from 0 to 1.

    An image is generated to fit its label, so the label needn't fit the scan: it need only look like vessels.
    """
    width = rng.uniform(*ROUNDING_UM)
    sigma = (width / spacing.between, width / spacing.across, 0.6 * width / spacing.down)
    smooth = ndimage.gaussian_filter(label.astype(np.float32), sigma)
    # The slope leaves a wall of about one pixel.
    return np.clip((smooth - rng.uniform(*ROUNDING_LEVEL)) * 5 * width / spacing.across + 0.5, 0, 1)


RECIPES: dict[str, Callable[[Band], np.ndarray]] = {
    "flattened": flattened_labels,
    "published": lambda band: niblack_labels(band.image, band.region),
}


def check_recipe(recipe: str) -> str:
    if recipe not in RECIPES:
        raise InputError(f"the pseudo label recipe is {recipe!r}; it must be one of {', '.join(RECIPES)}")
    return recipe


class PseudoLabel(Transform):
    """Vessels of an upright (1, X, Y[, F]) scan within its choroid, as 0 and 1, found without a network.

    Args:
        recipe: "flattened" works in 3D and in micrometres. "published" thresholds each B-scan by Niblack's method.
        spacing_mm: for "flattened", where the image's meta has no `spacing_mm`.
    """

    def __init__(self, recipe: str = "flattened", spacing_mm: tuple[float, ...] | None = None) -> None:
        self.recipe, self.spacing_mm = check_recipe(recipe), spacing_mm

    def __call__(self, image: Any, region: Any) -> torch.Tensor:  # type: ignore[override]
        if tuple(image.shape) != tuple(region.shape):
            raise InputError(f"the region has shape {tuple(region.shape)}, but the image has {tuple(image.shape)}")
        bscans, inside = Orientation().upright(as_volume(image)), Orientation().upright(as_volume(region)) > 0
        labels = np.zeros(bscans.shape, np.uint8)
        if self.recipe == "published":
            labels[:] = niblack_labels(bscans, inside)
        elif inside.any():
            band = Band(bscans, Surfaces.from_mask(inside), self._spacing(image), BandGrid())
            band.put_back(flattened_labels(band) - 0.5, inside, labels)
        return torch.from_numpy(Orientation().stored(labels).reshape(image.shape))

    def _spacing(self, image: Any) -> Spacing:
        steps = spacing_um({"spacing_mm": self.spacing_mm} | dict(getattr(image, "meta", {})))
        if steps is None:
            raise InputError("the flattened recipe needs the spacing: give spacing_mm, or put it in the image's meta")
        return Spacing(*steps[:2]) if np.isnan(steps[2]) or len(image.shape) == 3 else Spacing(*steps)


class PseudoLabeld(MapTransform):
    """Dictionary version of `PseudoLabel`. It reads the choroid from `region_key`, and adds `<key>_pseudo_label`."""

    def __init__(
        self,
        keys: KeysCollection,
        region_key: str = "region",
        recipe: str = "flattened",
        spacing_mm: tuple[float, ...] | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.region_key, self.label = region_key, PseudoLabel(recipe, spacing_mm)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        labels: dict[Hashable, Any] = {
            f"{key}_pseudo_label": self.label(data[key], data[self.region_key]) for key in self.key_iterator(data)
        }
        return {**data, **labels}

"""Signs that an image is unlike those that a bundle learnt from. They come from the image and its mask alone."""

import cv2
import numpy as np

from vessel_monai.measure.tree import Tree
from vessel_monai.measure.values import Result, mean
from vessel_monai.shrinking import area_means

MOST_VESSEL = 0.25
LEAST_EXPLAINED = 0.8
MOST_COLOUR = 0.15
MOST_DETAIL = 0.17
# How far bright detail may outweigh dark. Exudates and the optic disc are bright.
ANGIOGRAM_BRIGHTNESS, FUNDUS_BRIGHTNESS = 1.2, 1.6
# Centreline length over the field's diameter.
LEAST_RETINAL_LENGTH = 5.0
USUAL_CVI = (0.15, 0.85)
USUAL_THICKNESS_UM = (30, 900)


def unlike(signs: dict[str, bool]) -> list[str]:
    """One doubt that lists the signs that hold, or none."""
    found = [sign for sign, holds in signs.items() if holds]
    return [f"an image unlike the training data: {', and '.join(found)}"] if found else []


def angiogram_doubts(image: np.ndarray, fraction: float, tree: Tree, colourfulness: float) -> list[str]:
    signs = _shared_signs(image, fraction, tree, ANGIOGRAM_BRIGHTNESS)
    return unlike({"it is in colour": colourfulness > MOST_COLOUR} | signs)


def fundus_doubts(image: np.ndarray, tree: Tree, result: Result, is_colour: bool) -> list[str]:
    is_sparse = result["centreline_length_px"] < LEAST_RETINAL_LENGTH * result["field_of_view_diameter_px"]
    signs = _shared_signs(image, result["vessel_density"], tree, FUNDUS_BRIGHTNESS)
    is_plain = not is_colour and result["field_of_view_area_px"] == image.size
    return unlike(
        {"it is grey with no round field": is_plain, "it shows fewer vessels than a retina has": is_sparse} | signs
    )


def _shared_signs(image: np.ndarray, fraction: float, tree: Tree, most_brightness: float) -> dict[str, bool]:
    explained = mean(tree.explained)
    brightness, detail = _texture(image)
    return {
        "its detail is bright on dark, as in an inverted picture": brightness > most_brightness,
        "it has too much fine detail or noise": detail > MOST_DETAIL,
        "the marked vessels are not clear dark lines": explained is not None and explained < LEAST_EXPLAINED,
        f"{fraction:.0%} of it is marked as vessel": fraction > MOST_VESSEL,
    }


def _texture(image: np.ndarray) -> tuple[float, float]:
    """Away from the edges: how far bright detail outweighs dark, and the size of fine detail over the mean level."""
    small = area_means(image, 256)[24:-24, 24:-24]
    small = small - min(float(small.min()), 0)
    small = small * 255 / (float(small.max()) or 1)
    # A median follows the edges of bones and shutters, which then count as neither bright nor dark.
    relief = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.medianBlur(small.astype(np.uint8), 15)
    dark, middle, bright = np.percentile(relief, (1, 50, 99))
    detail = np.percentile(np.abs(small - cv2.GaussianBlur(small, (0, 0), 2)), 90)
    return float((bright - middle) / max(middle - dark, 1)), float(detail / max(small.mean(), 1))


def choroid_doubts(image: np.ndarray, vessels: np.ndarray, region: np.ndarray, result: Result) -> list[str]:
    cvi, thickness = result["cvi"], result["mean_thickness_um"]
    if cvi is None:
        return ["no choroid: the region mask is empty"]
    image, vessels, region = (array[..., :: 1 + image.shape[2] // 16] for array in (image, vessels, region))
    lumen, stroma = image[vessels], image[region > vessels]
    signs = {
        f"vessels fill {cvi:.0%} of the choroid": not USUAL_CVI[0] <= cvi <= USUAL_CVI[1],
        "its vessels are no darker than the tissue around them": bool(
            lumen.size and stroma.size and lumen.mean() >= stroma.mean()
        ),
    }
    if thickness is not None:
        signs[f"the choroid is {thickness:.0f} µm thick"] = (
            not USUAL_THICKNESS_UM[0] <= thickness <= USUAL_THICKNESS_UM[1]
        )
    return unlike(signs)

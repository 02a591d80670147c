"""Signs that an image is unlike those that a bundle learnt from. They come from the image and its mask alone."""

import numpy as np

from vessel_monai.measure.tree import Tree
from vessel_monai.measure.values import Result, mean

USUAL_CVI = (0.15, 0.85)
USUAL_THICKNESS_UM = (30, 900)


def unlike(signs: dict[str, bool]) -> list[str]:
    """One doubt that lists the signs that hold, or none."""
    found = [sign for sign, holds in signs.items() if holds]
    return [f"an image unlike the training data: {', and '.join(found)}"] if found else []


def unfamiliar(image: np.ndarray, mask: np.ndarray, tree: Tree, kind: str) -> list[str]:
    explained = mean(tree.explained)
    return unlike({"the marked vessels are not dark lines": explained is not None and explained < 0.5})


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

"""Scores of whether vessels stay connected: clDice and the connected-component ratio (CCR)."""

import cc3d
import numpy as np


def ccr_scores(prediction: np.ndarray, label: np.ndarray) -> dict[str, float]:
    """CCR and its two terms for boolean masks. An empty label divides by 1, so each predicted piece costs 1."""
    labelled = count_components(label)
    intersection, union = (
        abs(count_components(mask) - labelled) / max(labelled, 1) for mask in (prediction & label, prediction | label)
    )
    return {"ccr": intersection + union, "ccr_intersection": intersection, "ccr_union": union}


def count_components(mask: np.ndarray) -> int:
    """Connected components, where touching at a corner connects (8 neighbours in 2D, 26 in 3D)."""
    if not mask.any():
        return 0
    connectivity = 3**mask.ndim - 1
    return int(cc3d.connected_components(mask, connectivity=connectivity, return_N=True, binary_image=True)[1])


def cldice(prediction: np.ndarray, label: np.ndarray) -> float:
    """Centreline Dice (Shit et al., CVPR 2021) of two boolean masks that are not empty."""
    precision, sensitivity = label[_centreline(prediction)].mean(), prediction[_centreline(label)].mean()
    return float(2 * precision * sensitivity / (precision + sensitivity)) if precision + sensitivity else 0.0


def _centreline(mask: np.ndarray) -> np.ndarray:
    from skimage.morphology import skeletonize

    skeleton = skeletonize(mask)
    # scikit-image's 3D thinning can erase a compact shape of even width; such a mask stands for itself.
    return skeleton if skeleton.any() else mask

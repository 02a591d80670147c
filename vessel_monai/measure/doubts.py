"""Signs that an image is unlike those that the bundle learnt from."""

import numpy as np

from vessel_monai.measure.tree import Tree
from vessel_monai.measure.values import mean


def unfamiliar(image: np.ndarray, mask: np.ndarray, tree: Tree, kind: str) -> list[str]:
    explained = mean(tree.explained)
    if explained is not None and explained < 0.5:
        return ["unlike the training data: the marked vessels are not dark lines in the image"]
    return []

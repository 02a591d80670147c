"""A synthetic picture with its truth."""

from typing import NamedTuple

import numpy as np


class Composite(NamedTuple):
    """Square float32 pictures, from 0 to 1."""

    image: np.ndarray
    mask: np.ndarray
    background: np.ndarray  # the same view without the vessels
    decoys: np.ndarray  # 1 on what looks like a vessel and is none, such as a catheter

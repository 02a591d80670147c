"""A synthetic picture with its truth."""

from typing import NamedTuple

import numpy as np


class Composite(NamedTuple):
    """Square float32 pictures, from 0 to 1."""

    image: np.ndarray
    mask: np.ndarray
    background: np.ndarray  # the same view without the vessels

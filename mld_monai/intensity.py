"""Bringing B-scans of any brightness, and on a logarithmic or a linear scale, to one range."""

import numpy as np

TISSUE_UM = 200.0
TISSUE_LEVEL = 0.42
"""On a logarithmic scale, an A-scan's brightest 200 µm lie above about this share of its range."""
CHOROID_LEVEL = 0.3
"""The same for the median of the choroid within the choroid's own range."""
LIMIT = 4.0
"""Standardised values are clipped here."""


def grey_levels(bscans: np.ndarray, down_um: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Black and white for each B-scan of a (B-scan, column, row) stack, and the exponent that evens out the stack.

    Levels are medians over A-scans, so that lettering, borders and glints don't move them.
    """
    ascans = np.sort(bscans[:, :: max(1, bscans.shape[1] // 24)], axis=2)
    rows = ascans.shape[2]
    ranks = [rows // 20, rows - 1 - min(round(TISSUE_UM / down_um), rows // 2), rows - 1 - min(1, rows // 2)]
    black, tissue, white = np.median(ascans[..., ranks], axis=1).T.astype(np.float32)
    white = np.where(white > black, white, black + np.maximum(1, np.abs(black)))
    level = np.clip(np.median((tissue - black) / (white - black)), 1e-3, TISSUE_LEVEL)
    return black[:, None, None], white[:, None, None], max(0.3, float(np.log(TISSUE_LEVEL) / np.log(level)))


def compress(values: np.ndarray, exponent: float) -> np.ndarray:
    """A power law with a linear toe, for values from 0 (black) to 1 (white), that keeps the noise under black."""
    toe = np.float32(0.02)
    power = (np.clip(values, 0, 1.5) + toe) ** np.float32(exponent) - toe**exponent
    return power / np.float32((1 + toe) ** exponent - toe**exponent) + np.clip(values, -0.2, 0)


def standardise(band: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Give each B-scan's choroid mean 0 and standard deviation 1, in place, after evening out a linear scale."""
    stride = max(1, len(band) // 16)
    values = band[::stride][region[::stride]] if region[::stride].any() else band.ravel()
    black, middle, white = np.percentile(values, [1, 50, 99]).tolist()
    span = white - black or 1.0
    level = np.clip((middle - black) / span, 1e-3, CHOROID_LEVEL)
    exponent = max(0.3, float(np.log(CHOROID_LEVEL) / np.log(level)))
    for bscan, inside in zip(band, region, strict=True):
        bscan[:] = compress((bscan - black) / span, exponent)
        choroid = bscan[inside] if inside.sum() > 50 else bscan
        np.clip((bscan - choroid.mean()) / (choroid.std() + 1e-4), -LIMIT, LIMIT, out=bscan)
    return band


def window(bscans: np.ndarray, down_um: float) -> np.ndarray:
    """The stack with the vitreous near 0 and the pigment epithelium near 1."""
    black, white, exponent = grey_levels(bscans, down_um)
    return compress((bscans - black) / (white - black), exponent)

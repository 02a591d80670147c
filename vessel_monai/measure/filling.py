"""How a cine fills with contrast, and the frame to measure on."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

# Shares of the frame. A catheter mistaken for a vessel covers little, and as much in every frame.
LEAST_FILLED = 0.005
SURELY_FILLED = 0.015
LEAST_RISE = 0.004
STEADY_SHARE = 0.7
FEW_FRAMES = 8


def filling_curve(masks: np.ndarray) -> np.ndarray:
    """The share of each frame that is vessel."""
    return np.count_nonzero(masks, axis=(0, 1)) / (masks.shape[0] * masks.shape[1])


def never_rises(curve: np.ndarray) -> bool:
    """Whether the mask is about as large in every frame, as it is if it marks only bones and devices."""
    low, high = np.percentile(curve, (5, 95))
    return len(curve) > FEW_FRAMES and bool(low > STEADY_SHARE * high)


def fullest_frame(curve: np.ndarray) -> int | None:
    """The frame at the curve's peak, passing over one-frame spikes; None if no contrast ever arrives."""
    steady = median_filter(curve, 3, mode="mirror") if len(curve) > FEW_FRAMES else curve
    peak = steady.max()
    if peak < LEAST_FILLED or (peak < SURELY_FILLED and peak - steady.min() < LEAST_RISE):
        return None
    # Among equally full frames, the one with the fullest neighbours wins.
    near_peak = np.flatnonzero(np.minimum(curve, steady) >= 0.99 * np.minimum(curve, steady).max())
    return int(near_peak[gaussian_filter1d(steady, 1.0)[near_peak].argmax()])

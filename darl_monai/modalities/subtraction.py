"""Motion as free supervision: coronary vessels move with each beat, and bones do not."""

import numpy as np

_NEIGHBOURS = 8
# Taking it all away would make noise and the finest twigs look as strong as vessels.
_FADED_SHARE = 0.75


def still_anatomy(frames: np.ndarray, index: int) -> np.ndarray | None:
    """Each pixel's second brightest value in the frames around `index`. None if the run is too short for that."""
    if len(frames) <= _NEIGHBOURS:
        return None
    first = min(max(0, index - _NEIGHBOURS // 2), len(frames) - _NEIGHBOURS - 1)
    brightest = second = np.zeros_like(frames[0])
    for frame in np.delete(frames[first : first + _NEIGHBOURS + 1], index - first, axis=0):
        brightest, second = np.maximum(brightest, frame), np.maximum(second, np.minimum(brightest, frame))
    return second


def subtract(picture: np.ndarray, anatomy: np.ndarray) -> np.ndarray:
    """`picture` with most of `anatomy` divided out. Both are from 0 to 1."""
    return picture * ((anatomy.mean() + 0.03) / (anatomy + 0.03)) ** _FADED_SHARE

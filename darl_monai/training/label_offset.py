"""Some drawing tools store every label a pixel or so off its vessel. Views in all orientations could not learn that."""

from collections.abc import Iterable

import cv2
import numpy as np
import torch
from torch import nn

from darl_monai.networks.turning import both_ways_up

_REACH = 4
_FEWEST_FRAMES = 4
# Standard errors by which an offset must differ from none.
_CERTAINTY = 3
_SMALLEST = 0.25
_LEAST_LIKENESS = 0.5


@torch.no_grad()
def label_offset(segmenter: nn.Module, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> torch.Tensor | None:
    """The rows and columns by which the labels of (picture, label) pairs lie beyond the vessels.

    It is 0 if they disagree, and None if they are too few to tell.
    """
    device = next(segmenter.parameters()).device
    found = []
    for picture, label in pairs:
        grey = torch.from_numpy(picture).to(device)[None, None] / 255
        vessels = both_ways_up(segmenter.eval(), grey)[0, 0].sigmoid().cpu().numpy()
        if (offset := _best_fit(vessels, label.astype(np.float32))) is not None:
            found.append(offset)
    if len(found) < _FEWEST_FRAMES:
        return None
    offsets = torch.tensor(found)
    mean, error = offsets.mean(dim=0), offsets.std(dim=0) / len(found) ** 0.5
    return mean * (mean.abs() > (_CERTAINTY * error).clamp(min=_SMALLEST))


def _best_fit(vessels: np.ndarray, label: np.ndarray) -> tuple[float, float] | None:
    likeness = cv2.matchTemplate(label, vessels[_REACH:-_REACH, _REACH:-_REACH], cv2.TM_CCOEFF_NORMED)
    row, column = divmod(int(likeness.argmax()), likeness.shape[1])
    if likeness[row, column] < _LEAST_LIKENESS or not (0 < row < 2 * _REACH and 0 < column < 2 * _REACH):
        return None
    return _summit(likeness[:, column], row) - _REACH, _summit(likeness[row], column) - _REACH


def _summit(values: np.ndarray, at: int) -> float:
    """Of the parabola through the first highest value and its neighbours."""
    before, peak, after = values[at - 1 : at + 2].tolist()
    return at + (before - after) / (2 * (before + after - 2 * peak))

"""Dark lines that are there before the dye and stay in place: a catheter's shaft, wires, the edges of bones."""

from collections.abc import Callable

import cv2
import numpy as np
import torch

from darl_monai.modalities.following import LineFollower, relative_logarithm

_SAMPLED = 12
_WIDER_THAN_LINES = np.ones((15, 15), np.uint8)
# The pulse and shallow breathing move a line by up to 4 working pixels.
_WITHIN_SWAY = np.ones((9, 9), np.uint8)
# A thin line is this much deeper than it looks once a frame's noise is smoothed away.
_LOST_IN_SMOOTHING = 1.3


class StillLines:
    """Brings a run's still lines up to their surroundings, and keeps the dye that crosses them.

    Args:
        grey_at: gives one of the run's frames at the working size, as (1, 1, row, column).
        frames: how many the run has.
        empty: how many of the first show no dye.
    """

    def __init__(self, grey_at: Callable[[int], torch.Tensor], frames: int, empty: int) -> None:
        def sampled(start: int, stop: int) -> torch.Tensor:
            places = np.linspace(start, stop - 1, min(stop - start, _SAMPLED))
            return torch.cat([relative_logarithm(grey_at(round(place))) for place in places])[:, 0]

        before, later = sampled(0, empty).mean(dim=0), sampled(empty, frames).cpu().numpy()
        nearby = [cv2.dilate(_depth(cv2.blur(frame, (3, 3))), _WITHIN_SWAY) for frame in later]
        # A line must stay for most of the run, or it would leave a bright ghost that cuts the vessels which cross it.
        staying = _LOST_IN_SMOOTHING * np.sort(nearby, axis=0)[len(nearby) // 4]
        depth = np.minimum(_above_noise(_depth(before.cpu().numpy())), _above_noise(staying))
        self.follow = LineFollower(torch.from_numpy(depth).to(before.device)[None, None])

    def lift(self, grey: torch.Tensor) -> torch.Tensor:
        return self.follow(grey).exp_().mul_(grey)


def _depth(logarithm: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(logarithm, cv2.MORPH_BLACKHAT, _WIDER_THAN_LINES)


def _above_noise(depth: np.ndarray) -> np.ndarray:
    """Most pixels lie on no line, and their depth is noise."""
    return (depth - np.median(depth[::4, ::4])).clip(0)

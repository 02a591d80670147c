"""Finding the frames of a run from before the dye came."""

from collections.abc import Iterable

import cv2
import numpy as np

_SIDE = 128
_MARGIN = 8
# A run that begins as the dye arrives rises from its first frame, so a short plateau proves nothing.
_SHORTEST_PLATEAU = 3
# Wires and electrodes can outweigh the whole tree.
_LEAST_RISE = 1.15
_PLATEAU_HEIGHT = 0.06


def dark_line_energy(frame: np.ndarray) -> float:
    """How much of the frame is dark structure of a vessel's width."""
    thumbnail = cv2.resize(frame, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    log_image = np.log(thumbnail / (thumbnail.mean() + 1e-9) + 0.15)
    lines = cv2.morphologyEx(log_image, cv2.MORPH_BLACKHAT, np.ones((7, 7), np.uint8))
    return float(np.square(lines[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]).mean())


def count_precontrast(frames: Iterable[np.ndarray]) -> int:
    """How many of the first (row, column) pictures are surely free of dye; 0 where that is in doubt."""
    energy = np.array([dark_line_energy(frame) for frame in frames])
    if len(energy) <= _SHORTEST_PLATEAU:
        return 0
    floor, peak = energy.min(), energy.max()
    start = np.median(energy[:_SHORTEST_PLATEAU])
    if peak <= _LEAST_RISE * start or start > floor + 0.2 * (peak - floor):
        return 0
    plateau = int(np.argmax(energy > energy[:2].mean() + _PLATEAU_HEIGHT * (peak - start)))
    # The dye is in the ostium a little before it shows in the sum.
    return plateau * 2 // 3 if plateau >= _SHORTEST_PLATEAU else 0

"""Scores that count shared pixels."""

import numpy as np


def overlap_scores(prediction: np.ndarray, label: np.ndarray) -> dict[str, float]:
    """Dice, IoU, precision and recall of two boolean masks, of which neither is empty."""
    predicted, labelled, shared = (int(np.count_nonzero(m)) for m in (prediction, label, prediction & label))
    return {
        "dice": 2 * shared / (predicted + labelled),
        "iou": shared / (predicted + labelled - shared),
        "precision": shared / predicted,
        "recall": shared / labelled,
    }

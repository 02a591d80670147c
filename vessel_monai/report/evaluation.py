"""The page of an evaluation: errors in colour, and the worst cases first."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vessel_monai.metrics.masks import as_array, as_mask
from vessel_monai.report.cards import chart, make_card
from vessel_monai.report.page import Row, write_page
from vessel_monai.report.pictures import Layer, Scan

COLUMNS = {
    "dice": "Dice",
    "iou": "IoU",
    "precision": "Precision",
    "recall": "Recall",
    "hd95": "HD95",
    "cldice": "clDice",
    "ccr": "CCR",
}
# These three stay apart for colour-blind readers.
CORRECT, FALSE, MISSED = "#e8eef4", "#ff8a1f", "#2f8cff"


class EvaluationReport(AbstractContextManager):
    """Gathers scored cases. Their pictures wait in a temporary file, so memory does not grow with them."""

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._cards = tempfile.TemporaryFile()  # noqa: SIM115

    def __exit__(self, *error: object) -> None:
        self._cards.close()

    def add(self, name: str, scores: Mapping[str, float], prediction: Any, label: Any, image: Any = None) -> None:
        """The masks are (X, Y[, F]), and the image behind them is (C, X, Y[, F])."""
        masks = {"prediction": as_mask(prediction, "prediction"), "label": as_mask(label, "label")}
        prediction, label = (mask.reshape(*mask.shape[:2], -1) for mask in masks.values())
        card = _error_card(prediction, label, image)
        read_card = partial(self._read, self._cards.seek(0, os.SEEK_END), self._cards.write(card))
        empty = [f"the {role} is empty" for role, mask in masks.items() if not mask.any()]
        self._rows.append(Row(name, "doubtful" if len(empty) == 1 else "ok", empty, dict(scores), read_card))

    def write(
        self, path: Path, mean: Mapping[str, float], std: Mapping[str, float], failures: Mapping[str, str]
    ) -> Path:
        rows = [Row(name, "failed", [cause]) for name, cause in failures.items()]
        rows += sorted(self._rows, key=lambda row: row.facts["dice"])
        summary = {
            name: f"{mean[key]:.3f} ± {std[key]:.3f}" for key, name in COLUMNS.items() if mean.get(key) is not None
        }
        return write_page(path, "Evaluation", rows, COLUMNS, summary)

    def _read(self, start: int, length: int) -> bytes:
        self._cards.seek(start)
        return self._cards.read(length)


def _error_card(prediction: np.ndarray, label: np.ndarray, image: Any) -> bytes:
    layers = [
        Layer("Correct", CORRECT, prediction & label, 0.6, outlined=False),
        Layer("False", FALSE, prediction > label, 0.9, outlined=False),
        Layer("Missed", MISSED, label > prediction, 0.9, outlined=False),
    ]
    frames = range(label.shape[2])
    wrong = [sum(int(np.count_nonzero(layer.mask[..., frame])) for layer in layers[1:]) for frame in frames]
    charts = [chart("Wrong pixels", "Frame", frames, wrong, "frames")] if len(frames) > 1 else []
    scan = Scan(np.broadcast_to(np.uint8(0), (1, *label.shape)) if image is None else as_array(image))
    return make_card(scan, layers, int(np.argmax(wrong)), {"frame_name": "Frame", "charts": charts})

"""Predictions with their labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vessel_monai.errors import InputError, UsageError
from vessel_monai.io.labels import LabelFolder, read_matching_label
from vessel_monai.io.names import natural_key
from vessel_monai.io.reading import read_scan


class MaskPairs:
    """Pairs `name_mask.*` in `predictions`, or `name.*` if no file has that ending, with the label of `name`."""

    def __init__(self, predictions: Path, labels: Path, names: Sequence[str] | None = None) -> None:
        self.predictions = LabelFolder(predictions, endings=("_mask",))
        if not self.predictions.files():
            self.predictions = LabelFolder(predictions, endings=("",))
        self.names = sorted(self.predictions.files() if names is None else names, key=natural_key)
        self.labels = LabelFolder(labels, self.names)
        for folder in (self.predictions, self.labels):
            if not folder.files():
                raise UsageError(f"{folder.folder}: the folder holds no masks")
        beside = labels.absolute().parent / "images"
        self._images = LabelFolder(beside, self.names, endings=("",)) if beside.is_dir() else None

    def read(self, name: str) -> tuple[np.ndarray, np.ndarray, tuple[float, ...] | None]:
        """The prediction, the label, and their spacing if a header gives it for every axis."""
        prediction = read_matching_label(self.predictions.find(name))
        label = read_matching_label(self.labels.find(name), prediction.shape[1:], "the prediction")
        spacings = (mask.meta.get("spacing_mm", ()) for mask in (label, prediction))
        spacing = next((spacing for spacing in spacings if len(spacing) == label.ndim - 1), None)
        return prediction.numpy()[0], label.numpy()[0], spacing

    def lone_labels(self) -> list[str]:
        return [name for name in self.labels.unclaimed() if not name.endswith("_region")]

    def image(self, name: str, shape: Sequence[int]) -> np.ndarray | None:
        """The picture to draw errors on, if it is in an images/ folder beside the labels."""
        try:
            image = None if self._images is None else read_scan(self._images.find(name), colour=True).numpy()
        except InputError:
            return None
        return image if image is not None and image.shape[1:] == tuple(shape) else None

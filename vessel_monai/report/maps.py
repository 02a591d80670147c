"""En-face maps in colour, each with its scale."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from vessel_monai.report.pictures import photo_uri, write_text

WIDTH = 400
SCALE_HEIGHT = 44
NO_CHOROID = 96
# Each map's title, whether its values are depths, and its colours.
STYLES = {
    "enface_vessels": ("Lumen depth", True, cv2.COLORMAP_BONE),
    "enface_thickness": ("Thickness", True, cv2.COLORMAP_VIRIDIS),
    "enface_cvi": ("Vascularity", False, cv2.COLORMAP_MAGMA),
}


@dataclass
class ColourMap:
    title: str
    unit: str
    picture: np.ndarray
    colours: np.ndarray
    ends: list[str]

    def for_card(self) -> dict[str, Any]:
        stops = [f"#{bytes(colour).hex()}" for colour in self.colours[::51]]
        title = f"{self.title} ({self.unit})" if self.unit else self.title
        return {"title": title, "image": photo_uri(self.picture), "colours": stops, "ends": self.ends}

    def with_scale(self) -> np.ndarray:
        scale = np.zeros((SCALE_HEIGHT, WIDTH, 3), np.uint8)
        scale[6:18] = self.colours[np.arange(WIDTH) * 256 // WIDTH]
        # OpenCV's fonts have no µ.
        caption = f"{self.title} {self.unit.replace('µ', 'u')}"
        for text, column in ((self.ends[0], 0), (caption, WIDTH // 2 - 4 * len(caption)), (self.ends[1], WIDTH)):
            write_text(scale, text, (column, SCALE_HEIGHT - 8), "white")
        return np.concatenate([self.picture, scale])


def colour_map(name: str, values: np.ndarray, pitch: tuple[float, float], depth_unit: str) -> ColourMap:
    """An (X, F) map, with the first B-scan at the top. `pitch` is the size of its cells."""
    title, is_depth, palette = STYLES[name]
    present = ~np.isnan(values)
    low, high = np.percentile(values[present], (1, 99)) if present.any() else (0.0, 1.0)
    levels = np.clip(np.nan_to_num(values - low) * 255 / ((high - low) or 1), 0, 255).astype(np.uint8)
    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8), palette).reshape(256, 3)[:, ::-1]
    picture = np.where(present.T[..., None], colours[levels.T], np.uint8(NO_CHOROID))
    proportion = values.shape[1] * pitch[1] / (values.shape[0] * pitch[0])
    size = (WIDTH, int(np.clip(WIDTH * proportion, 16, 4 * WIDTH)))
    unit = depth_unit if is_depth else ""
    ends = [f"{end:.{0 if is_depth else 2}f}" for end in (low, high)]
    return ColourMap(title, unit, cv2.resize(picture, size, interpolation=cv2.INTER_AREA), colours, ends)

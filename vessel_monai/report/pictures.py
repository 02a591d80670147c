"""Frames and masks as pictures. A picture has the axes (row, column[, RGB]), unlike the scan that it shows."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageColor

JPEG_QUALITY = 72


@dataclass(frozen=True)
class Layer:
    """A boolean (X, Y, F) mask and how to paint it: a tint of the given opacity, within a solid outline if asked."""

    name: str
    colour: str
    mask: np.ndarray
    opacity: float = 0.25
    outlined: bool = True


class Scan:
    """A (C, X, Y[, F]) image as 8-bit pictures, with one grey window for all frames so that they compare."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = image.reshape(*image.shape[:3], -1)
        self.size = (image.shape[1], image.shape[2])
        self.frame_count = self.image.shape[3]
        sample = self.image[:, :: 1 + self.size[0] // 64, :: 1 + self.size[1] // 64, :: 1 + self.frame_count // 8]
        self.low, self.high = np.percentile(sample.astype(np.float32), (0.2, 99.8)).tolist()

    def factor_to_fit(self, longest_side: int) -> int:
        return math.ceil(max(self.size) / longest_side)

    def picture(self, frame: int, factor: int) -> np.ndarray:
        gain = 255 / ((self.high - self.low) or 1)
        pixels = self.image[..., frame].T
        pixels = _reduced(np.ascontiguousarray(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32), factor)
        return cv2.addWeighted(pixels, gain, pixels, 0, -gain * self.low, dtype=cv2.CV_8U)


def _reduced(picture: np.ndarray, factor: int) -> np.ndarray:
    down, across = (1 / min(factor, side) for side in picture.shape[:2])
    return cv2.resize(picture, None, fx=across, fy=down, interpolation=cv2.INTER_AREA)


def _levels(layer: Layer, frame: int, factor: int) -> np.ndarray:
    """A picture that is 0 outside the mask, 1 inside and 2 on its outline."""
    mask = np.ascontiguousarray(layer.mask[..., frame].T).view(np.uint8)
    # A low threshold keeps thin vessels from vanishing in a reduced picture.
    mask = (_reduced(mask * np.uint8(255), factor) > 255 // (factor + 1)).view(np.uint8)
    if not layer.outlined:
        return mask
    return 2 * mask - cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))


def painted(scan: Scan, layers: Sequence[Layer], frame: int, factor: int) -> np.ndarray:
    """One frame in RGB with the layers on it."""
    picture = scan.picture(frame, factor)
    picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture
    for layer in layers:
        levels = _levels(layer, frame, factor)
        for level, opacity in enumerate(_opacities(layer)):
            if opacity and (where := levels == level).any():
                mix = np.column_stack([np.eye(3) * (1 - opacity), opacity * np.array(ImageColor.getrgb(layer.colour))])
                cv2.copyTo(cv2.transform(picture, mix), where.view(np.uint8), picture)
    return picture


def photo_uri(picture: np.ndarray) -> str:
    picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    return _uri("jpeg", cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1].tobytes())


def layer_uri(layer: Layer, frame: int, factor: int) -> str:
    """The layer alone, on a transparent ground."""
    picture, stream = Image.fromarray(_levels(layer, frame, factor)), io.BytesIO()
    picture.putpalette(ImageColor.getrgb(layer.colour) * 3)
    transparency = bytes(round(255 * opacity) for opacity in _opacities(layer))
    picture.save(stream, "PNG", transparency=transparency, compress_level=3)
    return _uri("png", stream.getvalue())


def write_text(picture: np.ndarray, text: str, corner: tuple[int, int], colour: str, scale: float = 1.0) -> None:
    """Write on the picture in place, from the text's lower left corner, which moves to keep the text inside."""
    font, size, weight = cv2.FONT_HERSHEY_SIMPLEX, 0.45 * scale, max(1, round(scale))
    width, height = cv2.getTextSize(text, font, size, weight)[0]
    column, row = max(min(corner[0], picture.shape[1] - width - 2), 2), max(corner[1], height + 2)
    for shift, ink in ((weight, "black"), (0, colour)):
        origin = (column + shift, row + shift)
        cv2.putText(picture, text, origin, font, size, ImageColor.getrgb(ink), weight, cv2.LINE_AA)


def _opacities(layer: Layer) -> tuple[float, float, float]:
    return 0.0, layer.opacity, 0.85


def _uri(subtype: str, content: bytes) -> str:
    return f"data:image/{subtype};base64,{base64.b64encode(content).decode()}"

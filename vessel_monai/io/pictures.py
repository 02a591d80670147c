"""PNG, JPEG, BMP, PGM, GIF and WebP. Their DPI describes a print, so they never give a spacing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError
from PIL.ExifTags import Base

from vessel_monai.errors import InputError
from vessel_monai.io.raster import MAX_FRAME_PIXELS, Raster, check_size

FORMATS = ("PNG", "JPEG", "BMP", "PPM", "GIF", "WEBP")
PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "F")


@contextmanager
def open_picture(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Open a picture whose header is within the limits, without decoding it."""
    try:
        picture = Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        raise InputError("the file is not an image in a supported format, or its header is damaged") from None
    except Image.DecompressionBombError:
        raise InputError(f"the picture is over the limit of {MAX_FRAME_PIXELS:,} pixels in a frame") from None
    with picture:
        check_size(frame_count(picture), picture.height, picture.width, len(picture.getbands()))
        yield picture


def frame_count(picture: Image.Image) -> int:
    # A camera's JPEG may carry previews as further frames.
    return 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)


def read_picture(path: Path) -> Raster:
    with open_picture(path) as picture:
        if frame_count(picture) > 1:
            return Raster(np.stack([np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(picture)]))
        if picture.format == "PNG" and picture.tile[0][3] in ("RGB;16B", "RGBA;16B", "LA;16B"):
            import imagecodecs  # Pillow would keep only the high byte of each sample.

            return Raster(imagecodecs.png_decode(path.read_bytes())[None])
        if picture.format == "JPEG" and picture.mode == "RGB" and picture.getexif().get(Base.Orientation, 1) == 1:
            return Raster(_decode_photograph(path)[None])
        ImageOps.exif_transpose(picture, in_place=True)
        indices = np.array(picture)[None] if picture.mode == "P" else None
        plain = picture if picture.mode in PLAIN_MODES else picture.convert("RGBA")
        return Raster(np.atleast_3d(np.array(plain))[None], palette_indices=indices)


def _decode_photograph(path: Path) -> np.ndarray:
    """Pillow's copies into an array would take as long again."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise InputError("the picture is truncated or damaged")
    return pixels


def verified_shape(path: Path) -> tuple[int, int, int]:
    """(frames, rows, columns) of a PNG whose checksums hold, at a small part of the cost of decoding it."""
    try:
        with open_picture(path) as picture:
            shape = frame_count(picture), picture.height, picture.width
            picture.verify()
    except (OSError, SyntaxError):
        raise InputError("the picture is truncated or damaged") from None
    return shape

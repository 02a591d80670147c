"""Decoding of DICOM pixel data.

Compressed frames go to imagecodecs: pydicom's own plug-in for lossless and 12-bit JPEG is under the GPL.
"""

from typing import Any

import numpy as np
from pydicom import Dataset, encaps, uid
from pydicom.pixels import apply_color_lut, convert_color_space

from vessel_monai.errors import InputError

END_OF_IMAGE = b"\xff\xd9"


def decode_pixels(dataset: Dataset, frames: int) -> np.ndarray:
    """(frame, row, column, channel) as grey or RGB, with bright meaning more signal."""
    shape = (frames, dataset.Rows, dataset.Columns, dataset.get("SamplesPerPixel") or 1)
    syntax = dataset.file_meta.TransferSyntaxUID
    photometric = dataset.get("PhotometricInterpretation", "MONOCHROME2")
    if not syntax.is_compressed or syntax == uid.RLELossless:
        pixels = _decode_with_pydicom(dataset, shape)
    else:
        pixels = _decode_frames(dataset, shape)
    if photometric == "PALETTE COLOR":
        return apply_color_lut(pixels[..., 0], dataset)
    if photometric.startswith("YBR_FULL"):
        for frame in pixels:
            frame[:] = convert_color_space(frame, "YBR_FULL", "RGB")
    return pixels if shape[3] > 1 else _grey_values(pixels, dataset, invert=photometric == "MONOCHROME1")


def _decode_with_pydicom(dataset: Dataset, shape: tuple[int, ...]) -> np.ndarray:
    dataset.pixel_array_options(raw=True, correct_unused_bits=False, allow_excess_frames=False)
    try:
        pixels = dataset.pixel_array.reshape(shape)
    except (ValueError, RuntimeError, StopIteration):
        raise InputError("the DICOM pixel data is truncated or damaged") from None
    return np.require(pixels, pixels.dtype.newbyteorder("="), "W")


def _decode_frames(dataset: Dataset, shape: tuple[int, ...]) -> np.ndarray:
    import imagecodecs

    syntax = dataset.file_meta.TransferSyntaxUID
    options = {}
    if syntax in uid.JPEGTransferSyntaxes:
        decode: Any = imagecodecs.jpeg8_decode
        if shape[3] == 3:
            # The DICOM header, not the JPEG stream, says what the components are: take them as they are stored.
            space = "RGB" if dataset.PhotometricInterpretation == "RGB" else "YCbCr"
            options = {"colorspace": space, "outcolorspace": space}
    elif syntax in uid.JPEGLSTransferSyntaxes:
        decode = imagecodecs.jpegls_decode
    elif syntax in uid.JPEG2000TransferSyntaxes:
        decode = imagecodecs.jpeg2k_decode
    else:
        raise InputError(f"the DICOM compression '{syntax.name}' is not supported; export it uncompressed or as JPEG")

    pixels = np.empty(shape, f"{'i' if dataset.get('PixelRepresentation') else 'u'}{dataset.BitsAllocated // 8}")
    count = 0
    for count, stream in enumerate(encaps.generate_frames(dataset.PixelData, number_of_frames=shape[0]), 1):
        try:
            # The JPEG decoder would fill the rest of a cut frame with grey.
            if END_OF_IMAGE not in stream[-64:] and not stream.rstrip(b"\0").endswith(END_OF_IMAGE):
                raise ValueError("no end marker")
            pixels[count - 1] = decode(stream, **options).reshape(shape[1:])
        except (ValueError, RuntimeError, IndexError):
            raise InputError(f"frame {count} of {shape[0]} cannot be decoded") from None
    if count < shape[0]:
        raise InputError(f"the DICOM pixel data is truncated: it holds {count} of {shape[0]} frames")
    return pixels


def _grey_values(pixels: np.ndarray, dataset: Dataset, invert: bool) -> np.ndarray:
    bits = dataset.get("BitsStored") or dataset.BitsAllocated
    unused = 8 * pixels.itemsize - bits
    if pixels.dtype.kind != "f" and unused > 0:
        # Bits above the stored ones may hold anything (PS3.5 8.1.1). Shifting clears them, or extends the sign.
        pixels <<= unused
        pixels >>= unused
    slope, intercept = float(dataset.get("RescaleSlope") or 1), float(dataset.get("RescaleIntercept") or 0)
    if (slope, intercept) != (1, 0):
        pixels = pixels * np.float32(slope) + np.float32(intercept)
    if invert:
        white = 2**bits - 1 if pixels.dtype.kind == "u" else pixels.max().item() + pixels.min().item()
        pixels = (white - pixels.astype(np.float32)) if pixels.dtype.kind == "i" else white - pixels
    return pixels

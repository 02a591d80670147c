"""Heidelberg Spectralis .vol, through eyepy's description of the format.

eyepy's volume class refuses circle and radial scans, and its parser stops at an accent in the patient's id or an odd
date. So we use its structures piece by piece, and never parse those fields.
"""

from itertools import takewhile
from pathlib import Path

import construct
import numpy as np
from eyepy.core.utils import from_vol_intensity
from eyepy.io.he.vol_reader import vol_format

from vessel_monai.errors import InputError
from vessel_monai.io.raster import Raster, check_size
from vessel_monai.io.spacing import header_spacing

HEADER_BYTES = 2048
PATTERNS = {2: "circle", 5: "radial"}
EYE_SIDES = {"OD": "right", "OS": "left"}
GEOMETRY = construct.Struct(
    *(
        construct.Padding(field.sizeof()) if field.name == "exam_time" else field
        for field in takewhile(lambda field: field.name != "id", vol_format.subcons)
    )
)


def read_vol(path: Path) -> Raster:
    with path.open("rb") as file:
        header = GEOMETRY.parse_stream(file)
        frames, rows, columns = header.n_bscans, header.size_y, header.size_x
        check_size(frames, rows, columns, 1)
        start = HEADER_BYTES + header.size_x_slo * header.size_y_slo
        stride = header.bscan_hdr_size + 4 * rows * columns
        if path.stat().st_size < start + frames * stride:
            raise InputError("the .vol file is truncated: B-scans are missing")
        pixels = np.empty((frames, rows, columns, 1), np.uint8)
        for index in range(frames):
            file.seek(start + index * stride + header.bscan_hdr_size)
            linear = np.fromfile(file, "<f4", rows * columns)
            # Values above 1 and NaN mark samples outside the scanned area.
            linear[~(linear <= 1)] = 0
            pixels[index] = from_vol_intensity(np.maximum(linear, 0)).reshape(rows, columns, 1)
    pattern = PATTERNS.get(header.scan_pattern)
    between = header.distance if frames > 1 and pattern is None else 0
    spacing = header_spacing((header.scale_x, header.scale_y, between))
    return Raster(
        pixels,
        spacing,
        "Heidelberg header" if spacing else None,
        eye_side=EYE_SIDES.get(header.scan_position.strip()),
        scan_pattern=pattern,
    )

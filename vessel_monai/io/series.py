from __future__ import annotations

from pathlib import Path

from vessel_monai.errors import InputError
from vessel_monai.io.finding import find_images


def series_in(folder: Path) -> list[Path]:
    """The files of a folder that is one series, in order."""
    paths = find_images(folder)
    if not paths:
        raise InputError("the folder holds no images")
    return paths

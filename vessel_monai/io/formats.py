"""Tell a file's format, and hand it to that format's reader. Readers are imported on first use, to start quickly."""

import pkgutil
import re
from pathlib import Path

from vessel_monai.errors import InputError
from vessel_monai.io.names import DICOM_EXTENSIONS, ITK_EXTENSIONS, NIFTI_EXTENSIONS, extension_of
from vessel_monai.io.raster import Raster

READERS = {
    "DICOM": "dicom:read_dicom",
    "NIfTI": "volumes:read_nifti",
    "NRRD or MetaImage": "volumes:read_itk",
    "Heidelberg": "heidelberg:read_vol",
    "TIFF": "tiff:read_tiff",
    "picture": "pictures:read_picture",
}
UID = re.compile(r"[012](\.\d+){3,}")
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# A data set saved without the preamble starts with one of the first elements of group 2 or 8.
BARE_DICOM_STARTS = tuple(bytes([group, 0, element, 0]) for group, element in ((2, 0), (8, 0), (8, 5), (8, 8), (8, 22)))


def format_of(path: Path) -> str | None:
    """A key of READERS, from the content where it tells and else from the name. None for any other file."""
    with path.open("rb") as file:
        start = file.read(132)
    extension = extension_of(path)
    if start[128:] == b"DICM":
        return "DICOM"
    if start.startswith(b"HSF-OCT") or extension == ".vol":
        return "Heidelberg"
    if extension in NIFTI_EXTENSIONS:
        return "NIfTI"
    if extension in ITK_EXTENSIONS:
        return "NRRD or MetaImage"
    if extension in DICOM_EXTENSIONS or start.startswith(BARE_DICOM_STARTS) or UID.fullmatch(path.name):
        return "DICOM"
    if extension:
        return "TIFF" if start.startswith(TIFF_STARTS) else "picture"
    return None


def read_raster(path: Path) -> Raster:
    """Decode one file. Whatever is wrong with it is raised as an InputError."""
    try:
        name = format_of(path) or "picture"
    except OSError as error:
        raise InputError(f"the file cannot be opened: {error.strerror}") from None
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    reader = pkgutil.resolve_name(f"vessel_monai.io.{READERS[name]}")
    try:
        return reader(path)
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        # A library's own message may quote the header, and with it the patient.
        raise InputError(f"the {name} file is truncated or damaged ({type(error).__name__})") from None

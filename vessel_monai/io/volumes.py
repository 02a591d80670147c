"""NIfTI, NRRD and MetaImage: the formats that store axes as (column, row, frame) with a geometry."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from vessel_monai.errors import InputError
from vessel_monai.io.raster import LPS_TO_RAS, Raster, check_size
from vessel_monai.io.spacing import header_spacing

NIFTI_GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "quatern_b", "quatern_c", "quatern_d"),
    *("qoffset_x", "qoffset_y", "qoffset_z", "srow_x", "srow_y", "srow_z"),
)


def read_nifti(path: Path) -> Raster:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    shape = tuple(int(length) for length in image.shape)
    is_vector = len(shape) == 5 and shape[4] in (3, 4)  # NIfTI keeps a voxel's components on the fifth axis
    grid = shape[:4] if is_vector else shape
    axes, (columns, rows, frames) = _real_axes(grid)
    scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    sample_bytes = 4 if scaled else image.get_data_dtype().itemsize
    check_size(frames, rows, columns, sample_bytes * (shape[4] if is_vector else 1))
    stored = np.asarray(image.dataobj, dtype=np.float32 if scaled else None)
    pixels = stored.reshape((columns, rows, frames, -1), order="F").transpose(2, 1, 0, 3)
    if pixels.dtype.names:
        pixels = structured_to_unstructured(pixels[..., 0])
    unit = image.header.get_xyzt_units()[0]
    zooms = image.header.get_zooms()
    spacing = header_spacing([zooms[axis] if axis < 3 else 0 for axis in axes], "mm" if unit == "unknown" else unit)
    return Raster(
        pixels,
        spacing,
        "NIfTI header" if spacing else None,
        affine=image.affine,
        nifti_shape=grid[:3] if is_vector and grid[3] == 1 else grid,
        nifti_geometry={field: image.header[field].copy() for field in NIFTI_GEOMETRY},
    )


def read_itk(path: Path) -> Raster:
    import SimpleITK as sitk

    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    axes, (columns, rows, frames) = _real_axes(reader.GetSize())
    one_pixel = sitk.Image([1, 1], reader.GetPixelID(), reader.GetNumberOfComponents())
    check_size(frames, rows, columns, sitk.GetArrayViewFromImage(one_pixel).nbytes)
    image = reader.Execute()
    pixels = sitk.GetArrayFromImage(image).reshape(frames, rows, columns, -1)
    unit = _nrrd_unit(path) if is_nrrd else "mm"
    spacing = header_spacing([image.GetSpacing()[axis] if axis < 3 else 0 for axis in axes], unit)
    count, used = image.GetDimension(), min(image.GetDimension(), 3)
    affine = np.eye(4)
    affine[:used, :used] = (np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing())[:used, :used]
    affine[:used, 3] = image.GetOrigin()[:used]
    source = f"{'NRRD' if is_nrrd else 'MetaImage'} header" if spacing else None
    return Raster(pixels, spacing, source, affine=LPS_TO_RAS @ affine)


def data_files(path: Path) -> list[Path]:
    """The file in which a detached NRRD or MetaImage header keeps its pixels. None for any other file."""
    if path.suffix.lower() not in (".nhdr", ".mhd"):
        return []
    named = re.findall(r"^(?:data ?file:|ElementDataFile *=)(.*)", _text_header(path), re.MULTILINE)
    return [file for name in named if (file := path.parent / name.strip()).is_file()]


def _text_header(path: Path) -> str:
    with path.open("rb") as file:
        return os.fsdecode(file.read(65536).replace(b"\r", b"").partition(b"\n\n")[0])


def _real_axes(shape: tuple[int, ...]) -> tuple[list[int], tuple[int, int, int]]:
    """The axes longer than one, and their lengths as (columns, rows, frames)."""
    axes = [axis for axis, length in enumerate(shape) if length != 1]
    if len(axes) not in (2, 3):
        raise InputError(f"the shape {'×'.join(map(str, shape))} is not that of an image, a cine or a volume")
    return axes, (shape[axes[0]], shape[axes[1]], shape[axes[2]] if len(axes) == 3 else 1)


def _nrrd_unit(path: Path) -> str:
    """ITK ignores the header's `space units`, and so would take micrometres for millimetres."""
    for line in _text_header(path).splitlines():
        if line.startswith(("space units:", "units:")):
            return next(filter(None, line.split('"')[1::2]), "mm")
    return "mm"

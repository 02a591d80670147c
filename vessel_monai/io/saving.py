"""The transform that writes a case's results."""

import os
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from monai.transforms import MapTransform, SaveImaged

from vessel_monai import report
from vessel_monai.errors import InputError
from vessel_monai.io.atomic import atomic_path
from vessel_monai.io.case_files import CaseFiles
from vessel_monai.io.formats import format_of
from vessel_monai.io.masks import mask_extension, write_mask, write_png
from vessel_monai.io.names import strip_extension
from vessel_monai.io.results import digest_value
from vessel_monai.metrics.masks import as_mask
from vessel_monai.settings import switch


class VesselSaveImaged(SaveImaged):
    """Write the mask, the region if there is one, the overlay and name.json, whole or not at all.

    It is a `SaveImaged` so that MONAI Label and MONAI Deploy leave it out. The files are named by `data["name"]`, or
    else after the image's file.

    Args:
        keys: the key of the vessel mask.
        output_dir: where the results go.
        dicom_seg: also write name_seg.dcm for a DICOM input.
    """

    def __init__(self, keys: str, output_dir: str | os.PathLike[str], dicom_seg: bool = False) -> None:
        MapTransform.__init__(self, keys)
        self.output_dir = Path(output_dir)
        self.dicom_seg = switch("dicom_seg", dicom_seg)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        meta = data["image"].meta
        if "name" not in data and "filename_or_obj" not in meta:
            raise InputError('an image that did not come from one file needs data["name"] to be saved')
        name = data.get("name") or strip_extension(os.path.basename(meta["filename_or_obj"]))
        place = digest_value(os.path.realpath(meta.get("filename_or_obj", name)))
        record = data.get("record") or {"source": place, "input": place}
        files = CaseFiles(self.output_dir, name, record)

        keys = {"mask": self.keys[0], "region": "region"}
        masks = {role: as_mask(data[key], role)[0].view(np.uint8) for role, key in keys.items() if key in data}
        writers: dict[str, Callable[[Path], object]] = {
            f"_{role}{mask_extension(mask, meta)}": partial(write_mask, mask=mask, meta=meta)
            for role, mask in masks.items()
        }
        pictures = report.draw_case({**data, "pred": data[self.keys[0]]})
        writers |= {f"{ending}.png": partial(write_png, picture=picture) for ending, picture in pictures.files.items()}
        sources = data.get("files", ())
        if self.dicom_seg and sources and format_of(sources[0]) == "DICOM":
            from vessel_monai.io.dicom_seg import write_dicom_seg

            version = data["result"].get("bundle_version", "unknown")
            writers["_seg.dcm"] = partial(write_dicom_seg, masks=masks, sources=sources, bundle_version=version)
        for ending in record.get("given", ()):
            writers.pop(ending, None)
        with atomic_path(report.card_path(self.output_dir, name)) as card:
            card.write_bytes(pictures.card)
            files.write(writers, data["result"])
        return dict(data)

"""The first transform of every bundle's preprocessing."""

import os
from collections.abc import Hashable, Mapping
from typing import Any

from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform

from vessel_monai.bundles import check_kind
from vessel_monai.errors import InputError
from vessel_monai.io.labels import read_matching_label
from vessel_monai.io.raster import plain_affine
from vessel_monai.io.reading import read_scan
from vessel_monai.io.results import FORMAT_VERSION
from vessel_monai.io.spacing import check_spacing

MIN_SIDE = 16
CASE_FACTS = ("spacing_mm", "spacing_source", "eye_side", "fovea", "key_frame")


class VesselLoadImaged(MapTransform):
    """Read a scan with `read_scan`, settle its spacing, and start `data["result"]`.

    Beside the image, the data may hold `spacing_mm`, `eye_side`, `fovea` and `key_frame`, which win over the header,
    and `region`, the user's own choroid mask. All of them go into the image's meta.

    Args:
        keys: the keys that hold a path, the paths of a series, or an array.
        kind: angio, fundus or choroid. It decides on colour, and on which spacings are plausible.
        allow_missing_keys: do not raise if a key is missing.
    """

    def __init__(self, keys: KeysCollection, kind: str, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)
        self.kind = check_kind(kind)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        loaded = dict(data)
        for key in self.key_iterator(loaded):
            image = read_scan(data[key], colour=self.kind == "fundus")
            if isinstance(data[key], (str, os.PathLike)):
                image.meta["filename_or_obj"] = os.fspath(data[key])
            self._check_shape(image)
            self._apply_facts(image, data)
            if data.get("guessed_stack") and self.kind == "choroid":
                _check_one_volume(image, data[key])
            if data.get("region") is not None:
                image.meta["region"] = read_matching_label(loaded.pop("region"), image.shape[1:]).numpy()
            loaded[key] = image
            loaded["result"] = self._start_result(image) | dict(data.get("result") or {})
        return loaded

    def _check_shape(self, image: MetaTensor) -> None:
        if min(image.shape[1:3]) < MIN_SIDE:
            raise InputError(f"{image.shape[1]}×{image.shape[2]} pixels is too small: a side needs at least {MIN_SIDE}")
        if self.kind == "angio" and image.ndim == 4 and image.shape[3] == max(image.shape[1:3]) > min(image.shape[1:3]):
            shape = "×".join(map(str, image.shape[1:]))
            raise InputError(f"its size is {shape}, so the frames seem not to be the last axis, as they must")
        if self.kind == "fundus" and image.ndim == 4:
            raise InputError(f"it has {image.shape[3]} frames, and a fundus photograph has one")

    def _apply_facts(self, image: MetaTensor, data: Mapping[Hashable, Any]) -> None:
        meta = image.meta
        if data.get("spacing_mm") is not None:
            meta["spacing_source"] = "given"
        meta.update({fact: data[fact] for fact in CASE_FACTS if data.get(fact) is not None})
        if "spacing_mm" in meta:
            # The frames of a cine are time: they are no distance apart.
            meta["spacing_mm"] = tuple(meta["spacing_mm"][: image.ndim - 1 if self.kind == "choroid" else 2])
            check_spacing(meta["spacing_mm"], self.kind, meta["spacing_source"])
            if not meta["has_own_geometry"]:
                meta["original_affine"] = plain_affine(meta["spacing_mm"])
                image.affine = meta["original_affine"]
        columns, frames = image.shape[1], image.shape[3] if image.ndim == 4 else 1
        if not 0 <= meta.get("key_frame", 0) < frames:
            raise InputError(f"the key frame {meta['key_frame']} is outside its frames, 0 to {frames - 1}")
        if fovea := meta.get("fovea"):
            inside = all(0 <= index < length for index, length in zip(fovea, (columns, frames), strict=False))
            if not inside or len(fovea) not in (image.ndim - 2, 2):
                raise InputError(
                    f"the fovea {fovea} is not a (column, B-scan) in {columns} columns and {frames} B-scans"
                )
            meta["fovea"] = tuple(fovea[: image.ndim - 2])

    def _start_result(self, image: MetaTensor) -> dict[str, Any]:
        spacing, detector = image.meta.get("spacing_mm"), image.meta.get("detector_spacing_mm")
        return {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "shape": list(image.shape[1:]),
            "spacing_mm": spacing and list(spacing),
            "spacing_source": image.meta.get("spacing_source"),
            "detector_spacing_mm": detector and list(detector),
            "eye_side": image.meta.get("eye_side"),
            "doubts": [],
        }


def _check_one_volume(image: MetaTensor, files: Any) -> None:
    """Stacking was decided on a sample of the files. Now that all are here, look at every pair."""
    from vessel_monai.io.likeness import first_seam

    if seam := first_seam(image.numpy()[0].T):
        before, after = (os.path.basename(path) for path in files[seam - 1 : seam + 1])
        raise InputError(
            f"{before} and {after} seem to be of different volumes; give each volume its own folder, "
            "or use --stack always or --stack never"
        )

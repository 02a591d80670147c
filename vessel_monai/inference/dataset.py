"""The cases of a run."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from monai.data import Dataset

from vessel_monai.bundles import check_kind
from vessel_monai.errors import InputError, UsageError, check_exists, tell
from vessel_monai.inference.sharding import is_first_rank
from vessel_monai.io.case_table import facts_by_case, read_case_table
from vessel_monai.io.inputs import gather_scans
from vessel_monai.io.labels import LabelFolder
from vessel_monai.io.names import LABEL_ENDINGS, extension_of, fold, strip_extension
from vessel_monai.io.results import RESULT_STEM
from vessel_monai.io.series import Scan
from vessel_monai.io.spacing import given_spacing

Place = str | os.PathLike[str]


class CaseDataset(Dataset):
    """The scans in `inputs`, each with its name and what the user says about it. Items pass through `transform`.

    Args:
        inputs: files and folders.
        kind: angio, fundus or choroid.
        transform: the bundle's preprocessing.
        output_dir: where results go. It is left out of the search, and no input in it is overwritten.
        spacing: across, down and between, in mm. It wins over the headers.
        cases: a CSV table of facts for single cases. It wins over `spacing`.
        stack: whether numbered pictures are one cine or volume: auto, always or never.
        regions_dir: the user's own choroid masks, name_region.* or name.*.
        masks_dir: the user's own vessel masks, name_mask.* or name.*, to measure.
    """

    def __init__(
        self,
        inputs: Place | Sequence[Place] | None,
        kind: str,
        transform: Callable | None,
        output_dir: Place,
        spacing: str | Sequence[float] | None = None,
        cases: Place | None = None,
        stack: str = "auto",
        regions_dir: Place | None = None,
        masks_dir: Place | None = None,
    ) -> None:
        if not inputs:
            raise UsageError("there is no input: give dataset_dir")
        check_exists([cases, regions_dir, masks_dir])
        if regions_dir is not None and check_kind(kind) != "choroid":
            raise UsageError(f"region masks belong to the choroid, not to {kind}")
        self.output_dir = Path(output_dir)
        notify = tell if is_first_rank() else lambda note: None
        shared = {} if spacing is None else {"spacing_mm": given_spacing(spacing, kind), "spacing_source": "--spacing"}
        table = {} if cases is None else read_case_table(cases, kind)
        paths = [Path(inputs)] if isinstance(inputs, (str, os.PathLike)) else [Path(path) for path in inputs]
        others = [Path(folder) for folder in (output_dir, regions_dir, masks_dir) if folder is not None]
        scans = gather_scans(paths, kind, stack, notify, others)

        folders: dict[str, tuple[Place, tuple[str, ...]]] = {}
        if masks_dir is not None:
            folders["mask"] = masks_dir, (*LABEL_ENDINGS, "")
        if regions_dir is not None:
            folders["region"] = regions_dir, ("_region", "")
        elif masks_dir is not None and kind == "choroid":
            folders["region"] = masks_dir, ("_region",)
        for folder, endings in folders.values():
            scans = [scan for scan in scans if not _is_mask_in(scan, Path(folder), endings)]
        names = [scan.name for scan in scans]
        self._masks = {role: LabelFolder(folder, names, endings) for role, (folder, endings) in folders.items()}
        self._in_the_way = self._inputs_named_as_results(scans)
        own = facts_by_case(table, {scan.name: _with_extension(scan) for scan in scans}, notify)
        super().__init__([_request(scan) | shared | own.get(scan.name, {}) for scan in scans], transform)

    def request(self, index: int) -> dict[str, Any]:
        """What to read for a case, before `transform`. It raises if the case cannot be done."""
        request = dict(self.data[index])
        if blocker := self._in_the_way.get(fold(request["name"])):
            raise InputError(f"its result would overwrite the input {blocker}; choose another output")
        for role, folder in self._masks.items():
            request[role] = folder.find(request["name"])
            if request[role].samefile(request["files"][0]) or request[role].samefile(request["files"][0].parent):
                raise InputError(f"there is no {request['name']}_{role}.* in {folder.folder}")
        return request

    def _transform(self, index: int) -> Any:
        return self.transform(self.request(index))

    def _inputs_named_as_results(self, scans: Sequence[Scan]) -> dict[str, Path]:
        """{a case's name: an input that lies where one of its results would go}."""
        output_dir, found = self.output_dir.resolve(), {}
        for path in (path for scan in scans for path in scan.files):
            for place in (path.parent.resolve() / path.name, path.resolve()):
                if place.is_relative_to(output_dir):
                    stem = fold(strip_extension(place.relative_to(output_dir).as_posix()))
                    if match := RESULT_STEM.fullmatch(stem):
                        found[match[1]] = path
        return found


def _request(scan: Scan) -> dict[str, Any]:
    image = scan.files[0] if len(scan.files) == 1 else scan.files
    return {"name": scan.name, "image": image, "files": scan.files, "guessed_stack": scan.guessed}


def _with_extension(scan: Scan) -> str:
    extension = extension_of(scan.files[0]) if len(scan.files) == 1 else ""
    return scan.name if scan.name.lower().endswith(extension) else scan.name + extension


def _is_mask_in(scan: Scan, folder: Path, endings: Sequence[str]) -> bool:
    """For masks that lie among their images."""
    named_so = scan.name.lower().endswith(tuple(filter(None, endings)))
    return named_so and scan.path.resolve().is_relative_to(folder.resolve())

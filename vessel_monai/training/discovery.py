"""From a folder or a datalist to the items `{"image": path}` and `{"image": path, "label": path}`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vessel_monai.errors import UsageError
from vessel_monai.io import strip_extension
from vessel_monai.io.case_table import facts_by_case, read_case_table
from vessel_monai.io.series import group_scans
from vessel_monai.io.spacing import given_spacing
from vessel_monai.training.checking import CheckedItems, check_training_data
from vessel_monai.training.datalist import DATALIST_SUFFIXES, SPREADSHEET_SUFFIXES, lists_images, read_datalist
from vessel_monai.training.pairing import items_in

logger = logging.getLogger(__name__)

Item = dict[str, Any]


def find_training_data(
    source: str | Path,
    kind: str | None = None,
    spacing: str | Sequence[float] | None = None,
    cases: str | Path | None = None,
    stack: str = "auto",
) -> CheckedItems:
    """The checked training items of `source`. Their "image" and "label" are what `read_scan` and `read_label` take.

    Args:
        source: a folder, a datalist or one scan. In a folder, images/ beside labels/ is labelled data, and every
            other image is unlabelled data. A folder with a Decathlon dataset.json is read through that file.
        kind: angio, fundus or choroid. The arguments below count only with it.
        spacing: of every scan, in mm. It becomes the items' "spacing_mm".
        cases: the per-case table, whose facts go into the items and win over `spacing`.
        stack: whether a folder of frames is one item: auto, always or never.
    """
    source = Path(str(source)).expanduser()  # MONAI's command line turns a folder named 2024 into a number.
    items = _list_items(source)
    if not items:
        raise UsageError(f"{source}: there is no image to train on")
    if kind:
        root = source if source.is_dir() else source.parent
        items = _stacked(items, kind, stack)
        if spacing is not None:
            spacing_mm = given_spacing(spacing, kind)
            items = [item | {"spacing_mm": spacing_mm} for item in items]
        if cases is not None:
            items = _with_case_facts(items, root, read_case_table(cases, kind))
    return check_training_data(items, kind)


def _list_items(source: Path) -> list[Item]:
    if not source.exists():
        raise UsageError(f"{source}: there is no such folder or datalist")
    if source.is_dir():
        return read_datalist(source / "dataset.json") if lists_images(source / "dataset.json") else items_in(source)
    if source.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise UsageError(f"{source}: save the datalist as 'CSV UTF-8'")
    return read_datalist(source) if source.suffix.lower() in DATALIST_SUFFIXES else [{"image": str(source)}]


def _stacked(items: list[Item], kind: str, stack: str) -> list[Item]:
    """Join the frames of each cine or volume, and their labels, by the rule that segmenting follows."""
    joined = [item for item in items if not _is_single_file(item)]
    for labelled in (True, False):
        alike = (item for item in items if _is_single_file(item) and ("label" in item) == labelled)
        by_file = {Path(item["image"]).absolute(): item for item in alike}
        for scan in group_scans(Path(Path.cwd().anchor), list(by_file), kind, stack, logger.warning):
            frames = [by_file[file] for file in scan.files]
            if len(frames) == 1:
                joined.append(frames[0])
            else:
                files = {role: tuple(frame[role] for frame in frames) for role in frames[0]}
                joined.append(files | {"guessed_stack": scan.guessed})
    return joined


def _is_single_file(item: Item) -> bool:
    return all(isinstance(source, str) and os.path.isfile(source) for source in item.values())


def _with_case_facts(items: list[Item], root: Path, table: dict[str, Item]) -> list[Item]:
    places = [item["image"] if isinstance(item["image"], str) else os.path.dirname(item["image"][0]) for item in items]
    files = [Path(os.path.relpath(place, root.absolute().parent)).as_posix() for place in places]
    facts = facts_by_case(table, {strip_extension(file): file for file in files}, logger.warning)
    return [item | facts.get(strip_extension(file), {}) for item, file in zip(items, files, strict=True)]

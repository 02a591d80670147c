"""Lists of training files: Decathlon-style JSON, or a table with the columns image and label."""

import difflib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vessel_monai.errors import InputError
from vessel_monai.io.table import column_name, read_table
from vessel_monai.training.checking import refuse_faults

DATALIST_SUFFIXES = (".json", ".csv", ".tsv", ".txt")
SPREADSHEET_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
SECTIONS = ("training", "train", "unlabelled", "unlabeled")
WORDS = {"image": ("image", "img", "scan"), "label": ("label", "mask", "gt", "seg", "segmentation", "annotation")}
ROLES = dict.fromkeys(("file", "filename", "file_name", "path"), "image") | {
    word + ending: role
    for role, words in WORDS.items()
    for word in words
    for ending in ("", "s", "_path", "_file", "_filename", "_file_name")
}
NO_FILE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


def read_datalist(path: Path) -> list[dict[str, Any]]:
    """The items of the datalist at `path`. Relative names are relative to its folder."""
    if path.suffix.lower() == ".json":
        entries = _json_entries(path)
    else:
        entries = {f"line {line}": row for line, row in read_table(path, ROLES)}
    faults = []
    items: dict[Any, dict[str, Any]] = {}
    for place, entry in entries.items():
        try:
            item = _item(entry if isinstance(entry, dict) else {"image": entry}, path.parent)
            if items.setdefault(item["image"], item) != item:
                raise InputError(f"{item['image']} is listed twice, with different labels")
        except InputError as error:
            faults.append(f"{path}, {place}: {error}")
    refuse_faults(faults)
    return list(items.values())


def lists_images(path: Path) -> bool:
    """Whether a dataset.json is a datalist. That of nnU-Net only describes its folders."""
    return path.is_file() and bool(_sections(path))


def _item(entry: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    item: dict[str, Any] = {}
    for key, value in entry.items():
        role = ROLES.get(column_name(key))
        if role is None and difflib.get_close_matches(column_name(key), ("label", "labels"), cutoff=0.8):
            raise InputError(f"{key!r} is unknown; is it meant to be 'label'?")
        if role is None or value is None or str(value).strip().lower() in NO_FILE:
            continue
        if role in item:
            raise InputError(f"there is more than one {role}")
        files = tuple(_file(name, role, folder) for name in (value if isinstance(value, list) and value else [value]))
        item[role] = files[0] if len(files) == 1 else files
    if "image" not in item:
        raise InputError("there is no 'image'")
    return item


def _file(name: Any, role: str, folder: Path) -> str:
    if not isinstance(name, str):
        raise InputError(f"the {role} is {name!r}, which is not a file name")
    file = folder / Path(name.strip().strip('"').replace("\\", "/")).expanduser()
    if not file.exists():
        raise InputError(f"the {role} {file} is missing")
    return str(file)


def _sections(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    sections = content if isinstance(content, dict) else {"training": content}
    return {name: entries for name, entries in sections.items() if column_name(name) in SECTIONS}


def _json_entries(path: Path) -> dict[str, Any]:
    lists = _sections(path)
    if not lists or not all(isinstance(entries, list) for entries in lists.values()):
        raise InputError(f"{path} needs a list of images under 'training'")
    return {f"{name} entry {n}": entry for name, entries in lists.items() for n, entry in enumerate(entries, 1)}

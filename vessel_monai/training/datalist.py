"""Lists of training files: Decathlon-style JSON, or a table with the columns image and label."""

import json
from pathlib import Path
from typing import Any

from vessel_monai.errors import InputError
from vessel_monai.training.checking import refuse_faults

DATALIST_SUFFIXES = (".json",)
SECTIONS = ("training", "unlabelled", "unlabeled")


def read_datalist(path: Path) -> list[dict[str, str]]:
    """The items of the datalist at `path`. Relative names are relative to its folder."""
    faults: list[str] = []
    items = []
    for place, entry in _json_entries(path).items():
        named = (
            {key.strip().lower(): value for key, value in entry.items()}
            if isinstance(entry, dict)
            else {"image": entry}
        )
        names = {key: named[key] for key in ("image", "label") if named.get(key)}
        if "image" not in names or not all(isinstance(name, str) for name in names.values()):
            faults.append(f"{path}, {place}: expected one file name as 'image', and at most one as 'label'")
            continue
        files = {key: path.parent / name.strip().replace("\\", "/") for key, name in names.items()}
        faults += [f"{path}, {place}: the {key} {file} is missing" for key, file in files.items() if not file.exists()]
        items.append({key: str(file) for key, file in files.items()})
    refuse_faults(faults)
    return items


def _json_entries(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    sections = content if isinstance(content, dict) else {"training": content}
    lists = {name: sections[name] for name in SECTIONS if name in sections}
    if not lists or not all(isinstance(entries, list) for entries in lists.values()):
        raise InputError(f"{path} needs a list of images under 'training'")
    return {f"{name} entry {n}": entry for name, entries in lists.items() for n, entry in enumerate(entries, 1)}

"""From a folder or a datalist to the items `{"image": path}` and `{"image": path, "label": path}`."""

import logging
from collections import defaultdict
from pathlib import Path

from vessel_monai.errors import InputError, UsageError
from vessel_monai.io import find_images, label_name, strip_extension
from vessel_monai.io.names import LABEL_ENDINGS, fold
from vessel_monai.training.checking import CheckedItems, check_training_data, refuse_faults
from vessel_monai.training.datalist import DATALIST_SUFFIXES, read_datalist

logger = logging.getLogger(__name__)

# Plain, and as in the Medical Segmentation Decathlon.
PAIRED_FOLDERS = {"images": "labels", "imagestr": "labelstr"}
NOT_SCANS = (*LABEL_ENDINGS, "_region", "_overlay")


def find_training_data(source: str | Path) -> CheckedItems:
    """The checked training items of `source`: a folder, a datalist or one scan.

    In a folder, images/ beside labels/ is labelled data, and every other image is unlabelled data. A folder that
    holds a Decathlon dataset.json is read through it, so that its test images stay out.
    """
    source = Path(str(source))  # MONAI's command line turns a folder named 2024 into a number.
    if not source.exists():
        raise UsageError(f"{source}: there is no such folder or datalist")
    if (source / "dataset.json").is_file():
        source = source / "dataset.json"
    if source.is_dir():
        items = _items_in(source)
    else:
        items = read_datalist(source) if source.suffix.lower() in DATALIST_SUFFIXES else [{"image": str(source)}]
    if not items:
        raise InputError(f"{source}: there is no image to train on")
    return check_training_data(items)


def _items_in(root: Path) -> list[dict[str, str]]:
    files = find_images(root)
    folders = dict.fromkeys(root / parent for file in files for parent in file.relative_to(root).parents)
    by_name = {(folder.parent, fold(folder.name)): folder for folder in folders if folder != root}
    pairs = {
        folder: by_name[parent, PAIRED_FOLDERS[name]]
        for (parent, name), folder in by_name.items()
        if (parent, PAIRED_FOLDERS.get(name, "")) in by_name
    }
    members: dict[Path | None, list[Path]] = defaultdict(list)
    paired = {*pairs, *pairs.values()}
    for file in files:
        members[next((folder for folder in file.parents if folder in paired), None)].append(file)
    faults: list[str] = []
    items = [item for images, labels in pairs.items() for item in _pair(images, labels, members, faults)]
    refuse_faults(faults)
    scans = [file for file in members[None] if not _is_mask(file, root)]
    if passed_over := len(members[None]) - len(scans):
        logger.warning("Passed over %d masks and overlays. Labels count only in labels/ beside images/.", passed_over)
    return items + [{"image": str(scan)} for scan in scans]


def _is_mask(file: Path, root: Path) -> bool:
    in_label_folder = any(fold(part) in PAIRED_FOLDERS.values() for part in file.relative_to(root).parts[:-1])
    return in_label_folder or fold(strip_extension(file.name)).endswith(NOT_SCANS)


def _pair(images: Path, labels: Path, members: dict[Path | None, list[Path]], faults: list[str]) -> list[dict]:
    """Match by the path below the two folders. One label may also stand for a whole folder of frames."""
    candidates: dict[str, dict[Path, None]] = defaultdict(dict)
    for file in members[images]:
        relative = file.relative_to(images)
        candidates[_key(relative, strip_extension(file.name))][file] = None
        if relative.parent.name:
            candidates[_key(relative.parent, relative.parent.name)][file.parent] = None
    label_of: dict[Path, Path] = {}
    for label in members[labels]:
        keys = [_key(label.relative_to(labels), name(label.name)) for name in (strip_extension, label_name)]
        matches = list(candidates.get(keys[0]) or candidates.get(keys[1]) or ())
        if not matches:
            faults.append(f"{label} has no image of that name in {images}")
        elif len(matches) > 1:
            faults.append(f"{label} could belong to {matches[0]} or to {matches[1]}")
        elif label_of.setdefault(matches[0], label) != label:
            faults.append(f"{matches[0]} has two labels: {label_of[matches[0]]} and {label}")
    faults += [
        f"{file} has no label in {labels}; to train on it unlabelled, move it out of {images.name}/"
        for file in members[images]
        if file not in label_of and file.parent not in label_of
    ]
    return [{"image": str(image), "label": str(label)} for image, label in label_of.items()]


def _key(relative: Path, name: str) -> str:
    return fold(str(relative.parent / name))

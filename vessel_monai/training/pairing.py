"""The training items of a folder: labelled where images/ lies beside labels/, and unlabelled elsewhere."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from vessel_monai.io import find_images, label_name, strip_extension
from vessel_monai.io.names import LABEL_ENDINGS, fold
from vessel_monai.training.checking import refuse_faults

logger = logging.getLogger(__name__)

# Plain, and as in the Medical Segmentation Decathlon and nnU-Net.
PAIRED_FOLDERS = {"images": "labels", "imagestr": "labelstr"}
TEST_FOLDERS = ("imagests", "labelsts")
NNUNET_CHANNEL = "_0000"
OTHER_RESULTS = ("_region", "_overlay")

Naming = Callable[[str], str]


def items_in(root: Path) -> list[dict[str, str]]:
    files = find_images(root)
    folders = dict.fromkeys(root / parent for file in files for parent in file.relative_to(root).parents[:-1])
    # A bundle that is being trained inside the data folder holds sample pictures.
    apart = {f for f in folders if fold(f.name) in TEST_FOLDERS or (f / "configs/metadata.json").exists()}
    by_name = {(folder.parent, fold(folder.name)): folder for folder in folders}
    pairs = {
        folder: by_name[parent, PAIRED_FOLDERS[name]]
        for (parent, name), folder in by_name.items()
        if (parent, PAIRED_FOLDERS.get(name, "")) in by_name
    }
    members: dict[Path | None, list[Path]] = defaultdict(list)
    owners = {*pairs, *pairs.values(), *apart}
    for file in files:
        if not fold(strip_extension(file.name)).endswith(OTHER_RESULTS):
            members[next((folder for folder in file.parents if folder in owners), None)].append(file)
    faults = [
        f"{labels} holds no labels for {images}; fill it, or remove it to train without labels"
        for images in folders
        if images not in pairs and fold(images.name) in PAIRED_FOLDERS
        for labels in images.parent.iterdir()
        if fold(labels.name) == PAIRED_FOLDERS[fold(images.name)] and labels.is_dir()
    ]
    items = [item for images, labels in pairs.items() for item in _pair(images, labels, members, faults)]
    refuse_faults(faults)
    scans = [file for file in members[None] if not _is_mask(file, root)]
    if passed_over := len(members[None]) - len(scans):
        logger.warning("Passed over %d masks. Labels count only in labels/ beside images/.", passed_over)
    return items + [{"image": str(scan)} for scan in scans]


def _is_mask(file: Path, root: Path) -> bool:
    in_label_folder = any(fold(part) in PAIRED_FOLDERS.values() for part in file.relative_to(root).parts[:-1])
    return in_label_folder or fold(strip_extension(file.name)).endswith(LABEL_ENDINGS)


def _pair(images: Path, labels: Path, members: dict[Path | None, list[Path]], faults: list[str]) -> list[dict]:
    """Match by the path below the two folders. On either side, a folder of frames may stand for one file."""
    scans = _by_key(members[images], images, lambda name: strip_extension(name).removesuffix(NNUNET_CHANNEL))
    scans |= _by_key(members[images], images, strip_extension)
    series = _by_key({file.parent for file in members[images]} - {images}, images, str)
    label_of: dict[Path, Path] = {}
    of_files: list[Naming] = [strip_extension, label_name]
    of_folders: list[Naming] = [str, label_name]
    for file in members[labels]:
        readings = [(file, table, name) for name in of_files for table in (scans, series)]
        readings += [(file.parent, scans, name) for name in of_folders if file.parent != labels]
        found = ((label, table.get(_key(label, labels, name))) for label, table, name in readings)
        label, matches = next(((label, matches) for label, matches in found if matches), (file, []))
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


def _by_key(paths: Iterable[Path], top: Path, name: Naming) -> dict[str, list[Path]]:
    table = defaultdict(list)
    for path in paths:
        table[_key(path, top, name)].append(path)
    return dict(table)


def _key(path: Path, top: Path, name: Naming) -> str:
    return fold(str(path.parent.relative_to(top) / name(path.name)))

"""From the paths that a user gives to scans with names that no two share."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from vessel_monai.errors import UsageError, check_exists
from vessel_monai.io.finding import SYSTEM_NAMES, looks_like_image, walk
from vessel_monai.io.names import extension_of, fold, natural_key
from vessel_monai.io.results import result_ending
from vessel_monai.io.series import Notify, Scan, group_scans


def gather_scans(
    inputs: Sequence[Path], kind: str, stack: str, notify: Notify, leave_out: Iterable[Path] = ()
) -> list[Scan]:
    """The scans in files and folders. Results of earlier runs, and the subfolders in `leave_out`, are not inputs.

    A lone folder's scans are named by their place in it, and otherwise by the file's or folder's name. If that gives
    two inputs one name, all are named from the folder that they have in common.
    """
    check_exists(inputs)
    given = list({Path(os.path.abspath(path)): path for path in inputs}.values())
    folders = [path for path in given if path.is_dir()]
    left_out = {folder.resolve() for folder in leave_out} - {folder.resolve() for folder in folders}
    found = [(folder, _folder_scans(folder, kind, stack, notify, left_out)) for folder in folders]
    loose = defaultdict(list)
    for path in sorted(set(given) - set(folders), key=natural_key):
        if path.name.lower() not in SYSTEM_NAMES and not result_ending(path):
            loose[path.parent].append(path)
    for parent, files in loose.items():
        found.append((parent, group_scans(parent, files, kind, "always" if stack == "always" else "never", notify)))
    roots = [Path(os.path.abspath(root)) for root, _ in found]
    groups = [scans for _, scans in found]
    prefixes = [root.name if len(given) > 1 and at < len(folders) else "" for at, root in enumerate(roots)]
    if _share_a_name(_prefixed(groups, roots, prefixes)):
        common = os.path.commonpath(roots)
        prefixes = [root.relative_to(common).as_posix() for root in roots]
    # A file that is given twice, or also lies in a given folder, is one scan.
    scans = {os.path.abspath(scan.files[0]): scan for group in _prefixed(groups, roots, prefixes) for scan in group}
    if not scans:
        raise UsageError(f"{inputs[0]}: this is a result or a system file, not an image")
    return sorted(_told_apart(list(scans.values())), key=lambda scan: natural_key(scan.name))


def _folder_scans(folder: Path, kind: str, stack: str, notify: Notify, left_out: set[Path]) -> list[Scan]:
    images, others = [], []
    for _, files in walk(folder, set(left_out)):
        for path in files:
            if looks_like_image(path):
                images += [] if result_ending(path) else [path]
            elif path.suffix.lower() not in (".json", ".csv", ".html"):
                others.append(path)
    if not images:
        example = f" in a supported format (it holds {others[0].name})" if others else ""
        raise UsageError(f"{folder}: the folder holds no images{example}")
    if others:
        notify(f"{folder}: passed over {len(others)} files that are not images, such as {others[0].name}")
    return group_scans(folder, images, kind, stack, notify)


def _prefixed(groups: list[list[Scan]], roots: list[Path], prefixes: list[str]) -> list[list[Scan]]:
    def renamed(scan: Scan, root: Path, prefix: str) -> Scan:
        is_the_root = scan.name == root.name and Path(os.path.abspath(scan.path)) == root
        return replace(scan, name=prefix if is_the_root else f"{prefix}/{scan.name}") if prefix.strip(".") else scan

    return [
        [renamed(scan, root, prefix) for scan in scans]
        for scans, root, prefix in zip(groups, roots, prefixes, strict=True)
    ]


def _share_a_name(groups: list[list[Scan]]) -> bool:
    counts = Counter(name for scans in groups for name in {fold(scan.name) for scan in scans})
    return max(counts.values(), default=0) > 1


def _told_apart(scans: list[Scan]) -> Iterable[Scan]:
    """a.png and a.jpg keep their extensions in their names. Names that differ only in letter case get a number."""
    counts = Counter(fold(scan.name) for scan in scans)
    taken = {name for name, times in counts.items() if times == 1}
    for scan in scans:
        if counts[fold(scan.name)] > 1:
            stem = scan.name + (extension_of(scan.path) if len(scan.files) == 1 else "")
            names = (stem if number == 1 else f"{stem}~{number}" for number in count(1))
            scan = replace(scan, name=next(name for name in names if fold(name) not in taken))
            taken.add(fold(scan.name))
        yield scan

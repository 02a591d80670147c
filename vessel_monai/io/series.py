"""Which files are scans of their own, and which are the frames of one cine or the B-scans of one volume."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from vessel_monai.errors import InputError, UsageError
from vessel_monai.io.finding import find_images
from vessel_monai.io.formats import format_of, read_raster
from vessel_monai.io.names import PICTURE_EXTENSIONS, extension_of, natural_key, strip_extension
from vessel_monai.io.raster import check_size

STACK_CHOICES = ("auto", "always", "never")
STACK_NAMES = {"angio": "cine", "choroid": "volume"}
MIN_STACK = 3
Notify = Callable[[str], None]


@dataclass(frozen=True)
class Scan:
    """One image, cine or volume."""

    name: str  # a relative POSIX path with no extension
    files: tuple[Path, ...]
    guessed: bool = False  # stacked on the evidence of its pixels

    @property
    def path(self) -> Path:
        """The file, or the folder of a series."""
        return self.files[0] if len(self.files) == 1 else self.files[0].parent


@dataclass(frozen=True)
class _Run:
    """Files of one folder that may belong together, in order."""

    label: str
    files: list[Path]
    numbers: list[int]
    certain: bool = False  # the headers say that they are slices of one volume


def find_scans(folder: str | os.PathLike[str], kind: str, stack: str = "auto") -> list[Scan]:
    """The scans under `folder`, named by their place in it. `read_scan(scan.files)` reads one."""
    return group_scans(Path(folder), find_images(folder), kind, stack, lambda note: None)


def group_scans(root: Path, images: Sequence[Path], kind: str, stack: str, notify: Notify) -> list[Scan]:
    """Group the image files under `root`, and tell `notify` of each choice that the user might want otherwise."""
    if stack not in STACK_CHOICES:
        raise UsageError(f"unknown stack setting {stack!r}; choose from {', '.join(STACK_CHOICES)}")
    by_folder = defaultdict(list)
    for path in images:
        by_folder[path.parent].append(path)
    scans = []
    for folder, files in by_folder.items():
        place = folder.relative_to(root)
        stacks = list(_stacks(files, kind, stack, notify)) if kind in STACK_NAMES and stack != "never" else []
        for run in stacks:
            whole_folder = place.as_posix() if place.parts else Path(os.path.abspath(folder)).name
            name = whole_folder if len(stacks) == 1 else (place / run.label).as_posix()
            scans.append(Scan(name, tuple(run.files), guessed=stack == "auto" and not run.certain))
        stacked = {path for run in stacks for path in run.files}
        scans += [Scan((place / strip_extension(p.name)).as_posix(), (p,)) for p in files if p not in stacked]
    return sorted(scans, key=lambda scan: natural_key(scan.name))


def series_in(folder: Path) -> list[Path]:
    """The files of a folder that the caller knows to be one series, in order."""
    images = find_images(folder)
    if not images:
        raise InputError("the folder holds no images")
    runs = list(_runs(images))
    if len(runs) > 1 or len({path.parent for path in images}) > 1:
        raise InputError("the folder holds more than one series")
    return runs[0].files if runs else images


def _stacks(files: list[Path], kind: str, stack: str, notify: Notify) -> Iterator[_Run]:
    runs = list(_runs(files))
    if stack == "always" and not runs:
        pictures = [path for path in files if extension_of(path) in PICTURE_EXTENSIONS]
        runs = [_Run("series", pictures, [])] if len(pictures) > 1 else []
    for run in runs:
        subject = f"{run.files[0].parent}: {len(run.files)} files, {run.files[0].name} to {run.files[-1].name},"
        objection = None if stack == "always" or run.certain else _objection(run, kind)
        if objection is None:
            notify(f"{subject} are read as one {STACK_NAMES[kind]} (--stack never keeps them apart)")
            yield run
        elif len(run.files) >= MIN_STACK:
            notify(f"{subject} are read as single images, as {objection} (--stack always joins them)")


def _runs(files: list[Path]) -> Iterator[_Run]:
    formats = {}
    for path in files:
        try:
            formats[path] = format_of(path)
        except OSError:
            continue  # reported when it is read
    if dicoms := [path for path, name in formats.items() if name == "DICOM"]:
        yield from _dicom_runs(dicoms)
    yield from _numbered_runs([path for path, name in formats.items() if name in ("picture", "TIFF")])


def _numbered_runs(pictures: list[Path]) -> Iterator[_Run]:
    """Names that differ in one number only. Where several numbers vary, the last one counts the frames."""
    families = defaultdict(list)
    for path in pictures:
        parts = re.split(r"(\d+)", strip_extension(path.name))
        families[(*parts[::2], extension_of(path))].append((parts, path))
    for family in families.values():
        varying = [at for at in range(1, len(family[0][0]), 2) if len({parts[at] for parts, _ in family}) > 1]
        members = defaultdict(list)
        for parts, path in family if varying else ():
            at = varying[-1]
            members["".join(parts[:at] + parts[at + 1 :])].append((int(parts[at]), path))
        for label, numbered in members.items():
            if len(numbered) > 1:
                numbers, paths = zip(*sorted(numbered), strict=True)
                yield _Run(label.strip(" _-.()") or "series", list(paths), list(numbers))


def _dicom_runs(files: list[Path]) -> Iterator[_Run]:
    from vessel_monai.io import dicom

    series: dict[Hashable, list[tuple[dicom.SlicePlace, Path]]] = defaultdict(list)
    for path in files:
        if place := dicom.slice_place(path):
            series[place.series].append((place, path))
    for count, members in enumerate((members for members in series.values() if len(members) > 1), 1):
        members.sort(key=lambda member: member[0].number)
        depths = [place.depth for place, _ in members]
        certain = None not in depths and len(set(depths)) > 1
        if certain:
            members.sort(key=lambda member: member[0].depth or 0)
            if members[0][0].number > members[-1][0].number:
                members.reverse()  # the order of acquisition, as an export to pictures has it
        yield _Run(f"series{count}", [path for _, path in members], [place.number for place, _ in members], certain)


def _objection(run: _Run, kind: str) -> str | None:
    """Why the run is not one scan, or None."""
    if len(run.files) < MIN_STACK:
        return "they are too few"
    for before, after in pairwise(run.numbers):
        if after != before + 1:
            return f"their numbers go from {before} to {after}"
    from vessel_monai.io.likeness import neighbours_look_alike

    try:
        if not neighbours_look_alike(lambda at: read_raster(run.files[at]).pixels[0, :, :, 0], len(run.files), kind):
            return "neighbours do not look like parts of one scan"
        shapes = {_whole_shape(path) for path in run.files}
    except InputError:
        return "one of them cannot be read"
    (frames, rows, columns), *others = shapes
    if others or frames > 1:
        return "they are not single frames of one size"
    try:
        check_size(len(run.files), rows, columns, 1)
    except InputError as error:
        return str(error)
    return None


def _whole_shape(path: Path) -> tuple[int, ...]:
    """(frames, rows, columns) of an undamaged file. One damaged file must not take its neighbours down with it."""
    if extension_of(path) == ".png" and format_of(path) == "picture":
        from vessel_monai.io.pictures import verified_shape

        return verified_shape(path)
    return read_raster(path).pixels.shape[:3]

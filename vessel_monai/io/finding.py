"""Find the images in a folder as hospitals export it."""

import os
from collections.abc import Iterator
from pathlib import Path

from vessel_monai.errors import UsageError
from vessel_monai.io.formats import format_of
from vessel_monai.io.names import natural_key

SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "dicomdir", "__macosx", "@eadir", "$recycle.bin")


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """Every file under `folder` that looks like an image, in natural order. Damaged images are listed too."""
    if not os.path.isdir(folder):
        raise UsageError(f"{folder}: there is no such folder")
    return [path for _, files in walk(Path(folder)) for path in files if looks_like_image(path)]


def walk(folder: Path, visited: set[Path] | None = None) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, less hidden and system ones. Links are followed, but no folder comes twice.

    Folders in `visited` are left out. One that cannot be listed is given as a file, so that it fails by name.
    """
    visited = set() if visited is None else visited
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        names = sorted(os.listdir(folder), key=natural_key)
    except OSError:
        yield folder.parent, [folder]
        return
    entries = [folder / name for name in names if not name.startswith(".") and name.lower() not in SYSTEM_NAMES]
    # A broken link is a lost image and is reported; a pipe or a device would block the reader.
    yield folder, [entry for entry in entries if os.path.isfile(entry) or not os.path.exists(entry)]
    for entry in filter(os.path.isdir, entries):
        yield from walk(entry, visited)


def looks_like_image(path: Path) -> bool:
    """True also for a file too damaged to tell, so that reading it reports the fault."""
    try:
        name = format_of(path)
        if name == "DICOM":
            from vessel_monai.io import dicom

            return dicom.is_image(dicom.read_dataset(path))
    except Exception:
        return True
    return name is not None

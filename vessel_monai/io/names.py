"""File names: known extensions, label endings and natural order."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

NIFTI_EXTENSIONS = (".nii.gz", ".nii")
ITK_EXTENSIONS = (".nrrd", ".nhdr", ".mha", ".mhd")
DICOM_EXTENSIONS = (".dcm", ".dicom", ".ima")
PICTURE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".pbm", ".gif", ".webp")
KNOWN_EXTENSIONS = (*NIFTI_EXTENSIONS, *ITK_EXTENSIONS, *DICOM_EXTENSIONS, *PICTURE_EXTENSIONS, ".vol")
LABEL_ENDINGS = ("_mask", "_gt")


def extension_of(name: str | os.PathLike[str]) -> str:
    """The known extension in lower case, or "" for a name such as 1.2.840.7."""
    lowered = os.fspath(name).lower()
    return next((extension for extension in KNOWN_EXTENSIONS if lowered.endswith(extension)), "")


def strip_extension(name: str) -> str:
    """Remove a known extension only."""
    return name[: len(name) - len(extension_of(name))]


def label_name(name: str) -> str:
    """The name of the image that a label or mask file belongs to: a_gt.png and a_mask.nii.gz both give a."""
    stem = strip_extension(name)
    return next((stem[: -len(ending)] for ending in LABEL_ENDINGS if stem.lower().endswith(ending)), stem)


def fold(name: str) -> str:
    """The form in which two names are equal if macOS or Windows would take them for one file."""
    return unicodedata.normalize("NFC", name).casefold()


def natural_key(name: str | os.PathLike[str]) -> tuple[list[str | int], str]:
    """Sort key under which 10 follows 9."""
    text = os.fspath(name)
    parts = re.split(r"(\d+)", fold(text))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def match_names(names: Iterable[str], keys: Iterable[str]) -> dict[str, str]:
    """Pair case names with the keys of a table or a label folder, both relative POSIX paths.

    Equal paths pair first. Then one path may be the tail of the other (images/a and a), or differ in letter case,
    but only where that leaves no choice for either side.
    """
    keys, names = set(keys), set(names)
    pairs = {name: name for name in names & keys}
    by_path, by_tail = defaultdict(set), defaultdict(set)
    for key in keys - names:
        by_path[fold(key)].add(key)
        for tail in _tails(key):
            by_tail[tail].add(key)
    options = {
        name: by_path[fold(name)] or by_tail[fold(name)].union(*(by_path[tail] for tail in _tails(name)))
        for name in names - keys
    }
    claims = Counter(key for found in options.values() for key in found)
    return pairs | {
        name: key for name, found in options.items() if len(found) == 1 for key in found if claims[key] == 1
    }


def _tails(path: str) -> list[str]:
    parts = fold(path).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]

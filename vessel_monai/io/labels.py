"""Pair cases with the label or mask files in a folder."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from monai.data import MetaTensor

from vessel_monai.errors import InputError
from vessel_monai.io.arrays import Array
from vessel_monai.io.finding import find_images
from vessel_monai.io.names import LABEL_ENDINGS, match_names, strip_extension
from vessel_monai.io.reading import Source, read_label
from vessel_monai.io.results import result_ending


class LabelFolder:
    """The masks under `folder`, for the cases called `names`.

    The mask of `name` is `name` with the first of `endings` that exists and any known extension, or a folder of that
    name with a picture for each frame.
    """

    def __init__(
        self, folder: str | os.PathLike[str], names: Iterable[str] = (), endings: Sequence[str] = (*LABEL_ENDINGS, "")
    ) -> None:
        self.folder = Path(folder)
        self.endings = endings
        files = [path for path in find_images(folder) if result_ending(path) in (None, *endings)]
        self._files = self._index(files, strip=True)
        self._folders = self._index({path.parent for path in files}, strip=False)
        names = list(names)
        self._keys = match_names(names, self._folders) | match_names(names, self._files)

    def find(self, name: str) -> Path:
        key = self._keys.get(name, name)
        found = self._files.get(key) or self._folders.get(key)
        if not found:
            expected = " or ".join(f"{name}{ending}.*" for ending in self.endings)
            raise InputError(f"there is no {expected} in {self.folder}")
        if len(found) > 1:
            raise InputError(f"both {found[0]} and {found[1]} could be its mask; remove one")
        return found[0]

    def files(self) -> dict[str, Path]:
        """A file for each name that has one."""
        return {name: paths[0] for name, paths in self._files.items()}

    def unclaimed(self) -> list[str]:
        """The names of the masks that belong to none of the cases."""
        claimed = set(self._keys.values())
        series = {folder for key in claimed - self._files.keys() for folder in self._folders[key]}
        return [name for name, path in self.files().items() if name not in claimed and path.parent not in series]

    def _index(self, paths: Iterable[Path], strip: bool) -> dict[str, list[Path]]:
        ranked: dict[str, dict[int, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path in paths:
            stem = path.relative_to(self.folder).as_posix()
            stem = strip_extension(stem) if strip else stem if path != self.folder else self.folder.resolve().name
            for rank, ending in enumerate(self.endings):
                if stem.lower().endswith(ending):
                    ranked[stem[: len(stem) - len(ending)]][rank].append(path)
                    break
        return {name: by_rank[min(by_rank)] for name, by_rank in ranked.items()}


def read_matching_label(source: Source, shape: Sequence[int] | None = None, partner: str = "the image") -> MetaTensor:
    """Read a mask that must have its partner's spatial `shape`. Errors name the mask."""
    name = "the mask" if isinstance(source, Array) else source
    try:
        label = read_label(source)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if shape is not None and tuple(label.shape[1:]) != tuple(shape):
        found, expected = ("×".join(map(str, lengths)) for lengths in (label.shape[1:], shape))
        raise InputError(f"{name} is {found}, but {partner} is {expected}")
    return label

"""A case's files in the output folder: when they are up to date, and how they are replaced without loss."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from vessel_monai.errors import InputError, UsageError
from vessel_monai.io.atomic import atomic_path
from vessel_monai.io.formats import read_raster
from vessel_monai.io.results import digest_files, kept_path, read_result, result_path, to_json

Record = Mapping[str, Any]


def prepare_output_dir(folder: Path) -> None:
    """Fail once, before any work, if nothing can be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(f"{folder}: results cannot be written there ({error.strerror})") from None


class CaseFiles:
    """The files of the case `name`.

    `record` identifies the work: digests of the input's place (`source`), of its bytes (`input`) and of everything
    else that decides the result (`settings`). name.json keeps it, with a digest of each file that was written.
    """

    def __init__(self, output_dir: Path, name: str, record: Record) -> None:
        self.result_path = result_path(output_dir, name)
        self.record = record
        self._former: Record = (read_result(self.result_path) or {}).get("record", {})
        if self._former and all(self._former.get(key) != record.get(key) for key in ("source", "input")):
            raise InputError(f"{self.result_path} is the result of another input of this name; choose another output")

    def path(self, ending: str) -> Path:
        return self.result_path.with_name(self.result_path.name.removesuffix(".json") + ending)

    def are_current(self) -> bool:
        """Whether the same work was done before. A mask that the user has corrected since then still counts."""
        same_work = all(self._former.get(key) == self.record[key] for key in ("input", "settings"))
        return same_work and all(self._is_ours(end) or _is_readable(self.path(end)) for end in self._former["files"])

    def write(self, writers: Mapping[str, Callable[[Path], object]], result: Mapping[str, Any]) -> None:
        """Write a file for each ending, then the result. Nothing is replaced until all of them are written."""
        with ExitStack() as files:
            result_file = files.enter_context(atomic_path(self.result_path))  # entered first, so it lands last
            digests = {}
            for ending, write in writers.items():
                temporary = files.enter_context(atomic_path(self.path(ending)))
                write(temporary)
                digests[ending] = digest_files([temporary])
            result_file.write_text(to_json({**result, "record": {**self.record, "files": digests}}))
            self._make_room(digests)

    def _make_room(self, digests: Mapping[str, str]) -> None:
        """Remove our former files, and move aside those that the user made or edited."""
        ours = [ending for ending in self._former.get("files", ()) if self._is_ours(ending)]
        # The result goes first, so that it never vouches for another run's masks.
        if self._former:
            self.result_path.unlink()
        elif self.result_path.is_file():
            self.result_path.rename(kept_path(self.result_path))
        for ending, digest in digests.items():
            path = self.path(ending)
            if ending not in ours and path.is_file() and digest_files([path]) != digest:
                path.rename(kept_path(path))
        for ending in set(ours) - set(digests) - set(self.record.get("given", ())):
            self.path(ending).unlink()

    def _is_ours(self, ending: str) -> bool:
        path = self.path(ending)
        return path.is_file() and digest_files([path]) == self._former["files"][ending]


def _is_readable(path: Path) -> bool:
    try:
        read_raster(path)
    except InputError:
        return False
    return True

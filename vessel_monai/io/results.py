"""name.json: a case's measurements, and the record by which a rerun knows what is done and whose files these are."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vessel_monai.io.names import extension_of, strip_extension

FORMAT_VERSION = 1
RESULT_ENDINGS = ("_mask", "_region", "_overlay", "_seg", "_enface_vessels", "_enface_thickness", "_enface_cvi")
RESULT_STEM = re.compile(rf"(.+)({'|'.join(RESULT_ENDINGS)})(\.kept-[0-9a-f]+)?", re.DOTALL)


def result_path(output_dir: Path, name: str) -> Path:
    return output_dir / f"{name}.json"


def read_result(path: Path) -> dict[str, Any] | None:
    """The result in `path`, or None if there is no file or it is someone else's."""
    try:
        result = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return result if isinstance(result, dict) and "format_version" in result and "record" in result else None


def result_ending(path: Path) -> str | None:
    """For a file that an earlier run wrote, its ending, such as _overlay. None for any other file."""
    match = RESULT_STEM.fullmatch(strip_extension(path.name))
    if match is None or read_result(result_path(path.parent, match[1])) is None:
        return None
    return match[2] + (match[3] or "")


def kept_path(path: Path) -> Path:
    """Where a file that the user made or edited goes when a new result needs its name."""
    return path.with_name(f"{strip_extension(path.name)}.kept-{digest_files([path])[:8]}{extension_of(path)}")


def digest_files(paths: Iterable[Path]) -> str:
    """SHA-256 of the files' bytes, in order."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()


def digest_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def plain(value: Any) -> Any:
    """The same value in JSON's own types, with null for what is not a finite number."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(content: Mapping[str, Any]) -> str:
    """A line for each top-level key: readable, without a line for every point of a profile."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in plain(content).items())
    return "{\n" + ",\n".join(lines) + "\n}\n"

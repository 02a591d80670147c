"""Write a page: a table of cases beside a viewer, with everything that it needs inside it."""

import base64
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from vessel_monai.errors import printable
from vessel_monai.io.atomic import atomic_path

# A browser opens this much in a few seconds. It is the pictures of about 1,500 angiograms.
PICTURE_BYTES = 100_000_000
STATUSES = ("failed", "doubtful", "ok")


@dataclass
class Row:
    """A case. `facts` are its single values by key, and `read_card` gives its card, or no bytes if it has none."""

    name: str
    status: str
    reasons: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    read_card: Callable[[], bytes] = bytes


def write_page(
    path: Path, title: str, rows: Sequence[Row], columns: Mapping[str, str], summary: Mapping[str, str]
) -> Path:
    """Failed and doubtful cases come first, and otherwise `rows` keep their order. `columns` is {key: heading}."""
    rows = sorted(rows, key=lambda row: STATUSES.index(row.status))
    counts = {status: sum(row.status == status for row in rows) for status in STATUSES}
    script = _asset("charts.js") + _asset("viewer.js") + _asset("table.js")
    parts = _template().generate(
        title=title,
        rows=rows,
        columns=columns,
        summary=summary,
        counts=counts,
        statuses=STATUSES,
        cards=_cards(rows),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(parts)
    return path


def _cards(rows: Sequence[Row]) -> Iterator[tuple[str, str]]:
    """The id and JSON of what fits in the page: a picture for each case first, then the sliders' frames."""
    room = PICTURE_BYTES
    for line, prefix in enumerate(("card", "frames")):
        for index, row in enumerate(rows):
            lines = row.read_card().splitlines()
            if len(lines) == 2 and lines[line] != b"[]":
                room -= len(lines[line])
                if room < 0:
                    return
                yield f"{prefix}-{index}", lines[line].decode().replace("<", "\\u003c")


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "–" if value is None else str(value)


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


@cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"shown": _shown, "printable": printable}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(_asset("page.html"))

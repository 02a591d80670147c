"""A card is everything that the page needs to draw one case, as two lines of JSON.

The first line has the chosen frame and the charts, and the second has the slider's other frames. A large run's page
takes the first lines only.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vessel_monai.report.pictures import Layer, Scan, layer_uri, photo_uri

LONGEST_SIDE = 800
SLIDER_FRAMES = 64


def card_path(output_dir: Path, name: str) -> Path:
    return output_dir / ".report" / f"{name}.card"


def make_card(scan: Scan, layers: Sequence[Layer], chosen: int, extras: Mapping[str, Any]) -> bytes:
    factor = scan.factor_to_fit(LONGEST_SIDE)

    def frame(index: int) -> dict[str, Any]:
        masks = [layer_uri(layer, index, factor) for layer in layers]
        return {"index": index, "image": photo_uri(scan.picture(index, factor)), "layers": masks}

    others = np.linspace(0, scan.frame_count - 1, min(scan.frame_count, SLIDER_FRAMES)).round().astype(int).tolist()
    first = {
        "size": scan.size,
        "frame_count": scan.frame_count,
        "frame": frame(chosen),
        "layers": [{"name": layer.name, "colour": layer.colour} for layer in layers],
        **extras,
    }
    second = [frame(index) for index in others if index != chosen]
    return "\n".join(json.dumps(line, separators=(",", ":")) for line in (first, second)).encode()


def chart(
    title: str, x_label: str, x: Sequence[float], y: Sequence[float | None], style: str = "line"
) -> dict[str, Any]:
    """`style` is "line"; "frames" for a line that follows the slider; or "bars", for which `x` holds the edges."""
    return {"title": title, "x_label": x_label, "x": list(x), "y": list(y), "style": style}


def table(title: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> dict[str, Any]:
    return {"title": title, "columns": columns, "rows": rows}

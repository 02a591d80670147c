"""The user's training scans at the working size, sorted into runs, stills, backgrounds and labelled scans."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from darl_monai.modalities import Modality
from darl_monai.modalities.framing import as_pictures
from darl_monai.modalities.precontrast import dark_line_energy
from vessel_monai.io import read_label, read_scan
from vessel_monai.io.likeness import neighbours_look_alike
from vessel_monai.io.series import group_scans
from vessel_monai.training import ScanCache

Item = Mapping[str, Any]

BACKGROUND_FOLDER = "backgrounds"
# Neighbouring frames say much the same, so a long unlabelled cine is thinned to this many.
MOST_FRAMES = 64
_FRAMES_AT_ONCE = 16
_EMPTY_SHARE = 0.2


@dataclass(frozen=True)
class WorkingScan:
    """Arrays are uint8, (frame, row, column), from 0 to 255. The first `empty_frames` show no vessel."""

    frames: np.ndarray
    interest: np.ndarray  # each frame's chance of being drawn
    backgrounds: np.ndarray
    empty_frames: int
    labels: np.ndarray | None


class Library:
    """Draws from checked training items, keeping at most `megabytes` of them decoded."""

    def __init__(self, items: Sequence[Item], modality: Modality, megabytes: float) -> None:
        self.modality = modality
        sorted_items: dict[str, list[Item]] = defaultdict(list)
        for item in _with_runs_joined(items, modality.kind):
            sorted_items[_role(item)].append(item)
        frames = {role: sum(map(_kept_frames, members)) for role, members in sorted_items.items()}
        # Half of the memory is shared equally, so that a few labelled scans always fit beside many others.
        self.shelves = {
            role: ScanCache(
                members, self._load, megabytes * (frames[role] / sum(frames.values()) + 1 / len(frames)) / 2
            )
            for role, members in sorted_items.items()
        }
        # A run is worth more than one picture, and far less than its number of frames.
        self.worth = {role: sum(math.sqrt(_kept_frames(item)) for item in sorted_items[role]) for role in frames}

    @property
    def has_labels(self) -> bool:
        return "labelled" in self.shelves

    @property
    def has_unlabelled(self) -> bool:
        return "run" in self.shelves or "still" in self.shelves

    def labelled_frames(self, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Up to `most` pictures with their labels, spread over the scans: those with the most vessel in each."""
        shelf = self.shelves["labelled"]
        positions = range(0, len(shelf), math.ceil(len(shelf) / most))
        for scan in (shelf[position] for position in positions):
            assert scan.labels is not None
            for frame in np.count_nonzero(scan.labels, axis=(1, 2)).argsort()[-(most // len(positions)) :]:
                yield scan.frames[frame], scan.labels[frame]

    def draw(self, roles: Sequence[str], index: int, rng: np.random.Generator) -> WorkingScan | None:
        present = [role for role in roles if role in self.shelves]
        if not present:
            return None
        worth = np.array([self.worth[role] for role in present])
        return self.shelves[present[rng.choice(len(present), p=worth / worth.sum())]].draw(index, rng)

    def draw_backgrounds(self, index: int, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        """Up to `count` pictures without vessels, from 0 to 1."""
        roles = ("still", "labelled", "background") if self.modality.kind == "fundus" else ("run", "background")
        found = []
        for _ in range(2 * count):
            scan = self.draw(roles, index, rng)
            if scan is not None and len(scan.backgrounds):
                found.append(scan.backgrounds[rng.integers(len(scan.backgrounds))])
        return [picture.astype(np.float32) / 255 for picture in found[:count]]

    def _load(self, item: Item) -> WorkingScan:
        pictures = as_pictures(read_scan(item.get("files", item["image"]), colour=self.modality.kind == "fundus"))
        if len(pictures) > _kept_frames(item):
            pictures = pictures[torch.linspace(0, len(pictures) - 1, _kept_frames(item)).round().long()]
        framing = self.modality.frame(pictures)
        grey = torch.cat([self.modality.working_grey(part, framing) for part in pictures.split(_FRAMES_AT_ONCE)])
        frames = _as_bytes(grey / grey.max().clamp(min=1e-12))
        labels = _as_bytes(framing.to_working(as_pictures(read_label(item["label"])))) if "label" in item else None
        backgrounds, empty = (frames, len(frames)) if _role(item) == "background" else self.modality.backgrounds(frames)
        interest = _interest(frames, empty) if _role(item) == "run" else np.ones(len(frames))
        return WorkingScan(frames, interest / interest.sum(), backgrounds, empty, labels)


def _interest(frames: np.ndarray, empty: int) -> np.ndarray:
    """Well-filled frames and empty ones teach most. A teacher is least sure of those between."""
    energy = np.array([dark_line_energy(frame) for frame in frames])
    interest = ((energy - energy.min()) / (np.ptp(energy) + 1e-12)) ** 3 + 1e-6
    interest[:empty] = _EMPTY_SHARE * interest.sum() / max(1, empty)
    return interest


def _as_bytes(pictures: torch.Tensor) -> np.ndarray:
    return pictures[:, 0].mul_(255).round_().byte().contiguous().numpy()


def _kept_frames(item: Item) -> int:
    frames = math.prod(item["shape"][2:])
    return frames if "label" in item else min(frames, MOST_FRAMES)


def _role(item: Item) -> str:
    if "label" in item:
        return "labelled"
    if Path(item["image"]).parent.name.lower() == BACKGROUND_FOLDER:
        return "background"
    return "run" if _kept_frames(item) > 1 else "still"


def _with_runs_joined(items: Sequence[Item], kind: str) -> Iterator[Item]:
    """Numbered frames of one size that look alike become one item. Unlike a cine, a run may skip numbers."""
    loose: dict[tuple[Path, Any], dict[Path, Item]] = defaultdict(dict)
    for item in items:
        if kind == "angio" and _role(item) == "still":
            path = Path(item["image"])
            loose[path.parent, item["shape"]][path] = item
        else:
            yield item
    for (folder, shape), members in loose.items():
        for scan in group_scans(folder, list(members), kind, "always", lambda note: None):
            if len(scan.files) > 2 and _look_alike(scan.files):
                files = scan.files[:: math.ceil(len(scan.files) / MOST_FRAMES)]
                yield {"image": str(files[0]), "files": files, "shape": (*shape[:2], len(files))}
            else:
                yield from (members[file] for file in scan.files)


def _look_alike(files: Sequence[Path]) -> bool:
    return neighbours_look_alike(lambda at: as_pictures(read_scan(files[at]))[0, 0].numpy(), len(files), "angio")

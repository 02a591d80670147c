"""X-ray angiograms and cines."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from darl_monai.modalities.framing import Framing, black_level, span
from darl_monai.modalities.modality import Modality
from darl_monai.modalities.precontrast import count_precontrast
from darl_monai.modalities.still_lines import StillLines
from darl_monai.modalities.subtraction import still_anatomy
from darl_monai.synthesis.angiograms import compose_angiogram, degrade_angiogram, soften_angiogram
from darl_monai.synthesis.composite import Composite
from darl_monai.synthesis.phantoms import compose_phantom
from vessel_monai.settings import switch

MOST_BACKGROUNDS = 3
_SOFTENED_SHARE = 1 / 3
# Of the way from the darkest grey to the median. Lossy compression leaves a shutter not quite black.
_SHUTTER_LEVEL = 0.025


class Angiography(Modality):
    """Shows the network a frame at `side` pixels across, without black shutters or a screen capture's margins.

    `phantom_share` of the synthetic pictures in training are bench phantoms. With `lift_still_lines`, a cine that
    begins before the dye is shown without the dark lines that are there from the start and do not move.
    """

    kind = "angio"
    compose = staticmethod(compose_angiogram)
    degrade = staticmethod(degrade_angiogram)

    def __init__(self, side: int = 512, phantom_share: float = 0.0, lift_still_lines: bool = False) -> None:
        self.side, self.phantom_share = side, phantom_share
        self.lift_still_lines = switch("lift_still_lines", lift_still_lines)

    def frame(self, pictures: torch.Tensor) -> Framing:
        height, width = pictures.shape[2:]
        rows, columns = slice(0, height), slice(0, width)
        middle = pictures[len(pictures) // 2, 0]
        # The detector is square, so only the longer side can hold a margin that says nothing about the scale.
        if height > width:
            rows = span(middle.amin(1) < middle.amax(1))
        elif width > height:
            columns = span(middle.amin(0) < middle.amax(0))
        longest = max(rows.stop - rows.start, columns.stop - columns.start)
        # Shutters may move during a run, so only what is dark in every frame is cut off.
        rows, columns = _within_shutters(pictures[:, 0].amax(0), rows, columns)
        framing = Framing(rows, columns, self.side / longest, black_level(pictures[:, :, rows, columns]))
        return self._without_still_lines(pictures, framing) if self.lift_still_lines and len(pictures) > 1 else framing

    def _without_still_lines(self, pictures: torch.Tensor, framing: Framing) -> Framing:
        parts = pictures[:, 0, framing.rows, framing.columns]
        # Without frames from before the dye, a vessel that does not move could not be told from a wire.
        if not (empty := count_precontrast((part.float() - framing.black).cpu().numpy() for part in parts)):
            return framing
        lines = StillLines(lambda at: self.working_grey(pictures[at, None], framing), len(pictures), empty)
        return replace(framing, still_lines=lines)

    def working_grey(self, pictures: torch.Tensor, framing: Framing) -> torch.Tensor:
        working = framing.to_working(pictures)
        grey = working if working.shape[1] == 1 else working.mean(dim=1, keepdim=True)
        grey = (grey - framing.black).clamp_(min=0)
        return framing.still_lines.lift(grey) if framing.still_lines else grey

    def compose_lesson(self, rng: np.random.Generator, backgrounds: Sequence[np.ndarray], size: int) -> Composite:
        if rng.random() < self.phantom_share:
            return compose_phantom(rng, size)
        return self.compose(rng, backgrounds, size)

    def degrade_labelled(
        self, rng: np.random.Generator, image: np.ndarray, label: np.ndarray, backgrounds: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if rng.random() < _SOFTENED_SHARE:
            return soften_angiogram(rng, image, label, backgrounds)
        return super().degrade_labelled(rng, image, label, backgrounds)

    def backgrounds(self, frames: np.ndarray) -> tuple[np.ndarray, int]:
        count = count_precontrast(frames)
        if count == 0 and (anatomy := still_anatomy(frames, 0)) is not None:
            return np.maximum(frames[:1], anatomy), 0
        return frames[: count : max(1, count // MOST_BACKGROUNDS)].copy(), count


def _within_shutters(picture: torch.Tensor, rows: slice, columns: slice) -> tuple[slice, slice]:
    """Less the black lines around the part. Their edge would set the scale of contrast, and faint vessels be lost."""
    part = picture[rows, columns].float()
    level = torch.lerp(part.amin(), part[::8, ::8].median(), _SHUTTER_LEVEL)
    down, across = span(part.amax(1) > level), span(part.amax(0) > level)
    return (
        slice(rows.start + down.start, rows.start + down.stop),
        slice(columns.start + across.start, columns.start + across.stop),
    )

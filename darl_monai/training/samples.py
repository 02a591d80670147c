"""What one training step sees."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from darl_monai.modalities import Modality
from darl_monai.modalities.subtraction import still_anatomy, subtract
from darl_monai.synthesis.fractals import fractal_mask
from darl_monai.synthesis.noise import log_uniform
from darl_monai.synthesis.views import random_view, take_view
from darl_monai.training.library import Library, WorkingScan
from vessel_monai.errors import InputError
from vessel_monai.settings import share
from vessel_monai.training import SampleStream

SHAPES = ("trees", "fractals")
LABELLED_SHARE = 0.7


class DarlSamples(SampleStream):
    """Each sample pairs a real view with a synthetic one. Pictures are (1, size, size), from 0 to 255.

    They are bytes, since larger samples would not reach a GPU as fast as it takes them.

    | Key | Content |
    |---|---|
    | `context` | A real view with `margin` more pixels on each side; from a run, with the still anatomy faded |
    | `real` | Its centre, made harder; or, for some labelled views, as recorded |
    | `in_field` | Where that still shows the anatomy |
    | `label`, `known` | The real view's truth, and 255 if that is known: from a label, or as a pre-contrast frame |
    | `background`, `mask` | A view without vessels, and drawn vessels |
    | `composite` | The two together, by the modality's physics |
    | `decoys` | Where that shows a catheter, a wire or dye in the aortic sinus |

    Args:
        data: training items, as for `SampleStream`.
        modality: the kind of picture.
        seed: of the stream.
        size: of a view, in working pixels; a multiple of 32.
        margin: of `context`; a multiple of 16.
        shapes: "trees"; or "fractals" for the paper's samples, which are whole frames at every second pixel, only
            flipped, with no physics and no `composite`.
        real_backgrounds: use those that the data has. Otherwise all are drawn.
        megabytes: bounds the decoded scans.
        recorded_share: of labelled views, which are not made harder. They teach a site's own look and its readers'
            habits, which hard views would hide.
    """

    def __init__(
        self,
        data: Sequence[Mapping[str, Any]],
        modality: Modality,
        seed: int = 0,
        size: int = 256,
        margin: int = 48,
        shapes: str = "trees",
        real_backgrounds: bool = True,
        megabytes: float = 640,
        recorded_share: float = 0.4,
    ) -> None:
        if shapes not in SHAPES:
            raise InputError(f"shapes is {shapes!r}; it must be one of {', '.join(SHAPES)}")
        super().__init__(data, seed)
        self.recorded_share = share("recorded_share", recorded_share)
        self.modality, self.size, self.margin, self.shapes = modality, size, margin, shapes
        self.background_count = 2 if real_backgrounds else 0
        self.library = Library(self.data, modality, megabytes)
        self.label_offset = (0.0, 0.0)
        """The rows and columns by which labels lie beyond their vessels. Samples have them moved back."""

    def sample(self, index: int, rng: np.random.Generator) -> dict[str, Any]:
        backgrounds = self.library.draw_backgrounds(index, rng, self.background_count)
        scan = self._draw_scan(index, rng)
        frame = int(rng.choice(len(scan.frames), p=scan.interest))
        make = self._as_published if self.shapes == "fractals" else self._with_physics
        parts = make(rng, scan, frame, backgrounds)
        return {
            name: cv2.convertScaleAbs(np.asarray(part, np.float32), alpha=255)[None] for name, part in parts.items()
        }

    def _draw_scan(self, index: int, rng: np.random.Generator) -> WorkingScan:
        labelled = self.library.has_labels and rng.random() < LABELLED_SHARE
        roles = ["labelled"] if labelled else ["run", "still"]
        scan = self.library.draw(roles, index, rng) or self.library.draw(["labelled", "background"], index, rng)
        assert scan is not None
        return scan

    def _with_physics(
        self, rng: np.random.Generator, scan: WorkingScan, frame: int, backgrounds: Sequence[np.ndarray]
    ) -> dict[str, Any]:
        outer = self.size + 2 * self.margin
        centre = (slice(self.margin, self.margin + self.size),) * 2
        view = random_view(rng, scan.frames.shape[1:], outer, (0.8, 1.25), 0.5 * self.size / outer)
        context = take_view(scan.frames[frame], view, outer).astype(np.float32) / 255
        if scan.labels is None:
            real, in_field = self.modality.degrade(rng, context[centre], backgrounds)
            label = np.zeros_like(real)
        else:
            on_label = view + np.column_stack([np.zeros((2, 2)), self.label_offset[::-1]])
            label = take_view(scan.labels[frame], on_label, outer)[centre] / 255
            real, in_field, label = self._vary_labelled(rng, context[centre], label, backgrounds)
        if (anatomy := still_anatomy(scan.frames, frame)) is not None:
            context = subtract(context, take_view(anatomy, view, outer).astype(np.float32) / 255)
            context /= max(1.0, float(context.max()))
        composite = self.modality.compose_lesson(rng, backgrounds, self.size)
        return {
            "context": context,
            "real": real,
            "in_field": in_field,
            "label": label,
            "known": [[scan.labels is not None or frame < scan.empty_frames]],
            "background": composite.background,
            "mask": composite.mask,
            "composite": composite.image,
            "decoys": composite.decoys,
        }

    def _vary_labelled(
        self, rng: np.random.Generator, image: np.ndarray, label: np.ndarray, backgrounds: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if rng.random() < self.recorded_share:
            return image ** log_uniform(rng, 0.7, 1.4), np.ones(image.shape, bool), label
        return self.modality.degrade_labelled(rng, image, label, backgrounds)

    def _as_published(
        self, rng: np.random.Generator, scan: WorkingScan, frame: int, backgrounds: Sequence[np.ndarray]
    ) -> dict[str, Any]:
        side = 2 * self.size
        background = backgrounds[0] if backgrounds else self.modality.compose(rng, [], side).background
        whole = {"real": scan.frames[frame] / 255, "background": background, "mask": fractal_mask(rng, (side, side))}
        return {name: _flipped_lattice(rng, picture, self.size) for name, picture in whole.items()}


def _flipped_lattice(rng: np.random.Generator, picture: np.ndarray, size: int) -> np.ndarray:
    """Every second pixel of a window, in one of its eight orientations."""
    padded = np.pad(picture, [(0, max(0, 2 * size - side)) for side in picture.shape], mode="symmetric")
    top, left = (rng.integers(side - 2 * size + 2) for side in padded.shape)
    lattice = np.rot90(padded[top::2, left::2][:size, :size], int(rng.integers(4)))
    return np.ascontiguousarray(lattice.T if rng.random() < 0.5 else lattice)

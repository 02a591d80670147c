"""The stream of B-scans with labels that the diffusion and the segmenter share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mld_monai.band import with_context
from mld_monai.training.bands import SIMULATED_AT_ONCE, Stack, TrainingBands, simulated_stack
from vessel_monai.errors import InputError
from vessel_monai.training import SampleStream

FIRST_STACKS = 8


class PairStream(SampleStream):
    """Crops of bands, from three sources in the given proportions.

    A sample has `context` (4, column, row), as the segmenter takes it; `label`; and `exact`, 0 for a pseudo label.

    Args:
        data: the training items.
        bands: makes and keeps their bands.
        seed: of the stream.
        crop: columns and rows of a sample.
        labelled: weight of the labelled scans, if there are any.
        scans: weight of all scans, those without a label bringing a pseudo label.
        simulated: weight of simulated eyes.
        reuse: how often each simulated stack is drawn, on average.
    """

    def __init__(
        self,
        data: Sequence[Mapping[str, Any]],
        bands: TrainingBands,
        seed: int = 0,
        crop: Sequence[int] = (96, 64),
        labelled: float = 0.0,
        scans: float = 0.0,
        simulated: float = 0.0,
        reuse: float = 32,
    ) -> None:
        super().__init__(data, seed)
        self.bands, self.crop, self.reuse = bands, crop, reuse
        self.weights = np.array([labelled * any("label" in item for item in self.data), scans, simulated], float)
        if not self.weights.any():
            raise InputError("these settings need a labelled scan, and there is none: add images/ and labels/")
        self.weights /= self.weights.sum()

    def prepare(self) -> None:
        self.bands.prepare(self.data)

    def sample(self, index: int, rng: np.random.Generator) -> dict[str, Any]:
        stack = self._stack(index, rng)
        image, region, label = stack.crop(rng, 2 * stack.reach + 1, self.crop)
        middle = stack.reach
        context = with_context(image, region, np.array([middle]), stack.reach)[0]
        return {"context": context, "label": label[middle, None], "exact": np.float32(stack.exact)}

    def _stack(self, index: int, rng: np.random.Generator) -> Stack:
        source = np.searchsorted(self.weights.cumsum()[:2], rng.random(), side="right")
        if source < 2:
            return self.bands.draw(rng, labelled=source == 0)
        # The window of stacks grows to its full size, so that a short run does not spend its time filling it.
        end = FIRST_STACKS + int(index * self.weights[2] / self.reuse)
        number = int(rng.integers(max(0, end - SIMULATED_AT_ONCE), end))
        return simulated_stack(self.seed, number, self.bands.grid, self.crop[0])

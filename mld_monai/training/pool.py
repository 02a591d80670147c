"""Generated pairs for the segmenter. Generating one costs as much as several steps on it, so they are reused."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from mld_monai.band import context_weights
from mld_monai.diffusion import LabelToImage
from mld_monai.geometry import Spacing
from mld_monai.pseudo_labels import round_label
from mld_monai.training.pairs import PairStream
from vessel_monai.settings import switch

BSCANS_IN_A_STACK = 6
EXACT = (0.4, 1.0)
"""How far vessels are painted as they look under exact labels, and not as under pseudo labels."""


class GeneratedPool:
    """The latest pairs of a pseudo label and an image generated from it, as (5, column, row): context, then label.

    Args:
        diffusion: paints the images.
        capacity: how many pairs are kept.
        reuse: how often each is drawn, on average.
        rounded: smooth each pseudo label, and vary its vessels' width, before its image is generated.
    """

    def __init__(self, diffusion: LabelToImage, capacity: int = 384, reuse: float = 32, rounded: bool = True) -> None:
        self.diffusion, self.capacity, self.reuse = diffusion, capacity, reuse
        self.rounded = switch("rounded_labels", rounded)
        self.pairs: list[torch.Tensor] = []
        self.credit = 0.0

    def draw(self, count: int, stream: PairStream, rng: np.random.Generator, device: torch.device) -> torch.Tensor:
        self.credit += count / self.reuse
        while self.credit > 0 or len(self.pairs) < min(4 * count, self.capacity):
            fresh = self._generate(stream, rng, device)
            self.pairs = [*self.pairs, *(pair.half() for pair in fresh)][-self.capacity :]
            self.credit -= len(fresh)
        chosen = rng.integers(len(self.pairs), size=count)
        return torch.stack([self.pairs[index].to(device, torch.float32) for index in chosen])

    def _generate(self, stream: PairStream, rng: np.random.Generator, device: torch.device) -> torch.Tensor:
        stack = stream.bands.draw(rng)
        grid, between = stream.bands.grid, stack.between_um if stack.reach else math.inf
        if stack.reach or grid.whole_bscans:
            planes = stack.crop(rng, BSCANS_IN_A_STACK if stack.reach else 1, stream.crop)
        else:
            # One small crop costs almost as much to generate as several.
            planes = np.hstack([stack.crop(rng, 1, stream.crop) for _ in range(BSCANS_IN_A_STACK)])
        if self.rounded and not stack.exact:
            planes[2] = round_label(planes[2], Spacing(grid.across_um, grid.down_um, between), rng) * planes[1]
        like, region, label = torch.from_numpy(planes).to(device)[:, :, None]
        image = self.diffusion.generate(like, region, label, between, exact=rng.uniform(*EXACT))
        weights = torch.from_numpy(context_weights(np.arange(len(image)), len(image), stack.reach)).to(device)
        return torch.cat([torch.tensordot(weights, image[:, 0], dims=1), region, label], dim=1)

    def state_dict(self) -> dict[str, Any]:
        return {"pairs": self.pairs, "credit": self.credit}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.pairs, self.credit = list(state["pairs"]), state["credit"]

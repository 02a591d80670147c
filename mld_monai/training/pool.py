"""Generated pairs for the segmenter. Generating one costs as much as several steps on it, so they are reused."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from mld_monai.band import context_weights
from mld_monai.diffusion import LabelToImage
from mld_monai.training.pairs import PairStream

BSCANS_IN_A_STACK = 6
EXACT = (0.0, 1.0)


class GeneratedPool:
    """The latest pairs of a pseudo label and an image generated from it, as (5, column, row): context, then label.

    Args:
        diffusion: paints the images.
        capacity: how many pairs are kept.
        reuse: how often each is drawn, on average.
    """

    def __init__(self, diffusion: LabelToImage, capacity: int = 384, reuse: float = 32) -> None:
        self.diffusion, self.capacity, self.reuse = diffusion, capacity, reuse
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
        planes = stack.crop(rng, BSCANS_IN_A_STACK if stack.reach else 1, stream.crop)
        like, region, label = torch.from_numpy(planes).to(device)[:, :, None]
        image = self.diffusion.generate(like, region, label, stack.between_um, exact=rng.uniform(*EXACT))
        weights = torch.from_numpy(context_weights(np.arange(len(image)), len(image), stack.reach)).to(device)
        return torch.cat([torch.tensordot(weights, image[:, 0], dims=1), region, label], dim=1)

    def state_dict(self) -> dict[str, Any]:
        return {"pairs": self.pairs, "credit": self.credit}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.pairs, self.credit = list(state["pairs"]), state["credit"]

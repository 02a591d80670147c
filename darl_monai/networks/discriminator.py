"""The PatchGAN discriminator, with its least-squares losses and its pool of earlier fakes."""

from typing import Any

import numpy as np
import torch
from monai.networks.nets import PatchDiscriminator
from torch import nn


class Discriminator(nn.Module):
    """Scores each 70×70 patch: towards 1 for real and 0 for fake."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.patches = PatchDiscriminator(2, width, in_channels=1, num_layers_d=3, norm="instance", bias=True)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.patches(image)[-1]

    def generator_loss(self, fake: torch.Tensor) -> torch.Tensor:
        """One term of equation 13."""
        return (self(fake) - 1).square().mean()

    def own_loss(self, real: torch.Tensor, fake: torch.Tensor) -> torch.Tensor:
        """Equations 14 and 15."""
        on_real, on_fake = self(torch.cat([real, fake])).chunk(2)
        return ((on_real - 1).square().mean() + on_fake.square().mean()) / 2


class ReplayPool:
    """Shows a discriminator an earlier fake half of the time, so that it cannot forget the generator's past tricks."""

    def __init__(self, capacity: int = 50) -> None:
        self.capacity = capacity
        self.fakes: list[torch.Tensor] = []

    def exchange(self, fakes: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
        shown = []
        for fake in fakes.detach():
            if len(self.fakes) < self.capacity:
                self.fakes.append(fake)
            elif rng.random() < 0.5:
                slot = rng.integers(self.capacity)
                fake, self.fakes[slot] = self.fakes[slot].to(fake), fake
            shown.append(fake)
        return torch.stack(shown)

    def state_dict(self) -> dict[str, Any]:
        return {"fakes": self.fakes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.fakes = list(state["fakes"])

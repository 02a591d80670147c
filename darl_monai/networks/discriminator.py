"""The PatchGAN discriminator, with its least-squares losses and its pool of earlier fakes."""

from typing import Any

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
        self._restored: list[torch.Tensor] = []
        self._kept: torch.Tensor | None = None

    def exchange(self, fakes: torch.Tensor) -> torch.Tensor:
        """Every choice is made on the device, so that the step can be recorded."""
        if self._kept is None:
            self._kept = fakes.new_zeros(self.capacity, *fakes.shape[1:])
            for slot, fake in zip(self._kept, self._restored, strict=False):
                slot.copy_(fake)
            self._count = torch.full((1,), len(self._restored), device=fakes.device)
        shown = []
        for fake in fakes.detach().split(1):
            filling = self._count < self.capacity
            slot = torch.where(filling, self._count, torch.randint_like(self._count, self.capacity))
            swapped = ~filling & (torch.rand(1, device=fake.device) < 0.5)
            earlier = self._kept.index_select(0, slot)
            self._kept.index_copy_(0, slot, torch.where(filling | swapped, fake, earlier))
            self._count += filling
            shown.append(torch.where(swapped, earlier, fake))
        return torch.cat(shown)

    def state_dict(self) -> dict[str, Any]:
        return {"fakes": self._restored if self._kept is None else list(self._kept[: int(self._count)])}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._restored, self._kept = list(state["fakes"]), None

"""The diffusion module and the generator together: paths A and B, and one-step inference."""

from collections.abc import Sequence

import torch
from monai.networks.schedulers import DDPMScheduler
from torch import nn
from torch.nn import functional as F

from darl_monai.networks.diffusion import DiffusionModule
from darl_monai.networks.generator import Generator

DIFFUSION_STEPS = 2000
ANGIOGRAM_STEPS = 200
"""Angiograms get only the first steps' noise, which leaves their vessels visible."""


class DarlNetwork(nn.Module):
    """The defaults are the paper's sizes. The arguments are those of `DiffusionModule` and `Generator`."""

    signal_share: torch.Tensor

    def __init__(
        self,
        diffusion_width: int = 64,
        multipliers: Sequence[int] = (1, 1, 2, 2, 4, 4),
        blocks: int = 2,
        attention_levels: Sequence[int] = (4,),
        generator_width: int = 64,
        spade_width: int = 128,
    ) -> None:
        super().__init__()
        self.diffusion = DiffusionModule(diffusion_width, multipliers, blocks, attention_levels)
        self.generator = Generator(generator_width, spade_width)
        self.multiple = 2 * max(4, 2 ** (len(multipliers) - 1))
        schedule = DDPMScheduler(DIFFUSION_STEPS, "linear_beta", beta_start=1e-6, beta_end=1e-2)
        self.register_buffer("signal_share", schedule.alphas_cumprod, persistent=False)

    def add_noise(self, image: torch.Tensor, step: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
        """Equation 2."""
        signal = self.signal_share[step].view(-1, 1, 1, 1)
        return signal.sqrt() * image + (1 - signal).sqrt() * noise

    def generate(
        self, noisy: torch.Tensor, step: torch.Tensor, mask: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Path A (equation 7) or, with a mask, path B (equation 8).

        Returns its output before the tanh, and the predicted noise.
        """
        predicted_noise = self.diffusion(noisy, step)
        return self.generator(torch.cat([noisy, predicted_noise], dim=1), mask), predicted_noise

    def pad(self, image: torch.Tensor) -> torch.Tensor:
        """To sides that the networks can take at half the resolution."""
        columns, rows = image.shape[2:]
        return F.pad(image, (0, -rows % self.multiple, 0, -columns % self.multiple), mode="replicate")

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        """The paper's inference: path A at step 0, on each of the four lattices of every second pixel.

        Takes grey values from 0 to 1, and returns vessel logits.
        """
        columns, rows = image.shape[2:]
        lattices = F.pixel_unshuffle(self.pad(2 * image - 1), 2)
        step = torch.zeros(len(image), dtype=torch.long, device=image.device)
        masks = torch.cat([self.generate(lattice, step)[0] for lattice in lattices.split(1, dim=1)], dim=1)
        return 2 * F.pixel_shuffle(masks, 2)[:, :, :columns, :rows]  # (1 + tanh x) / 2 is the sigmoid of 2x

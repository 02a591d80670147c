"""The network that inference runs."""

from collections.abc import Sequence

import torch
from torch import nn

from darl_monai.networks.contrast import LocalContrast
from vessel_monai.networks import ShuffleUNet


class VesselSegmenter(nn.Module):
    """From grey values (0 or more, any unit, dark vessels) to vessel logits, from 8 pixels a side up."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int] | None = None, shuffle: int = 2) -> None:
        super().__init__()
        self.contrast = LocalContrast()
        self.unet = ShuffleUNet(1, 1, widths, depths, shuffle)
        # Starting at the vessels' usual share of the pixels saves the first hundred steps.
        nn.init.constant_(self.unet.get_parameter("head.0.bias"), -2.5)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.unet(2 * self.contrast(image))

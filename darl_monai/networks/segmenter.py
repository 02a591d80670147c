"""The network that inference runs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from darl_monai.networks.contrast import LocalContrast
from vessel_monai.networks import ShuffleUNet


class VesselSegmenter(nn.Module):
    """From grey values (0 or more, any unit, dark vessels) to vessel logits, from 8 pixels a side up.

    The logits are centred on the vessels. `label_offset` holds the rows and columns by which the labels that it learnt
    from lay beyond them, and `DarlInferer` moves the mask by as much.
    """

    label_offset: torch.Tensor

    def __init__(self, widths: Sequence[int], depths: Sequence[int] | None = None, shuffle: int = 2) -> None:
        super().__init__()
        self.contrast = LocalContrast()
        self.unet = ShuffleUNet(1, 1, widths, depths, shuffle)
        self.register_buffer("label_offset", torch.zeros(2))
        # Starting at the vessels' usual share of the pixels saves the first hundred steps.
        nn.init.constant_(self.unet.get_parameter("head.0.bias"), -2.5)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.unet(self.scaled(image))

    def scaled(self, image: torch.Tensor) -> torch.Tensor:
        return 2 * self.contrast(image)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        # Weights stored before 0.3.0 have none.
        state_dict.setdefault(f"{prefix}label_offset", torch.zeros(2))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

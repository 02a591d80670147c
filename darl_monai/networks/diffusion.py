"""DARL's diffusion module: a DDPM U-Net that learns the noise of vessel-free backgrounds."""

from collections.abc import Sequence

from monai.networks.nets import DiffusionModelUNet
from monai.networks.nets.diffusion_model_unet import DiffusionUNetResnetBlock
from torch import nn


class DiffusionModule(DiffusionModelUNet):
    """MONAI's U-Net with DARL's time embedding, which is `width` wide where MONAI's is four times that.

    Args:
        width: channels at full resolution.
        multipliers: of the width, at each level.
        blocks: residual blocks at each level.
        attention_levels: the levels with self-attention, from 0. The bottleneck always has it.
    """

    def __init__(self, width: int, multipliers: Sequence[int], blocks: int, attention_levels: Sequence[int]) -> None:
        super().__init__(
            spatial_dims=2,
            in_channels=1,
            out_channels=1,
            num_res_blocks=blocks,
            channels=[width * multiplier for multiplier in multipliers],
            attention_levels=[level in attention_levels for level in range(len(multipliers))],
            norm_num_groups=width // 2,
            num_head_channels=width * multipliers[-1],
        )
        self.time_embed = nn.Sequential(nn.Linear(width, 4 * width), nn.SiLU(), nn.Linear(4 * width, width))
        for block in self.modules():
            if isinstance(block, DiffusionUNetResnetBlock):
                block.time_emb_proj = nn.Linear(width, block.out_channels)

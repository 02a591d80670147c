"""The inference network: the region network and the vessel segmenter in one module."""

import torch
from torch import nn
from torch.nn import functional as F

MEMBRANE, BORDER, RETINA, CHOROID = range(4)
"""The region network's channels: Bruch's membrane, the choroid-sclera border, and two masks."""


class ChoroidNet(nn.Module):
    """Everything that inference needs, as one tensor in and one out.

    The input is (batch, 4, columns, rows): the B-scans before, at and after a position, and the choroid's mask. The
    output has five channels of logits: the vessels, then the region network's four, which read the middle B-scan alone.
    `ChoroidInferer` calls the two parts apart, since each works on a grid of its own.

    Args:
        region: a 2D network from 1 channel to 4.
        segmenter: any 2D network from 4 channels to 1. Of a list of outputs, the first is used.
        multiple: the segmenter's input is padded to a multiple of this.
    """

    def __init__(self, region: nn.Module, segmenter: nn.Module, multiple: int = 16) -> None:
        super().__init__()
        self.region = region
        self.segmenter = PaddedSegmenter(segmenter, multiple)

    def forward(self, context: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.segmenter(context), self.region(context[:, 1:2])], dim=1)


class PaddedSegmenter(nn.Module):
    def __init__(self, network: nn.Module, multiple: int) -> None:
        super().__init__()
        self.network, self.multiple = network, multiple

    def forward(self, context: torch.Tensor) -> torch.Tensor:
        logits = self.network(pad_to_multiple(context, self.multiple))
        first = logits[0] if isinstance(logits, list) else logits
        return first[:, :, : context.shape[2], : context.shape[3]]


def pad_to_multiple(images: torch.Tensor, multiple: int) -> torch.Tensor:
    # No negative operand, since ONNX and Python disagree on its remainder.
    last = multiple - 1
    padding = [0, last - (images.shape[3] + last) % multiple, 0, last - (images.shape[2] + last) % multiple]
    return F.pad(images, padding, mode="replicate")

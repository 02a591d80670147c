"""A network's answer for a picture and its half turn, which cancels the network's drift in any one direction."""

from collections.abc import Callable

import torch

from darl_monai.networks.segmenter import VesselSegmenter


def both_ways_up(network: Callable[[torch.Tensor], torch.Tensor], pictures: torch.Tensor) -> torch.Tensor:
    if isinstance(network, VesselSegmenter):
        # Its scaling has no drift, so once is enough.
        return both_ways_up(network.unet, network.scaled(pictures))
    upright, turned = network(torch.cat([pictures, pictures.flip(2, 3)])).float().chunk(2)
    return (upright + turned.flip(2, 3)) / 2

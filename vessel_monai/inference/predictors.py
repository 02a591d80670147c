"""The step between preprocessing and postprocessing, which fills in `pred`."""

import os
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import torch
from monai.inferers import Inferer
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from vessel_monai.bundles import read_config
from vessel_monai.heap import keep_freed_memory
from vessel_monai.inference.devices import pick_device
from vessel_monai.io.results import digest_files
from vessel_monai.weights import load_weights

Data = dict[str, Any]


def weights_path(bundle_root: str | os.PathLike[str]) -> Path:
    return Path(bundle_root, "models", "model.pt")


class NetworkPredictor:
    """A bundle's network, with its weights loaded strictly, behind its inferer. Safe to call from several threads."""

    def __init__(
        self, bundle_root: str | os.PathLike[str], network: nn.Module, inferer: Inferer, device: str | torch.device
    ) -> None:
        self.device = pick_device(device)
        self.inferer = inferer
        weights = weights_path(bundle_root)
        self.network = for_inference(load_weights(network, weights)).to(self.device)
        self.provenance = {
            "bundle_version": read_config(bundle_root, "metadata.json").get("version"),
            "weights_sha256": digest_files([weights]),
        }

    def __call__(self, data: Data) -> Data:
        with torch.no_grad():
            pred = self.inferer(data["image"][None].to(self.device), self.network)[0]
        return data | {"pred": pred.cpu(), "result": data["result"] | self.provenance}


def for_inference(network: nn.Module) -> nn.Module:
    """Fold each batch norm into the convolution before it, and lay the weights out channels-last. In place."""
    keep_freed_memory()
    network.eval().requires_grad_(False)
    for block, index, convolution, norm in _foldable(network):
        block[index], block[index + 1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def folded[Network](network: Network) -> Network:
    """A copy of `network` made `for_inference`, unless it is training or has nothing left to fold.

    MONAI Label hands an inferer the network as it was trained. In bfloat16 that rounds otherwise than the command's,
    and gives another mask.
    """
    if isinstance(network, nn.Module) and not network.training and _foldable(network):
        return cast(Network, for_inference(deepcopy(network)))
    return network


def _foldable(network: nn.Module) -> list[tuple[nn.Sequential, int, nn.Conv2d, nn.BatchNorm2d]]:
    return [
        (block, index, first, second)
        for block in network.modules()
        if type(block) is nn.Sequential
        for index, (first, second) in enumerate(pairwise(block))
        if type(first) is nn.Conv2d and type(second) is nn.BatchNorm2d and second.track_running_stats
    ]

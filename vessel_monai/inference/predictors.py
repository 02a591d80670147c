"""The step between preprocessing and postprocessing, which fills in `pred`."""

from __future__ import annotations

import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from monai.inferers import Inferer
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from vessel_monai.bundles import read_config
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
    network.eval().requires_grad_(False)
    for block in [module for module in network.modules() if type(module) is nn.Sequential]:
        for index, (first, second) in enumerate(pairwise(list(block))):
            if type(first) is nn.Conv2d and type(second) is nn.BatchNorm2d and second.track_running_stats:
                block[index], block[index + 1] = fuse_conv_bn_eval(first, second), nn.Identity()
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network

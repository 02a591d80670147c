"""The optimisers that a stage can be given by name."""

import torch
from torch import nn

from vessel_monai.errors import InputError
from vessel_monai.muon import MuonWithAdam


def make_optimizer(name: str, network: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    if name == "muon":
        return MuonWithAdam(network, learning_rate)
    if name == "adamw":
        return torch.optim.AdamW(network.parameters(), learning_rate)
    raise InputError(f"optimizer is {name!r}; it must be muon or adamw")

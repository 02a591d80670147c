"""The Fréchet distance between two sets of grey pictures, on the features of a pretrained ResNet-18.

It is not comparable with a published FID, which takes one vector of Inception-v3 features from each of thousands of
pictures. The first call downloads the weights from Hugging Face: `pip install huggingface_hub safetensors`.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from monai.metrics import FIDMetric
from monai.networks.nets import resnet18
from safetensors.torch import load_file
from torch import nn

MODEL = "timm/resnet18.a1_in1k"
IMAGENET_MEAN, IMAGENET_STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
CELL = 64


@cache
def _network() -> nn.Module:
    """The first three stages, whose 256 features describe texture and local shape, averaged over each cell."""
    net = resnet18(spatial_dims=2, conv1_t_stride=2, num_classes=1000, bias_downsample=False)
    net.load_state_dict(load_file(hf_hub_download(MODEL, "model.safetensors")))
    stages = (net.conv1, net.bn1, net.act, net.maxpool, net.layer1, net.layer2, net.layer3)
    return nn.Sequential(*stages, nn.AvgPool2d(CELL // 16)).eval()


@torch.no_grad()
def features(pictures: Sequence[np.ndarray]) -> torch.Tensor:
    """One row for each cell. Pictures keep their size, so that noise counts, and few of them give many rows."""
    rows = []
    for picture in pictures:
        if picture.ndim != 2 or min(picture.shape) < CELL:
            raise ValueError(f"a picture has shape {picture.shape}; it must be 2D, with sides of at least {CELL}")
        grey = torch.from_numpy(np.array(picture / 255 if picture.dtype == np.uint8 else picture, np.float32))
        if grey.min() < 0 or grey.max() > 1:
            raise ValueError(f"a picture runs from {grey.min():g} to {grey.max():g}; it must be uint8, or from 0 to 1")
        rows.append(_network()(((grey - IMAGENET_MEAN) / IMAGENET_STD)[None])[0].flatten(1).T)
    cells = torch.cat(rows)
    if len(cells) <= cells.shape[1]:
        raise ValueError(f"the pictures have {len(cells)} cells of {CELL} pixels; over {cells.shape[1]} are needed")
    return cells


def frechet_distance(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> float:
    """Between two lists of (row, column) pictures, uint8 or from 0 to 1. Smaller sets lie further apart."""
    return float(FIDMetric()(features(first), features(second)))

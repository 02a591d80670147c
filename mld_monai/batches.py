"""Running a 2D network over many B-scans in bounded memory."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import nn

CPU_PIXELS, GPU_PIXELS = 2**17, 2**23
"""Pixels in a batch: on a CPU, few enough for the feature maps to stay in its cache."""


def run_batches(
    network: nn.Module, inputs: Callable[[slice], np.ndarray], shape: tuple[int, ...]
) -> Iterator[torch.Tensor]:
    """The network's output for successive parts of a stack of `shape`; `inputs(part)` makes each batch."""
    device = next(network.parameters()).device
    size = max(1, (GPU_PIXELS if device.type == "cuda" else CPU_PIXELS) // (shape[1] * shape[2]))
    for start in range(0, shape[0], size):
        batch = torch.from_numpy(np.ascontiguousarray(inputs(slice(start, start + size)), np.float32))
        with torch.no_grad():
            output = network(batch.to(device, memory_format=torch.channels_last))
        yield output.float().contiguous()

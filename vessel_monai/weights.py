"""Reading and writing tensor files: no code is unpickled, everything lands on the CPU, a mismatch is an error."""

import io
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from vessel_monai.errors import InputError
from vessel_monai.io.atomic import atomic_path


def read_tensors(path: str | Path) -> Any:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError) as error:
        raise InputError(f"{path} is damaged, or holds more than tensors and plain values") from error


def write_tensors(content: Mapping[str, Any], path: Path) -> None:
    # Given a path, torch would put the temporary name in the archive, and garble the error of a full disk.
    archive = io.BytesIO()
    torch.save(dict(content), archive)
    with atomic_path(path) as temporary:
        temporary.write_bytes(archive.getbuffer())


def load_weights[Network: nn.Module](network: Network, path: str | Path) -> Network:
    """Fill `network` from the flat state dict at `path`, and return it."""
    return assign_weights(network, read_tensors(path), path)


def assign_weights[Network: nn.Module](network: Network, state: Any, source: str | Path) -> Network:
    try:
        network.load_state_dict(state, strict=True)
    except (RuntimeError, TypeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{source} does not fit the configured network: {reason}") from None
    if not all(bool(tensor.isfinite().all()) for tensor in state.values()):
        raise InputError(f"{source} holds weights that are NaN or infinite")
    return network


def flat_weights(network: nn.Module, half: bool = False) -> dict[str, torch.Tensor]:
    """The state dict on the CPU; with `half`, in float16 wherever the values fit."""
    state = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    return {name: _halve(tensor) for name, tensor in state.items()} if half else state


def _halve(tensor: torch.Tensor) -> torch.Tensor:
    # Vectors are a small share of the bytes, and hold running variances, which need float32's range.
    fits = tensor.is_floating_point() and tensor.ndim > 1 and bool(tensor.half().isfinite().all())
    return tensor.half() if fits else tensor

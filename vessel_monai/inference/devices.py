"""Where the network runs."""

import os

import torch

from vessel_monai.errors import UsageError


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, checked. By default this rank's GPU if there is one, and otherwise the CPU."""
    if name is None or name == "auto":
        gpus = torch.cuda.device_count()
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % gpus) if gpus else torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, TypeError, ImportError):
        choices = ", ".join(["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))])
        raise UsageError(f"the device {name!r} is not available; this machine has {choices}") from None

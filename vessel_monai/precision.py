"""bfloat16, where the hardware computes in it."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so it does not count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def fastest_precision(device: torch.device) -> torch.autocast:
    """A context in which convolutions on `device` use bfloat16, if it has that. It holds for one thread."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))

"""Share cases among the processes that torchrun starts. In a single process all of it does nothing."""

import atexit
from datetime import timedelta

import torch.distributed as dist

# Ranks meet only at the start and the end, and one may have all the slow cases.
PATIENCE = timedelta(days=7)


def _joined() -> bool:
    if dist.is_available() and dist.is_torchelastic_launched() and not dist.is_initialized():
        dist.init_process_group("gloo", timeout=PATIENCE)
        atexit.register(dist.destroy_process_group)
    return dist.is_available() and dist.is_initialized()


def is_first_rank() -> bool:
    return not _joined() or dist.get_rank() == 0


def own_share(count: int) -> range:
    """The indices that this rank does. Each index belongs to one rank."""
    return range(dist.get_rank(), count, dist.get_world_size()) if _joined() else range(count)


def gathered[Value](values: dict[str, Value]) -> dict[str, Value]:
    """The union of every rank's `values`. It returns when all ranks have called it."""
    if not _joined():
        return values
    parts = [values] * dist.get_world_size()
    dist.all_gather_object(parts, values)
    return {key: value for part in parts for key, value in part.items()}

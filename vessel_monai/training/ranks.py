"""What training needs from `torch.distributed`. In a single process all of it does nothing."""

import os
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from vessel_monai.errors import UsageError


def join_ranks() -> torch.device:
    """Join the processes that torchrun started, and return this one's device."""
    if "LOCAL_RANK" not in os.environ:
        raise UsageError("this config is for several processes; start it with torchrun")
    on_cuda = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if on_cuda else torch.device("cpu")
    if on_cuda:
        torch.cuda.set_device(device)
    if not dist.is_initialized():
        dist.init_process_group("nccl" if on_cuda and dist.is_nccl_available() else "gloo")
    return device


def leave_ranks() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


class _ParameterOwner(nn.Module):
    """Stands for one optimiser's parameters inside DistributedDataParallel, and passes a loss through.

    Wrapping each network instead would allow it one forward pass for each backward pass, which cycle and
    adversarial losses exceed.
    """

    def __init__(self, parameters: Iterable[torch.Tensor]) -> None:
        super().__init__()
        self.owned = nn.ParameterList(parameters)

    def forward(self, loss: torch.Tensor) -> torch.Tensor:
        return loss


class Ranks:
    """The processes of one run. Every rank must make the same calls in the same order."""

    def __init__(self) -> None:
        joined = dist.is_available() and dist.is_initialized()
        self.rank = dist.get_rank() if joined else 0
        self.count = dist.get_world_size() if joined else 1
        # Small agreements travel between hosts, so that they never wait for a GPU.
        self._host_group: Any = dist.new_group(backend="gloo") if self.count > 1 else None

    @property
    def writes(self) -> bool:
        return self.rank == 0

    def gather[Value](self, value: Value) -> list[Value]:
        """Every rank's `value`, in rank order."""
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value, group=self._host_group)
        return values

    def largest(self, value: float) -> float:
        if self.count == 1:
            return value
        shared = torch.tensor(value, dtype=torch.float64)
        dist.all_reduce(shared, dist.ReduceOp.MAX, group=self._host_group)
        return float(shared)

    def copy_from_first(self, tensors: Iterable[torch.Tensor]) -> None:
        if self.count > 1:
            for tensor in tensors:
                shared = tensor.detach().contiguous()
                dist.broadcast(shared, src=0)
                tensor.detach().copy_(shared)

    def gradient_averager(self, parameters: list[torch.Tensor]) -> nn.Module:
        """A module to pass a loss through, so that its backward pass averages these gradients over the ranks."""
        if self.count == 1:
            return nn.Identity()
        return DistributedDataParallel(_ParameterOwner(parameters), find_unused_parameters=True)

"""An optimiser under which a small convolutional network learns in about half the steps that Adam needs."""

from collections.abc import Iterable

import torch
from torch import nn

from vessel_monai.precision import fastest_precision

ADAM_RATE_SHARE = 0.15


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update is orthogonalised for each kernel (Jordan et al., 2024).

    Torch's own is for matrices alone, and always in bfloat16, which many CPUs emulate slowly.
    """

    def __init__(self, kernels: Iterable[nn.Parameter], lr: float, weight_decay: float = 0.03) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                state = self.state[kernel]
                if not state:
                    state["momentum"] = torch.zeros_like(kernel)
                direction = kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 0.1), 0.9).movedim(1, -1)
                update = orthogonalise(direction.flatten(1)).view_as(direction).movedim(-1, 1)
                kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(group["lr"] * update.float())


def orthogonalise(matrix: torch.Tensor) -> torch.Tensor:
    """Brings the singular values near 1 by Newton-Schulz steps, keeping the singular vectors."""
    matrix = matrix / (matrix.norm() + 1e-7)
    with fastest_precision(matrix.device):
        for _ in range(4):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def is_hidden_kernel(parameter: nn.Parameter) -> bool:
    """Muon suits these; the first layer, biases and norms are left to Adam."""
    return parameter.ndim == 4 and min(parameter.shape[:2]) >= 8


class MuonWithAdam(torch.optim.Optimizer):
    """Muon on the hidden kernels and Adam on the rest, as one optimiser with one state."""

    def __init__(self, network: nn.Module, lr: float) -> None:
        kernels = [tensor for tensor in network.parameters() if is_hidden_kernel(tensor)]
        rest = [tensor for tensor in network.parameters() if not is_hidden_kernel(tensor)]
        self.parts = (Muon(kernels, lr), torch.optim.Adam(rest, lr * ADAM_RATE_SHARE, foreach=True))
        super().__init__([part.param_groups[0] for part in self.parts], {})

    def step(self) -> None:  # type: ignore[override]
        # Loading a checkpoint replaces the groups and the state, so the parts are pointed at them each time.
        for part, group in zip(self.parts, self.param_groups, strict=True):
            part.param_groups = [group | {"params": [tensor for tensor in group["params"] if tensor.grad is not None]}]
            part.state = self.state
            part.step()

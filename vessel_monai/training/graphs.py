"""Recorded training steps. Launching a small network's many short kernels takes far longer than running them."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Mapping

import torch
from torch.optim import Optimizer

Tensors = Mapping[str, torch.Tensor]

# Libraries and optimisers set themselves up in the first steps, which cannot be recorded.
EAGER_STEPS = 2


class StepGraphs:
    """Records each kind of `step` as a CUDA graph, and from then on replays it on a copy of the batch."""

    def __init__(self, step: Callable[[Tensors], Tensors], device: torch.device) -> None:
        self.step, self.device = step, device
        self._stream = torch.cuda.Stream(device)
        self._taken: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Tensors]] = {}
        self._batch: Tensors = {}

    def __call__(self, kind: Hashable, batch: Tensors) -> Tensors:
        """The result is overwritten by the next step of its kind."""
        self._batch = self._batch or {name: torch.empty_like(part) for name, part in batch.items()}
        for name, part in batch.items():
            self._batch[name].copy_(part)
        self._taken[kind] += 1
        with torch.cuda.device(self.device):
            if self._taken[kind] <= EAGER_STEPS:
                return self._rehearse()
            if kind not in self._graphs:
                graph = torch.cuda.CUDAGraph()
                # The loader's thread goes on pinning memory meanwhile.
                with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._graphs[kind] = graph, self.step(self._batch)
            graph, losses = self._graphs[kind]
            graph.replay()
        return losses

    def _rehearse(self) -> Tensors:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            losses = self.step(self._batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return losses


def keep_settings_on(optimizer: Optimizer, device: torch.device | None) -> None:
    """Put the learning rates and step counts on `device`, where a graph can read them; with None, on the host."""
    for group in optimizer.param_groups:
        group["lr"] = float(group["lr"]) if device is None else torch.tensor(float(group["lr"]), device=device)
        if "capturable" in group:
            group["capturable"] = device is not None
    for state in optimizer.state.values():
        if "step" in state:
            state["step"] = state["step"].to(device or "cpu")


def set_learning_rate(group: dict, rate: float) -> None:
    if isinstance(group["lr"], torch.Tensor):
        group["lr"].fill_(rate)
    else:
        group["lr"] = rate

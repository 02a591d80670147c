"""The engine of one training stage."""

import logging
import math
import os
import sys
from collections.abc import Hashable, Mapping, Sequence
from time import perf_counter
from typing import Any

import cv2
import numpy as np
import torch
from ignite.engine import Events
from monai.engines import Trainer
from torch import nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader, Dataset, default_collate

from vessel_monai.errors import InputError, UsageError
from vessel_monai.precision import has_bfloat16
from vessel_monai.settings import switch
from vessel_monai.training.budget import SCHEDULES, Budget
from vessel_monai.training.graphs import StepGraphs, keep_settings_on, set_learning_rate
from vessel_monai.training.ranks import Ranks
from vessel_monai.training.stream import StepBatches

BLOW_UP_FACTOR = 1000
"""A loss this many times its first value (or 1, if that is larger) has diverged, although it is finite."""

MOST_WORKERS = 16
# Workers that are not forked each import MONAI anew, and run the caller's script again.
WORKER_START = "fork" if sys.platform == "linux" else None


class TrainingDiverged(InputError):
    """A loss or a weight has run away. Nothing from after the last checkpoint is kept."""


class BudgetedTrainer(Trainer):
    """Takes steps until its budget is spent. A `TrainingRun` sets the budget and handles every file.

    A subclass writes `step`, and may write `prepare`, `assemble`, `step_kind` and `sample_picture`.

    Args:
        dataset: a `SampleStream`.
        batch_size: samples in each step, on each rank.
        networks: the networks that this stage changes. "model" is published as models/model.pt, any other name as
            training_state/<name>.pt.
        optimizers: by name, each made with its peak learning rate.
        extras: other objects with `state_dict` and `load_state_dict`, such as a student or a replay pool. They are
            in checkpoints but are not published.
        device: where to train.
        share: this stage's part of the run's budget, relative to the other stages'.
        schedule: "cosine" (warm-up, then decay to the budget's end) or "constant".
        amp: compute `step` in bfloat16. By default, on a device that has it.
        graphs: on a single GPU, record the steps that have a `step_kind`, and replay them.
        num_workers: processes that make samples. By default none on a CPU, and the spare cores beside a GPU.
        max_epochs: MONAI Label's way to give a budget: `max_epochs * epoch_length` steps of this stage alone.
        epoch_length: steps in an epoch. The stream itself has no end.
        handlers: MONAI handlers.
    """

    def __init__(
        self,
        *,
        dataset: Dataset,
        batch_size: int,
        networks: Mapping[str, nn.Module],
        optimizers: Mapping[str, Optimizer],
        extras: Mapping[str, Any] | None = None,
        device: torch.device | str = "cpu",
        share: float = 1.0,
        schedule: str = "cosine",
        amp: bool | None = None,
        graphs: bool = False,
        num_workers: int | None = None,
        max_epochs: int | None = None,
        epoch_length: int = 20,
        handlers: Sequence | None = None,
    ) -> None:
        if schedule not in SCHEDULES:
            raise UsageError(f"schedule is {schedule!r}; it must be one of {', '.join(SCHEDULES)}")
        if not (isinstance(batch_size, int) and batch_size > 0):
            raise UsageError(f"batch_size is {batch_size!r}; it must be a whole number above 0")
        super().__init__(device, 1, data_loader=(), epoch_length=epoch_length, handlers=handlers, decollate=False)
        # Ignite would log every epoch, which means nothing here, and every error, which is raised as well.
        self.logger = logging.Logger(__name__, logging.CRITICAL)
        self.device = torch.device(device)
        self.dataset, self.batch_size, self.graphs = dataset, batch_size, switch("cuda_graphs", graphs)
        self.networks, self.optimizers, self.extras = dict(networks), dict(optimizers), dict(extras or {})
        self.share, self.schedule = share, SCHEDULES[schedule]
        self.ranks = Ranks()
        on_cuda = self.device.type == "cuda"
        self.bfloat16 = has_bfloat16(self.device) if amp is None else amp
        self.num_workers = (_spare_cores() if on_cuda else 0) if num_workers is None else num_workers
        self.epoch_budget = Budget(steps=int(max_epochs) * epoch_length) if max_epochs else None
        self.budget = self.epoch_budget or Budget(steps=epoch_length)
        self.seed = 0
        self.steps_taken = 0
        self.seconds_taken = 0.0
        self.seconds_waiting = 0.0
        self.rng = np.random.default_rng(self.seed)
        self._peak_rates = {name: [group["lr"] for group in o.param_groups] for name, o in self.optimizers.items()}
        self._first_losses: dict[str, float] = {}
        self._loss_sums: dict[str, tuple[torch.Tensor, int]] = {}
        self._saved_state: Mapping[str, Any] | None = None
        self._recorded: StepGraphs | None = None
        self.add_event_handler(Events.STARTED, self._start)
        self.add_event_handler(Events.GET_BATCH_STARTED, self._start_clock)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._stop_if_spent)

    def step(self, batch: Any) -> dict[str, torch.Tensor]:
        """Compute losses on `batch`, which is on the device; call `update` with them; return those to log.

        Torch's generator and `self.rng` are seeded from the step's number. Reading a tensor's value here
        (`item`, `if tensor`) makes a GPU wait.
        """
        raise NotImplementedError

    def prepare(self) -> None:
        """Called when the networks hold their starting weights, before a checkpoint's `extras` are restored."""

    @property
    def new_samples(self) -> int:
        """How many of the stream's samples a step takes."""
        return self.batch_size

    def assemble(self, samples: Any) -> Any:
        """The step's batch, from its new samples on the device."""
        return samples

    def step_kind(self) -> Hashable | None:
        """None, unless all steps with the same answer do the same work on the device and change nothing off it."""
        return None

    def sample_picture(self, batch: Any) -> torch.Tensor | None:
        """A picture of the stage's work: (rows, columns) or (rows, columns, 3), from 0 to 1.

        The networks are in evaluation mode, without gradients.
        """
        return None

    @property
    def progress(self) -> float:
        """The part of the budget that is spent, from 0 to 1."""
        return self.budget.progress(self.steps_taken, self.seconds_taken)

    @property
    def modules(self) -> list[nn.Module]:
        return [part for part in (*self.networks.values(), *self.extras.values()) if isinstance(part, nn.Module)]

    def update(self, optimizer: str, loss: torch.Tensor, max_norm: float | None = None) -> None:
        """Take one step of the named optimiser down `loss`. No other optimiser's parameters receive gradients."""
        parameters = self._parameters[optimizer]
        with torch.autocast(self.device.type, enabled=False):
            self._averagers[optimizer](loss).backward(inputs=parameters)
            if max_norm is not None:
                nn.utils.clip_grad_norm_(parameters, max_norm)
            self.optimizers[optimizer].step()
        self.optimizers[optimizer].zero_grad()

    def run(self) -> None:  # type: ignore[override]
        for module in self.modules:
            place(module, self.device)
            self.ranks.copy_from_first(module.state_dict().values())
        self._seed(step=0)
        self.prepare()
        if self._saved_state is not None:
            self._restore(self._saved_state)
        if self.progress < 1:
            self.data_loader = DataLoader(
                self.dataset,
                batch_sampler=self._batches(self.steps_taken),
                num_workers=self.num_workers,
                multiprocessing_context=WORKER_START if self.num_workers else None,
                pin_memory=self.device.type == "cuda",
            )
            # The budget ends the run; the engine's own limit only has to be out of reach.
            self.state.max_epochs = 2**31
            threads = cv2.getNumThreads()
            # The workers inherit this, and would otherwise each start a thread for every core.
            cv2.setNumThreads(1 if self.num_workers else threads)
            try:
                super().run()
            finally:
                cv2.setNumThreads(threads)
            self.state.dataloader = self._dataloader_iter = None  # Ends the workers.
            self._recorded = None
        for module in self.modules:
            self.ranks.copy_from_first(module.buffers())

    def samples_of(self, step: int) -> dict[str, Any]:
        """The new samples of any step, on the device."""
        indices = next(iter(self._batches(step)))
        return _to_device(default_collate([self.dataset[index] for index in indices]), self.device)

    def take_mean_losses(self) -> dict[str, float]:
        """The mean of each loss since the last call. This waits for the device, so call it rarely.

        Raises:
            TrainingDiverged: on every rank, if a loss or a weight has run away on any.
        """
        own = {name: float(total) / count for name, (total, count) in self._loss_sums.items()}
        self._loss_sums.clear()
        everyones = self.ranks.gather(own)
        names = dict.fromkeys(name for losses in everyones for name in losses)
        means = {name: float(np.mean([losses[name] for losses in everyones if name in losses])) for name in names}
        for name, value in means.items():
            first = self._first_losses.setdefault(name, value)
            if not math.isfinite(value) or abs(value) > BLOW_UP_FACTOR * max(1.0, abs(first)):
                raise TrainingDiverged(f"the loss {name!r} reached {value:.3g} by step {self.steps_taken}")
        return means

    def check_weights(self) -> None:
        tensors = [tensor for module in self.modules for tensor in module.state_dict().values()]
        if self.ranks.largest(not all(bool(tensor.isfinite().all()) for tensor in tensors)):
            raise TrainingDiverged(f"some weights were no longer finite at step {self.steps_taken}")

    def stage_state(self) -> dict[str, Any]:
        """All but the networks that this stage needs to go on. Its random state follows from the step's number."""
        return {
            "steps": self.steps_taken,
            "seconds": self.seconds_taken,
            "seconds_waiting": self.seconds_waiting,
            "first_losses": self._first_losses,
            "optimizers": {name: optimizer.state_dict() for name, optimizer in self.optimizers.items()},
            "extras": {name: extra.state_dict() for name, extra in self.extras.items()},
        }

    def resume_from(self, stage_state: Mapping[str, Any]) -> None:
        """Have the next `run` go on from `stage_state`."""
        self.steps_taken, self.seconds_taken = stage_state["steps"], stage_state["seconds"]
        self.seconds_waiting = stage_state["seconds_waiting"]
        self._saved_state = stage_state

    def _restore(self, saved: Mapping[str, Any]) -> None:
        self._first_losses = dict(saved["first_losses"])
        for name, optimizer in self.optimizers.items():
            optimizer.load_state_dict(saved["optimizers"][name])
        for name, extra in self.extras.items():
            extra.load_state_dict(saved["extras"][name])
        self._saved_state = None

    def _batches(self, first_step: int) -> StepBatches:
        return StepBatches(self.new_samples, first_step, self.ranks.rank, self.ranks.count)

    def _start(self) -> None:
        records = self.graphs and self.device.type == "cuda" and self.ranks.count == 1 and self.step_kind() is not None
        self._recorded = StepGraphs(self._compute, self.device) if records else None
        for optimizer in self.optimizers.values():
            keep_settings_on(optimizer, self.device if records else None)
        self._parameters = {
            name: [tensor for group in optimizer.param_groups for tensor in group["params"] if tensor.requires_grad]
            for name, optimizer in self.optimizers.items()
        }
        self._averagers = {name: self.ranks.gradient_averager(owned) for name, owned in self._parameters.items()}

    def _start_clock(self) -> None:
        self._step_started = perf_counter()

    def _seed(self, step: int) -> None:
        # The trailing 1 keeps these numbers apart from a stream's, which are seeded with (seed, index).
        self.rng = np.random.default_rng([self.seed, step, self.ranks.rank, 1])
        torch_seed = int(self.rng.integers(2**63))
        torch.default_generator.manual_seed(torch_seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed_all(torch_seed)

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, torch.Tensor]:
        self.seconds_waiting += perf_counter() - self._step_started
        self._seed(self.steps_taken + 1)
        factor = self.schedule(self.progress)
        for name, optimizer in self.optimizers.items():
            for group, peak in zip(optimizer.param_groups, self._peak_rates[name], strict=True):
                set_learning_rate(group, peak * factor)
        batch = self.state.batch = self.assemble(_to_device(batchdata, self.device))
        losses = dict(self._recorded(self.step_kind(), batch)) if self._recorded else self._compute(batch)
        for name, loss in losses.items():
            total, count = self._loss_sums.get(name, (0, 0))
            self._loss_sums[name] = (loss + total, count + 1)
        self.steps_taken += 1
        # Every decision that depends on time uses this shared figure, so all ranks take it at the same step.
        self.seconds_taken += self.ranks.largest(perf_counter() - self._step_started)
        return losses

    def _compute(self, batch: Any) -> dict[str, torch.Tensor]:
        # Autocast's cache would go on serving the weights from before an `update`.
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False):
            return {name: loss.detach().float() for name, loss in self.step(batch).items()}

    def _stop_if_spent(self) -> None:
        if self.progress >= 1:
            self.terminate()


def place(network: nn.Module, device: torch.device) -> None:
    """Move `network` to `device`, with its 2D convolutions in channels-last order where that is faster."""
    network.to(device)
    # On a CPU, it doubles the time of these norms' backward pass.
    if device.type == "cpu" and any(isinstance(part, nn.GroupNorm | nn.InstanceNorm2d) for part in network.modules()):
        return
    for parameter in network.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)


def _to_device(batch: Mapping[str, Any], device: torch.device) -> dict[str, Any]:
    return {name: part.to(device, non_blocking=True) if torch.is_tensor(part) else part for name, part in batch.items()}


def _spare_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(MOST_WORKERS, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1))

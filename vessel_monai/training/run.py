"""One training run of a bundle: starting weights, stages, checkpoints and publishing."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from ignite.engine import Events

from vessel_monai.errors import InputError, UsageError
from vessel_monai.settings import switch
from vessel_monai.training.budget import Budget
from vessel_monai.training.journal import Journal
from vessel_monai.training.locking import sole_run
from vessel_monai.training.publishing import (
    MODEL,
    check_format,
    new_dated_folder,
    publish,
    read_history,
    weights_file,
)
from vessel_monai.training.trainer import BudgetedTrainer, TrainingDiverged, place
from vessel_monai.weights import assign_weights, load_weights, read_tensors, write_tensors

logger = logging.getLogger(__name__)

CHECKPOINT = "checkpoint.pt"
CHECKPOINT_FORMAT = 1
LOG_SECONDS = 2.0
CHECKPOINT_SECONDS = 5.0
CHECKPOINT_COST = 0.01
"""The most that writing checkpoints may add to the time of a run."""


class TrainingRun:
    """Trains `stages` in order within one budget, then writes their networks into the bundle.

    The weights that a run replaces are first copied to previous/<time>/.

    Args:
        bundle_root: the bundle to start from and to write to.
        stages: trainers by name. Stages that share a network give it the same name.
        minutes: time spent taking steps, divided among the stages by their `share`.
        steps: a fixed number of steps instead, divided likewise.
        seed: of the random numbers within steps.
        from_scratch: keep the networks' random initial weights, and do not load the bundle's.
        resume: go on with the latest run under runs/, if there is one. What it has spent counts against the budget.
        only: names of the stages to run. The networks of the others are loaded from the bundle and left alone.
        checkpoint_seconds: the most stepping time that a stop can cost. By default 5, or more if the disk is slow.
        start_from: another bundle to take the starting weights from, with the record of the runs that made them.
    """

    def __init__(
        self,
        bundle_root: str | Path,
        stages: Mapping[str, BudgetedTrainer],
        minutes: float = 10,
        steps: int | None = None,
        seed: int = 0,
        from_scratch: bool = False,
        resume: bool = False,
        only: Sequence[str] | str | None = None,
        checkpoint_seconds: float | None = None,
        start_from: str | Path | None = None,
    ) -> None:
        if not (isinstance(seed, int) and seed >= 0):
            raise UsageError(f"seed is {seed!r}; it must be a whole number from 0")
        self.bundle, self.stages, self.resume = Path(str(bundle_root)), dict(stages), switch("resume", resume)
        self.origin = Path(start_from or self.bundle)
        self.checkpoint_seconds, self._saving_seconds = checkpoint_seconds, 0.0
        self.networks = {name: network for stage in stages.values() for name, network in stage.networks.items()}
        self.ranks = next(iter(stages.values())).ranks
        self.budgets = _divide_budget(self.stages, minutes, steps, [only] if isinstance(only, str) else only)
        self.plan: dict[str, Any] = {
            "stages": list(self.budgets),
            "seed": seed,
            "from_scratch": switch("from_scratch", from_scratch),
            "data": self._count_data(),
        }
        self.history: list[dict[str, Any]] = []
        self.finished_stages: dict[str, dict[str, float]] = {}

    def run(self) -> None:
        """Train and publish.

        Raises:
            TrainingDiverged: and the bundle's weights are as they were.
        """
        if not (self.bundle / "configs").is_dir():
            raise UsageError(f"bundle_root is {self.bundle}, which is not a bundle: it has no configs folder")
        with sole_run(self.bundle, self.ranks):
            self._train_and_publish()

    def _train_and_publish(self) -> None:
        checkpoints = sorted(self.bundle.glob(f"runs/*/{CHECKPOINT}")) if self.resume else []
        # Every rank looks before the first one writes.
        latest = self.ranks.gather(checkpoints[-1] if checkpoints else None)[0]
        if latest is None:
            self._begin()
        elif not self._resume(latest):
            logger.warning("The latest run has finished, so there is nothing to resume.")
            return
        for stage in self.stages.values():
            for network in stage.networks.values():
                place(network, stage.device)
        for name in self.budgets:
            if name not in self.finished_stages:
                self._train_stage(name)
        if self.ranks.writes:
            in_place = self.origin == self.bundle
            networks = self._networks_of(selected=True) if in_place else self.networks
            was_usable = (self.bundle / weights_file(MODEL)).exists()
            publish(self.bundle, networks, [*self.history, self._record()], keep_former=in_place or was_usable)
            write_tensors({"format_version": CHECKPOINT_FORMAT, "published": True}, self.folder / CHECKPOINT)
        self.ranks.gather(None)

    def _networks_of(self, selected: bool) -> dict[str, Any]:
        stages = [stage for name, stage in self.stages.items() if (name in self.budgets) == selected]
        return {name: network for stage in stages for name, network in stage.networks.items()}

    def _begin(self) -> None:
        loaded = self._networks_of(selected=False) if self.plan["from_scratch"] else self.networks
        for name, network in loaded.items():
            load_weights(network, self.origin / weights_file(name))
        self.history = read_history(self.origin) if loaded else []
        self.folder = self.ranks.gather(new_dated_folder(self.bundle / "runs") if self.ranks.writes else Path())[0]
        self._save_checkpoint({})

    def _resume(self, path: Path) -> bool:
        """Take over the checkpoint at `path`, and tell whether any work is left."""
        saved = read_tensors(path)
        check_format(saved, CHECKPOINT_FORMAT, path)
        if saved["published"]:
            return False
        for key in ("stages", "seed", "data"):
            if saved["plan"][key] != self.plan[key]:
                raise InputError(f"cannot resume: the run began with {key} {saved['plan'][key]}, not {self.plan[key]}")
        if saved["networks"].keys() != self.networks.keys():
            raise InputError(f"cannot resume: {path} was made with other networks than the config has")
        self.folder, self.plan = path.parent, saved["plan"]
        self.history, self.finished_stages = saved["history"], saved["finished_stages"]
        for name, network in self.networks.items():
            assign_weights(network, saved["networks"][name], path)
        for name, state in saved["current_stage"].items():
            self.stages[name].resume_from(state)
            if self.ranks.writes:
                logger.warning("Resuming stage %r after step %d.", name, state["steps"])
        return True

    def _train_stage(self, name: str) -> None:
        stage = self.stages[name]
        stage.budget, stage.seed = self.budgets[name], self.plan["seed"]
        journal = Journal(self.folder, name, stage) if self.ranks.writes else None
        logged_at, saved_at = -math.inf, stage.seconds_taken

        def after_step() -> None:
            nonlocal logged_at, saved_at
            save = stage.seconds_taken - saved_at >= self._checkpoint_interval()
            if not (save or stage.progress >= 1 or stage.seconds_taken - logged_at >= LOG_SECONDS):
                return
            logged_at = stage.seconds_taken
            losses = stage.take_mean_losses()
            if journal:
                journal.record(losses)
                journal.draw_if_due()
            if save:
                saved_at = stage.seconds_taken
                stage.check_weights()
                self._save_checkpoint({name: stage.stage_state()})

        try:
            with stage.add_event_handler(Events.ITERATION_COMPLETED, after_step):
                stage.run()
            stage.check_weights()
        except TrainingDiverged as error:
            raise TrainingDiverged(
                f"training diverged in stage {name!r}: {error}. The bundle's weights are unchanged, and the last "
                f"good checkpoint is in {self.folder}. Try a lower learning rate."
            ) from None
        finally:
            if journal:
                journal.close()
        self.finished_stages[name] = {
            "steps": stage.steps_taken,
            "minutes": round(stage.seconds_taken / 60, 4),
            "minutes_waiting_for_samples": round(stage.seconds_waiting / 60, 4),
        }
        self._save_checkpoint({})

    def _checkpoint_interval(self) -> float:
        if self.checkpoint_seconds is not None:
            return self.checkpoint_seconds
        return max(CHECKPOINT_SECONDS, self._saving_seconds / CHECKPOINT_COST)

    def _save_checkpoint(self, current_stage: dict[str, Any]) -> None:
        started = perf_counter()
        if self.ranks.writes:
            checkpoint = {
                "format_version": CHECKPOINT_FORMAT,
                "published": False,
                "plan": self.plan,
                "history": self.history,
                "finished_stages": self.finished_stages,
                "current_stage": current_stage,
                "networks": {name: network.state_dict() for name, network in self.networks.items()},
            }
            write_tensors(checkpoint, self.folder / CHECKPOINT)
        self._saving_seconds = self.ranks.largest(perf_counter() - started)

    def _count_data(self) -> dict[str, int]:
        streams = [getattr(stage.dataset, "data", ()) for stage in self.stages.values()]
        items = {str(item["image"]): item for stream in streams for item in stream}.values()
        return {
            "images": len(items),
            "frames": sum(math.prod(item["shape"][2:]) for item in items),
            "labelled_images": sum("label" in item for item in items),
            "unreadable_images": max(getattr(stream, "unreadable", 0) for stream in streams),
        }

    def _record(self) -> dict[str, Any]:
        return {
            "from_scratch": self.plan["from_scratch"],
            "seed": self.plan["seed"],
            "processes": self.ranks.count,
            **self.plan["data"],
            "labels_used": self.plan["data"]["labelled_images"] > 0,
            "stages": self.finished_stages,
        }


def _divide_budget(
    stages: Mapping[str, BudgetedTrainer], minutes: float, steps: int | None, only: Sequence[str] | None
) -> dict[str, Budget]:
    if by_epochs := {name: stage.epoch_budget for name, stage in stages.items() if stage.epoch_budget}:
        return by_epochs
    if unknown := [name for name in only or () if name not in stages]:
        raise UsageError(f"there is no stage {unknown[0]!r}; the stages are {', '.join(stages)}")
    if steps is not None and not (type(steps) is int and steps > 0):
        raise UsageError(f"steps is {steps!r}; it must be a whole number above 0")
    if steps is None and not (isinstance(minutes, int | float) and minutes is not True and 0 < minutes < math.inf):
        raise UsageError(f"minutes is {minutes!r}; it must be a number above 0")
    shares = {name: stage.share for name, stage in stages.items() if stage.share > 0 and (not only or name in only)}
    if not shares:
        raise UsageError("no stage is left to train: each has a share of 0, or is not named in `only`")
    parts = {name: share / sum(shares.values()) for name, share in shares.items()}
    if steps is None:
        return {name: Budget(seconds=60 * minutes * part) for name, part in parts.items()}
    return {name: Budget(steps=max(1, round(steps * part))) for name, part in parts.items()}

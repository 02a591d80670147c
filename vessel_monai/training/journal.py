"""What a person watches during a stage: a progress bar, a loss log, loss curves and sample pictures."""

import json
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from monai.networks.utils import eval_mode
from PIL import Image
from tqdm import tqdm

from vessel_monai.io.atomic import atomic_path
from vessel_monai.training.trainer import BudgetedTrainer

PICTURES_PER_STAGE = 10


class Journal:
    """Writes `<stage>_losses.jsonl`, `<stage>_losses.png` and `<stage>_sample_<step>.png` in `folder`."""

    def __init__(self, folder: Path, stage: str, trainer: BudgetedTrainer) -> None:
        self.folder, self.stage, self.trainer = folder, stage, trainer
        self.log = folder / f"{stage}_losses.jsonl"
        # A stopped run may have logged steps after its last checkpoint, the final line only in part.
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        self.rows = [row for row in map(json.loads, lines) if row["step"] <= trainer.steps_taken]
        with atomic_path(self.log) as temporary:
            temporary.write_text("".join(json.dumps(row) + "\n" for row in self.rows))
        layout = "{l_bar}{bar:20}| {elapsed}<{remaining}{postfix}"
        self.bar = tqdm(total=100, initial=int(100 * trainer.progress), desc=stage, bar_format=layout)
        self.pictures_due = 0

    def record(self, losses: dict[str, float]) -> None:
        trainer = self.trainer
        row = {"step": trainer.steps_taken, "seconds": round(trainer.seconds_taken, 2), "losses": losses}
        self.rows.append(row)
        with self.log.open("a") as file:
            file.write(json.dumps(row) + "\n")
        self.bar.set_postfix({"step": str(trainer.steps_taken), **losses}, refresh=False)
        self.bar.update(int(100 * trainer.progress) - self.bar.n)

    def draw_if_due(self) -> None:
        due = int(self.trainer.progress * PICTURES_PER_STAGE)
        # A run of a few seconds is drawn once, at its end, so that drawing does not outlast it.
        if due > self.pictures_due and (self.trainer.seconds_taken > 3 * due or self.trainer.progress >= 1):
            self.pictures_due = due
            self._draw_sample()
            self._draw_curves()

    def close(self) -> None:
        self.bar.close()

    def _draw_sample(self) -> None:
        with ExitStack() as stack:
            # One by one, so that each part gets its own mode back: a frozen part of a network stays frozen.
            for part in (part for module in self.trainer.modules for part in module.modules()):
                stack.callback(setattr, part, "training", part.training)
            stack.enter_context(eval_mode(*self.trainer.modules))
            picture = self.trainer.sample_picture(self.trainer.state.batch)
        if picture is not None:
            levels = (torch.as_tensor(picture).float().clamp(0, 1) * 255).round().byte().cpu().numpy()
            with atomic_path(self.folder / f"{self.stage}_sample_{self.trainer.steps_taken:07d}.png") as temporary:
                Image.fromarray(np.ascontiguousarray(levels)).save(temporary, format="png")

    def _draw_curves(self) -> None:
        from matplotlib.figure import Figure  # Slow to import, and not needed until now.

        figure = Figure(figsize=(8, 4.5))
        axes = figure.subplots()
        for name in dict.fromkeys(name for row in self.rows for name in row["losses"]):
            points = [(row["step"], row["losses"][name]) for row in self.rows if name in row["losses"]]
            axes.plot(*zip(*points, strict=True), label=name)
        axes.set(title=self.stage, xlabel="step", ylabel="loss")
        axes.legend()
        with atomic_path(self.folder / f"{self.stage}_losses.png") as temporary:
            figure.savefig(temporary, format="png")

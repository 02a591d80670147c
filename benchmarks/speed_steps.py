"""The time of one of DARL's training steps, once it runs steadily."""

from time import perf_counter

import torch
from ignite.engine import Events
from monai.bundle import ConfigParser

from vessel_monai.bundles import bundle_path
from vessel_monai.inference.config import build
from vessel_monai.training.budget import Budget
from vessel_monai.training.graphs import EAGER_STEPS


def step_seconds(data, overlays, count, **options):
    """The mean of `count` steps from random weights, with `options` for the trainer, on one ready-made batch."""
    parser = ConfigParser()
    parser.read_config([bundle_path("angio") / "configs" / name for name in ("train.json", *overlays)])
    options = parser["train#trainer"] | options | {"num_workers": 0}
    parser.update({"dataset_dir": str(data), "apprenticeship": 0, "train#trainer": options})
    trainer = build(parser, "train#trainer")
    first, times = (EAGER_STEPS + 2) * trainer.adversarial_every, []
    trainer.dataset = [trainer.dataset[0]] * (first + count + 1) * trainer.new_samples

    @trainer.on(Events.ITERATION_COMPLETED(once=[first, first + count]))
    def read_clock():
        if trainer.device.type == "cuda":
            torch.cuda.synchronize()
        times.append(perf_counter())

    trainer.budget = Budget(steps=first + count)
    trainer.run()
    return (times[1] - times[0]) / count

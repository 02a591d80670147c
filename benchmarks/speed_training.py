"""What a training step costs: the share of data and synthesis, and the paper-size step against eager float32."""

import tempfile
from time import perf_counter

import torch
from ignite.engine import Events
from monai.bundle import ConfigParser

from vessel_monai.bundles import bundle_path
from vessel_monai.inference.config import build
from vessel_monai.training.budget import Budget


def paper_step_seconds(data, steps, **options):
    """The mean of `steps` steps of the paper's recipe, after five that do not count."""
    configs = bundle_path("angio") / "configs"
    parser = ConfigParser()
    parser.read_config([configs / "train.json", configs / "paper.json"])
    with tempfile.TemporaryDirectory() as root:
        parser.update(
            {"bundle_root": root, "dataset_dir": str(data), "train#trainer": parser["train#trainer"] | options}
        )
        trainer = build(parser, "train#trainer")
    times = []

    @trainer.on(Events.ITERATION_COMPLETED(once=[5, 5 + steps]))
    def read_clock():
        if trainer.device.type == "cuda":
            torch.cuda.synchronize()
        times.append(perf_counter())

    trainer.budget = Budget(steps=5 + steps)
    trainer.run()
    return (times[1] - times[0]) / steps

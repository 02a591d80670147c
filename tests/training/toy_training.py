"""The smallest bundle that uses every part of run control: two stages, two optimisers, a student and noise."""

import copy
import json
import os
import signal

import numpy as np
import torch
from PIL import Image
from torch import nn

from vessel_monai.io import read_scan
from vessel_monai.training import BudgetedTrainer, SampleStream, ScanCache

WEIGHTS = ("models/model.pt", "training_state/critic.pt", "training_state/denoiser.pt")


def network(width=4):
    return nn.Sequential(
        nn.Conv2d(1, width, 3, padding=1), nn.BatchNorm2d(width), nn.Dropout(0.2), nn.Conv2d(width, 1, 1)
    )


class Crops(SampleStream):
    def __init__(self, data, seed):
        super().__init__(data, seed)
        self.scans = ScanCache(self.data, lambda item: read_scan(item["image"]).as_tensor())

    def sample(self, index, rng):
        x, y = rng.integers(8, size=2)
        return {"image": self.scans.draw(index, rng)[:, x : x + 8, y : y + 6] / 255, "index": index}


class Adversarial(BudgetedTrainer):
    def __init__(self, network, critic, learning_rate, fault=None, fault_step=None, **options):
        self.model, self.student, self.critic = network, copy.deepcopy(network), critic
        self.fault, self.fault_step = fault, fault_step
        self.seen = []
        super().__init__(
            networks={"model": network, "critic": critic},
            extras={"student": self.student},
            optimizers={
                "student": torch.optim.Adam(self.student.parameters(), learning_rate),
                "critic": torch.optim.Adam(critic.parameters(), learning_rate / 2),
            },
            **options,
        )

    def prepare(self):
        self.student.load_state_dict(self.model.state_dict())

    def step(self, batch):
        self.seen.append(batch["index"].tolist())
        image = batch["image"]
        fake = self.student(image + 0.1 * torch.randn_like(image) * self.rng.random())
        fit = (fake - image).square().mean() + 0.1 * (self.critic(self.student(fake)) - 1).square().mean()
        if self.steps_taken == self.fault_step:
            fit = self._fail(fit)
        self.update("student", fit, max_norm=10)
        critic = (self.critic(image) - 1).square().mean() + self.critic(fake.detach()).square().mean()
        self.update("critic", critic)
        for average, now in zip(self.model.parameters(), self.student.parameters(), strict=True):
            average.data.lerp_(now.data, 0.5)
        return {"fit": fit, "critic": critic}

    def sample_picture(self, batch):
        return self.model(batch["image"])[0, 0].T

    def _fail(self, loss):
        if self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "interrupt":
            raise KeyboardInterrupt
        return loss * {"nan": float("nan"), "huge": 1e12}[self.fault]


class Denoising(BudgetedTrainer):
    def __init__(self, network, **options):
        self.network = network
        optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9)
        super().__init__(networks={"denoiser": network}, optimizers={"denoiser": optimizer}, **options)

    def step(self, batch):
        loss = (self.network(batch["image"] + torch.randn_like(batch["image"])) - batch["image"]).square().mean()
        self.update("denoiser", loss)
        return {"noise": loss}


SHARED = {"dataset": "@train#dataset", "batch_size": "@batch_size", "device": "@device"}
CONFIG = {
    "bundle_root": ".",
    "dataset_dir": "data",
    "device": "cpu",
    "minutes": 10,
    "steps": None,
    "seed": 0,
    "from_scratch": False,
    "resume": False,
    "stages": None,
    "batch_size": 2,
    "learning_rate": 0.01,
    "network_def": {"_target_": "toy_training.network"},
    "network": "@network_def",
    "denoising": {"_target_": "toy_training.Denoising", "network": {"_target_": "toy_training.network"}, **SHARED},
    "train": {
        "dataset": {
            "_target_": "toy_training.Crops",
            "data": {"_target_": "vessel_monai.training.find_training_data", "source": "@dataset_dir"},
            "seed": "@seed",
        },
        "inferer": {"_target_": "SimpleInferer"},
        "handlers": [],
        "trainer": {
            "_target_": "toy_training.Adversarial",
            "network": "@network",
            "critic": {"_target_": "toy_training.network"},
            "learning_rate": "@learning_rate",
            "share": 3,
            "max_epochs": None,
            "handlers": "@train#handlers",
            **SHARED,
        },
    },
    "validate": {"dataset": {"data": []}},
    "training_run": {
        "_target_": "vessel_monai.training.TrainingRun",
        "stages": {"denoising": "@denoising", "adversarial": "@train#trainer"},
        "only": "@stages",
        **{name: f"@{name}" for name in ("bundle_root", "minutes", "steps", "seed", "from_scratch", "resume")},
    },
    "training": ["$torch.manual_seed(@seed)", "$@training_run.run()"],
    "run": "@training",
}


def weights(bundle):
    return [(bundle / file).read_bytes() for file in WEIGHTS]


def history(bundle):
    return json.loads((bundle / "models/training.json").read_text())["runs"]


def write_bundle(root):
    for folder in ("configs", "models", "training_state", "docs"):
        (root / folder).mkdir(parents=True)
    (root / "configs/train.json").write_text(json.dumps(CONFIG))
    (root / "configs/inference.json").write_text(json.dumps({"kind": "angio", "network_def": CONFIG["network_def"]}))
    (root / "configs/metadata.json").write_text("{}")
    (root / "docs/README.md").write_text("# Toy\n\nDice 0.9\n")
    torch.manual_seed(1234)
    for file in WEIGHTS:
        torch.save(network().state_dict(), root / file)
    return root


def write_picture(path, seed=0, rows=16, columns=20):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(rows, columns), dtype=np.uint8)).save(path)
    return path

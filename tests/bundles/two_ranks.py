"""Run by torchrun: trains each bundle named, and saves what this rank ended with."""

import os
import sys
from pathlib import Path

import torch
from ignite.engine import Events
from monai.bundle import ConfigWorkflow

for root, data in zip(map(Path, sys.argv[1::2]), sys.argv[2::2], strict=True):
    configs = [str(root / "configs" / name) for name in ("train.json", "multi_gpu_train.json")]
    workflow = ConfigWorkflow(configs, bundle_root=str(root), dataset_dir=data, steps=3)
    workflow.initialize()
    run, losses = workflow.parser.get_parsed_content("training_run"), []
    for stage in run.stages.values():
        stage.add_event_handler(
            Events.ITERATION_COMPLETED, lambda engine, seen: seen.append(engine.state.output), losses
        )
    workflow.run()
    networks = {name: network.state_dict() for name, network in run.networks.items()}
    torch.save({"networks": networks, "losses": losses}, root / f"rank{os.environ['RANK']}.pt")
workflow.finalize()

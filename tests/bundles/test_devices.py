"""Training and inference on CUDA, and as much of that as a CPU can show."""

import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from ignite.engine import Events

import vessel_monai
from vessel_monai.bundles import copy_bundle, read_config
from vessel_monai.inference.config import build, load_config
from vessel_monai.precision import has_bfloat16
from vessel_monai.training.graphs import EAGER_STEPS
from vessel_monai.training.publishing import weights_file
from vessel_monai.training.trainer import place

STEPS = 9
"""Enough to reach the parts of a stage that run only every few steps."""


def training_run(root, samples, **settings):
    return build(load_config(root, "train.json", {"dataset_dir": samples, **settings}), "training_run")


def ready_stages(run, device):
    """Each stage with the shipped weights, set up as for its first step on `device`, and a batch."""
    run._begin()
    for stage in run.stages.values():
        stage.prepare()
    torch.__future__.set_swap_module_params_on_conversion(True)  # The optimisers keep hold of their parameters.
    try:
        for stage in run.stages.values():
            stage.device = torch.device(device)
            for module in stage.modules:
                place(module, stage.device)
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)
    for stage in run.stages.values():
        stage._start()
        stage._start_clock()
        yield stage, stage.samples_of(0)


def test_a_step_stays_on_its_device_and_reads_no_value(root, samples, monkeypatch):
    # Tensors on the meta device have no values, and refuse to be mixed with the CPU's.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    for stage, batch in ready_stages(training_run(root, samples, device="cpu"), "meta"):
        for optimizer in stage.optimizers.values():
            monkeypatch.setattr(optimizer, "step", lambda: None)
        losses = stage._iteration(stage, batch)
        assert {loss.device.type for loss in losses.values()} == {"meta"}


@pytest.mark.parametrize("kind", ["angio", "choroid"])
def test_a_step_works_in_the_precision_that_the_other_tests_miss_on_this_cpu(root, samples):
    bfloat16, types = not has_bfloat16(torch.device("cpu")), set()
    for stage, batch in ready_stages(training_run(root, samples, device="cpu"), "cpu"):
        stage.bfloat16 = bfloat16
        for layer in (layer for module in stage.modules for layer in module.modules()):
            if isinstance(layer, torch.nn.Conv2d):
                layer.register_forward_hook(lambda _, __, output: types.add(output.dtype))
        assert all(loss.isfinite() for loss in stage._iteration(stage, batch).values())
    assert types and (torch.bfloat16 in types) == bfloat16


@pytest.mark.cuda
@pytest.mark.parametrize("graphs", [False, True])
def test_no_step_waits_for_the_gpu(root, samples, graphs):
    run = training_run(root, samples)
    for stage in run.stages.values():
        stage.graphs = graphs
    for stage, batch in ready_stages(run, "cuda"):
        for _ in range((EAGER_STEPS + 1) * STEPS):
            stage._iteration(stage, batch)
        torch.cuda.set_sync_debug_mode("error")
        try:
            losses = [stage._iteration(stage, batch) for _ in range(STEPS)]
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert all(loss.is_cuda and loss.isfinite() for step in losses for loss in step.values())


@pytest.mark.cuda
def test_training_takes_the_gpu_and_publishes_for_a_cpu(root, samples):
    run = training_run(root, samples, steps=4 * STEPS)
    run.run()
    kernels = [tensor for tensor in run.networks["model"].parameters() if tensor.ndim == 4]
    assert all(kernel.is_cuda and kernel.is_contiguous(memory_format=torch.channels_last) for kernel in kernels)
    published = torch.load(root / "models/model.pt", weights_only=True).values()
    assert {(tensor.device.type, tensor.dtype) for tensor in published if tensor.ndim} == {("cpu", torch.float32)}


@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["angio"])
def test_recorded_steps_learn_what_eager_ones_do(root, samples):
    def changes(graphs):
        settings = {"steps": 2 * STEPS, "adversarial_every": 2, "train#trainer": trainer | {"graphs": graphs}}
        run = training_run(copy_bundle("angio", root.parent / str(graphs)), samples, **settings)
        run.run()
        for name in ("model", "darl"):
            before, after = (torch.load(bundle / weights_file(name)) for bundle in (root, run.bundle))
            yield torch.cat([(after[key] - before[key]).flatten() for key in before if before[key].ndim == 4])

    trainer = read_config(root, "train.json")["train"]["trainer"] | {"amp": False, "num_workers": 2}
    for recorded, eager in zip(changes(True), changes(False), strict=True):
        assert (recorded - eager).norm() < 0.3 * eager.norm()


@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["angio"])
@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_goes_on_on_another_device(root, samples, devices):
    first, second = (training_run(root, samples, steps=STEPS, device=device, resume=True) for device in devices)
    first.checkpoint_seconds = 0
    first.stages["darl"].add_event_handler(Events.ITERATION_STARTED(once=6), lambda: sys.exit())
    with pytest.raises(SystemExit):
        first.run()
    second.run()
    assert second.finished_stages["darl"]["steps"] == STEPS and second.stages["darl"].state.iteration == STEPS - 5


@pytest.mark.cuda
def test_the_gpu_gives_the_cpus_mask(kind, samples):
    scan = min((samples / "images").iterdir())
    on_gpu, on_cpu = (vessel_monai.segment(kind, scan, device=device).mask for device in ("cuda", "cpu"))
    assert 2 * np.sum(on_gpu & on_cpu) / (on_gpu.sum() + on_cpu.sum()) > 0.99

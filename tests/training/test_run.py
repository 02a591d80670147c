import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import toy_training
from ignite.engine import Events
from monai.bundle import ConfigParser
from PIL import Image
from toy_training import WEIGHTS, history, weights

from vessel_monai.errors import InputError, root_cause
from vessel_monai.training import TrainingDiverged
from vessel_monai.training.journal import Journal

EVERY_STEP = {"training_run#checkpoint_seconds": 0}
draw_curves = Journal._draw_curves


def build(bundle, data, **settings):
    parser = ConfigParser()
    parser.read_config(bundle / "configs/train.json")
    parser.update({"bundle_root": str(bundle), "dataset_dir": str(data), "steps": 12, **settings})
    torch.manual_seed(parser["seed"])
    try:
        return parser.get_parsed_content("training_run")
    except RuntimeError as error:
        raise root_cause(error) from None


def train(bundle, data, **settings):
    run = build(bundle, data, **settings)
    run.run()
    return run


def fault(kind, step):
    return {"train#trainer#fault": kind, "train#trainer#fault_step": step}


@pytest.fixture
def twin(bundle):
    return Path(shutil.copytree(bundle, bundle.with_name("twin")))


@pytest.mark.parametrize("from_scratch", [False, True])
def test_a_seeded_run_repeats_to_the_byte(bundle, twin, data, from_scratch):
    start = weights(bundle)
    train(bundle, data, from_scratch=from_scratch)
    train(twin, data, from_scratch=from_scratch)
    assert weights(bundle) == weights(twin)
    assert all(new != old for new, old in zip(weights(bundle), start, strict=True))


def test_another_seed_gives_other_weights(bundle, twin, data):
    train(bundle, data)
    train(twin, data, seed=1)
    assert weights(bundle)[0] != weights(twin)[0]


def test_workers_do_not_change_the_result(bundle, twin, data):
    train(bundle, data)
    train(twin, data, **{"train#trainer#num_workers": 2})
    assert weights(bundle) == weights(twin)


@pytest.mark.parametrize("step", [0, 5])
def test_an_interrupted_run_resumes_to_the_same_weights(bundle, twin, data, step):
    start = weights(bundle)
    with pytest.raises(KeyboardInterrupt):
        train(bundle, data, **EVERY_STEP, **fault("interrupt", step))
    assert weights(bundle) == start
    resumed = train(bundle, data, resume=True)
    train(twin, data)
    assert len(resumed.stages["adversarial"].seen) == 9 - step
    assert weights(bundle) == weights(twin)


def test_a_resumed_progress_bar_starts_where_the_run_stopped(bundle, data, capsys):
    with pytest.raises(KeyboardInterrupt):
        train(bundle, data, **EVERY_STEP, **fault("interrupt", 5))
    capsys.readouterr()
    train(bundle, data, resume=True)
    assert re.findall(r"adversarial: +(\d+)%", capsys.readouterr().err)[0] == "55"


def test_a_killed_process_resumes_to_the_same_weights(bundle, twin, data):
    settings = {"bundle_root": bundle, "dataset_dir": data, "steps": 12, **EVERY_STEP, **fault("kill", 4)}
    command = [sys.executable, "-m", "monai.bundle", "run", "training", "--config_file", bundle / "configs/train.json"]
    command += [f"--{key}={value}" for key, value in settings.items()]
    environment = {**os.environ, "PYTHONPATH": str(Path(toy_training.__file__).parent)}
    assert subprocess.run(command, env=environment, capture_output=True).returncode == -signal.SIGKILL
    (log,) = bundle.glob("runs/*/adversarial_losses.jsonl")
    log.write_text(log.read_text() + '{"step": 5, "seconds": 0, "losses": {"fit": 1}}\n{"step": 6, "sec')
    resumed = train(bundle, data, resume=True, **EVERY_STEP)
    train(twin, data)
    assert resumed.stages["adversarial"].seen[0] == [8, 9]
    assert weights(bundle) == weights(twin)
    assert [json.loads(line)["step"] for line in log.read_text().splitlines()] == list(range(1, 10))


def test_a_stop_while_publishing_is_made_good_by_resuming(bundle, twin, data, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("vessel_monai.training.publishing._write_history", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            train(bundle, data)
    train(bundle, data, resume=True)
    train(twin, data)
    assert weights(bundle) == weights(twin)
    assert len(history(bundle)) == 1


def test_a_second_run_in_one_bundle_is_refused_and_the_first_goes_on(bundle, data):
    first, second = build(bundle, data), build(bundle, data, resume=True)

    @first.stages["adversarial"].on(Events.ITERATION_COMPLETED(once=2))
    def start_the_second():
        with pytest.raises(InputError, match="another run is training"):
            second.run()

    first.run()
    assert len(history(bundle)) == 1


def test_resuming_a_finished_run_changes_nothing(bundle, data):
    train(bundle, data)
    trained = weights(bundle)
    train(bundle, data, resume=True)
    assert weights(bundle) == trained


def test_resuming_with_other_data_or_seed_is_refused(bundle, data):
    with pytest.raises(KeyboardInterrupt):
        train(bundle, data, **fault("interrupt", 1))
    with pytest.raises(InputError, match="began with seed 0, not 5"):
        train(bundle, data, resume=True, seed=5)
    toy_training.write_picture(data / "new.png")
    with pytest.raises(InputError, match="began with data"):
        train(bundle, data, resume=True)


def test_a_checkpoint_of_a_later_format_is_refused(bundle, data):
    (bundle / "runs/a").mkdir(parents=True)
    torch.save({"format_version": 2}, bundle / "runs/a/checkpoint.pt")
    with pytest.raises(InputError, match="has format 2"):
        train(bundle, data, resume=True)


@pytest.mark.parametrize("kind", ["nan", "huge"])
def test_a_diverged_run_stops_and_keeps_the_last_good_weights(bundle, data, kind):
    start = weights(bundle)
    with pytest.raises(TrainingDiverged, match=r"stage 'adversarial'.*'fit'.*step 4"):
        train(bundle, data, **EVERY_STEP, **fault(kind, 3))
    assert weights(bundle) == start
    checkpoint = torch.load(next(bundle.glob("runs/*/checkpoint.pt")), weights_only=True)
    assert checkpoint["current_stage"]["adversarial"]["steps"] == 3
    assert all(tensor.isfinite().all() for tensor in checkpoint["networks"]["model"].values())


def test_weights_spoilt_by_the_last_step_are_not_published(bundle, data):
    start, run = weights(bundle), build(bundle, data)
    stage = run.stages["adversarial"]
    stage.add_event_handler(Events.ITERATION_COMPLETED(once=9), lambda: stage.model[0].bias.data.fill_(torch.inf))
    with pytest.raises(TrainingDiverged, match="no longer finite"):
        run.run()
    assert weights(bundle) == start


def test_the_former_weights_and_their_exports_move_to_previous(bundle, data):
    start = weights(bundle)
    (bundle / "models/model.ts").write_text("old export")
    train(bundle, data)
    once = weights(bundle)
    train(bundle, data)
    first, second = sorted((bundle / "previous").iterdir())
    assert (weights(first), weights(second)) == (start, once)
    assert (first / "models/model.ts").read_text() == "old export"
    assert sorted(file.name for file in (bundle / "models").iterdir()) == ["model.pt", "training.json"]


def test_starting_from_another_bundle_inherits_its_record_and_keeps_the_replaced_weights(bundle, twin, data):
    train(twin, data, seed=7)
    former = weights(bundle)
    train(bundle, data, **{"training_run#start_from": str(twin)})
    assert [run["seed"] for run in history(bundle)] == [7, 0]
    assert [weights(folder) for folder in bundle.glob("previous/*")] == [former]


def test_training_starts_from_the_bundles_weights_unless_from_scratch(bundle, twin, data):
    start = torch.load(bundle / WEIGHTS[0])["0.weight"]
    train(bundle, data, learning_rate=0.0)
    train(twin, data, learning_rate=0.0, from_scratch=True)
    assert torch.equal(torch.load(bundle / WEIGHTS[0])["0.weight"], start)
    assert not torch.allclose(torch.load(twin / WEIGHTS[0])["0.weight"], start)


def test_false_typed_in_lower_case_is_false(bundle, data):
    train(bundle, data, from_scratch="false")
    assert history(bundle)[0]["from_scratch"] is False


def test_a_full_disk_is_named_and_the_weights_stay(bundle, data, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
            if path.parent.name == "models":
                raise OSError(errno.ENOSPC, "No space left on device")
            file.write(content[len(content) // 2 :])

    start = weights(bundle)
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match=r"No space left.*model\.pt"):
        train(bundle, data)
    assert weights(bundle)[0] == start[0]
    assert weights(next((bundle / "previous").iterdir())) == start
    assert not list(bundle.rglob(".partial*"))


def test_missing_starting_weights_are_an_error(bundle, data):
    (bundle / WEIGHTS[1]).unlink()
    with pytest.raises(InputError, match=r"critic\.pt is missing"):
        train(bundle, data)


def test_a_stage_runs_alone_with_the_whole_budget(bundle, data):
    start = weights(bundle)
    train(bundle, data, stages="denoising", from_scratch=True)
    assert [new != old for new, old in zip(weights(bundle), start, strict=True)] == [False, False, True]
    assert {name: stage["steps"] for name, stage in history(bundle)[0]["stages"].items()} == {"denoising": 12}


def test_max_epochs_runs_that_stage_alone(bundle, data):
    run = train(bundle, data, **{"train#trainer#max_epochs": 2, "train#trainer#epoch_length": 3})
    assert [stage.steps_taken for stage in run.stages.values()] == [0, 6]
    assert run.stages["adversarial"].seen == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9], [10, 11]]


def test_minutes_are_shared_among_stages_and_the_rate_follows_them(bundle, data, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr("vessel_monai.training.trainer.perf_counter", lambda: 0.3 * next(ticks))
    run = build(bundle, data, steps=None, minutes=0.665)
    stage, rates = run.stages["adversarial"], []
    groups = [optimizer.param_groups[0] for optimizer in stage.optimizers.values()]
    stage.add_event_handler(Events.ITERATION_COMPLETED, lambda: rates.append([group["lr"] for group in groups]))
    run.run()
    assert [stage.steps_taken for stage in run.stages.values()] == [17, 50]
    assert history(bundle)[0]["stages"]["adversarial"]["minutes_waiting_for_samples"] == 0.25
    assert rates[0] == pytest.approx([0.0002, 0.0001])
    assert rates[2] == pytest.approx([0.01, 0.005], rel=0.01)
    assert rates[26] == pytest.approx([0.0051, 0.00255], rel=0.01)
    assert rates[-1][0] < 0.00022


def test_the_constant_schedule_keeps_the_peak_rate(bundle, data):
    stage = train(bundle, data, **{"train#trainer#schedule": "constant"}).stages["adversarial"]
    assert stage.optimizers["student"].param_groups[0]["lr"] == 0.01


def test_mixed_precision_computes_in_bfloat16_and_publishes_float32(bundle, data):
    run = build(bundle, data, **{"train#trainer#amp": True})
    types = set()
    run.stages["adversarial"].student[0].register_forward_hook(lambda _, __, output: types.add(output.dtype))
    run.run()
    assert types == {torch.bfloat16}
    assert torch.load(bundle / WEIGHTS[0])["0.weight"].dtype == torch.float32


def test_the_record_and_the_run_folder_tell_what_was_done_and_name_nobody(bundle, data, monkeypatch):
    monkeypatch.setattr(Journal, "_draw_curves", draw_curves)
    train(bundle, data, seed=3)
    (record,) = history(bundle)
    assert {name: stage["steps"] for name, stage in record.pop("stages").items()} == {"denoising": 3, "adversarial": 9}
    counts = {"images": 3, "frames": 3, "labelled_images": 0, "unreadable_images": 0, "labels_used": False}
    assert record == {"from_scratch": False, "seed": 3, "processes": 1, **counts}
    (folder,) = bundle.glob("runs/2*")
    assert Image.open(folder / "adversarial_sample_0000009.png").size == (8, 6)
    assert Image.open(folder / "adversarial_losses.png").size == (800, 450)
    with pytest.raises(KeyboardInterrupt):
        train(bundle, data, **EVERY_STEP, **fault("interrupt", 2))
    assert not any(b"smith" in file.read_bytes() for file in bundle.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seed": -1}, "seed is -1"),
        ({"batch_size": 0}, "batch_size is 0"),
        ({"steps": 0}, "steps is 0"),
        ({"steps": None, "minutes": -1}, "minutes is -1"),
        ({"steps": None, "minutes": float("nan")}, "minutes is nan"),
        ({"stages": ["nope"]}, "the stages are denoising, adversarial"),
        ({"from_scratch": "maybe"}, "must be True or False"),
        ({"train#trainer#schedule": "linear"}, "cosine, constant"),
    ],
)
def test_a_senseless_setting_is_named(bundle, data, settings, message):
    with pytest.raises(InputError, match=message):
        build(bundle, data, **settings)

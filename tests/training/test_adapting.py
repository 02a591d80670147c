import json

import pytest
import torch
from toy_training import history, weights

from vessel_monai.errors import InputError, UsageError
from vessel_monai.training import TrainingDiverged
from vessel_monai.training.adapting import train_bundle
from vessel_monai.training.locking import sole_run
from vessel_monai.training.ranks import Ranks


@pytest.fixture
def train(bundle, data, tmp_path):
    def call(output="new", source=data, **settings):
        return train_bundle("angio", source, tmp_path / output, **{"bundle": bundle, **settings})

    return call


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def stop(train, monkeypatch, error=KeyboardInterrupt, **settings):
    def fail(*_, **__):
        raise error

    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr("toy_training.Adversarial.step", fail)
        train(**settings)


def test_the_new_bundle_is_whole_and_the_old_one_untouched(train, bundle):
    before = contents(bundle)
    new = train(steps=8, from_scratch=True)
    assert contents(bundle) == before
    assert all(mine != theirs for mine, theirs in zip(weights(new), weights(bundle), strict=True))
    assert (new / "configs/train.json").read_bytes() == before[bundle / "configs/train.json"]
    assert not (new / "previous").exists()
    assert not any(b"smith" in content for content in contents(new).values())


def test_training_on_keeps_the_history_and_the_card_disowns_its_figures_once(train):
    second = train("second", bundle=train(steps=4), steps=8)
    assert [run["stages"]["adversarial"]["steps"] for run in history(second)] == [3, 6]
    assert (second / "docs/README.md").read_text().count("not the weights that this card describes") == 1


def test_networks_of_stages_that_did_not_run_come_along(train, bundle):
    new = train(steps=4, stages="denoising")
    torch.testing.assert_close(*(torch.load(root / "models/model.pt") for root in (new, bundle)))


def test_a_stopped_run_has_no_model_and_resumes_with_its_own_settings(train, tmp_path, monkeypatch):
    stop(train, monkeypatch, steps=8, seed=4, from_scratch=True)
    assert not (tmp_path / "new/models/model.pt").exists()
    with pytest.raises(UsageError, match="add --resume"):
        train(steps=8)
    resumed = weights(train(resume=True, from_scratch=False))
    assert resumed == weights(train("whole", steps=8, seed=4, from_scratch=True))
    assert weights(train(resume=True)) == resumed


def test_a_diverged_run_keeps_its_checkpoint(train, tmp_path, monkeypatch):
    stop(train, monkeypatch, TrainingDiverged, steps=8)
    assert history(train(resume=True, learning_rate=0.001))[0]["stages"]["adversarial"]["steps"] == 6
    assert len(list(tmp_path.glob("new/runs/2*"))) == 1


def test_a_call_beside_a_running_one_leaves_its_settings(train, tmp_path, monkeypatch):
    stop(train, monkeypatch, steps=8)
    with sole_run(tmp_path / "new", Ranks()), pytest.raises(UsageError, match="another run is training"):
        train(resume=True, steps=4)
    assert history(train(resume=True))[0]["stages"]["adversarial"]["steps"] == 6


def test_a_folder_in_use_is_refused(train, data):
    before = contents(data)
    for resume in (False, True):
        with pytest.raises(UsageError, match="already exists"):
            train(data, steps=4, resume=resume)
    assert contents(data) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"minuts": 1}, "no setting minuts; did you mean minutes"),
        ({"minutes": 0}, "minutes is 0"),
        ({"source": "$nowhere"}, r"\$nowhere: there is no such folder"),
        ({"overlays": ["pape.json"]}, "pape.json: there is no such config"),
        ({"bundle": "."}, "not a bundle"),
    ],
)
def test_a_refused_call_leaves_nothing_behind(train, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train(**settings)
    assert not (tmp_path / "new").exists()


def test_several_processes_are_sent_to_the_config_that_joins_them(train, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UsageError, match=r"multi_gpu_train\.json"):
        train(steps=4)
    assert not (tmp_path / "new").exists()


def test_an_overlay_that_changes_the_network_reaches_inference(train, bundle):
    (bundle / "configs/wide.json").write_text('{"width": 6, "network_def#width": "@width", "from_scratch": true}')
    new = train(steps=4, overlays=["wide.json"])
    assert json.loads((new / "configs/inference.json").read_text())["network_def"]["width"] == 6
    assert torch.load(new / "models/model.pt")["0.weight"].shape[0] == 6
    assert [run["from_scratch"] for run in history(train("again", bundle=new, steps=4))] == [True, False]


def test_a_bundle_trained_inside_its_data_is_not_taken_for_data(train, data):
    train(data / "first", steps=4)
    assert history(train("second", steps=4))[0]["images"] == 3

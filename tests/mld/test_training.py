import json

import numpy as np
import pytest
import torch

from mld_monai.band import BandGrid
from mld_monai.training import PairStream, SegmenterTrainer, TrainingBands
from mld_monai.writing import write_case
from vessel_monai import segment
from vessel_monai.bundles import bundle_path, copy_bundle
from vessel_monai.errors import InputError, root_cause
from vessel_monai.training import find_training_data

OTHER_NETWORKS = [
    {"_target_": "monai.networks.nets.UNet", "channels": [8, 16, 16], "strides": [2, 2]},
    {"_target_": "monai.networks.nets.SegResNet", "blocks_down": [1, 1], "blocks_up": [1]},
]


@pytest.fixture
def train(choroid_config, eye, tmp_path):
    """Runs a config on one labelled volume in a copy of the bundle, and returns that bundle."""
    write_case(tmp_path / "data", "eye", eye.spacing_mm, images=eye.image, labels=eye.vessels)

    def run(*overlays, name="bundle", **settings):
        bundle = tmp_path / name if (tmp_path / name).exists() else copy_bundle("choroid", tmp_path / name)
        small = {"dataset_dir": tmp_path / "data", "batch_size": 2, "generated": 1, "sampling_steps": 2, "simulated": 0}
        choroid_config("train", *overlays, bundle=bundle, **small | settings).get_parsed_content("training")
        return bundle

    return run


def weights(bundle, file="models/model.pt", part=""):
    state = torch.load(bundle / file, weights_only=True)
    return torch.cat([tensor.flatten().float() for name, tensor in state.items() if name.startswith(part)])


def changed(bundle):
    parts = {name: (f"training_state/{name}.pt",) for name in ("f_u", "f_l")}
    parts |= {name: ("models/model.pt", name) for name in ("region", "segmenter")}
    shipped = bundle_path("choroid")
    return {name for name, part in parts.items() if not weights(bundle, *part).equal(weights(shipped, *part))}


@pytest.mark.parametrize("stage", ["region", "f_u", "f_l", "segmenter"])
def test_a_stage_alone_changes_its_own_network(stage, train):
    assert changed(train(f"train_{stage}", steps=2, **{"region_stage#batch_size": 2})) == {stage}


def test_an_interrupted_run_ends_as_an_unbroken_one(train, monkeypatch):
    settings = {"steps": 10, "simulated": 1, "training_run#checkpoint_seconds": 0}
    whole, step = train(name="whole", **settings), SegmenterTrainer.step

    def stop_midway(trainer, batch):
        if trainer.steps_taken == 3:
            raise KeyboardInterrupt
        return step(trainer, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SegmenterTrainer, "step", stop_midway)
        train(**settings)
    resumed = train(resume=True, **settings)
    assert changed(resumed) == {"f_u", "f_l", "segmenter"}
    assert weights(resumed).equal(weights(whole))


@pytest.mark.parametrize("network", OTHER_NETWORKS)
def test_another_monai_network_learns_in_the_segmenters_place(network, train, eye, dice):
    network = network | {"spatial_dims": 2, "in_channels": 4, "out_channels": 1}
    bundle = train("train_segmenter", steps=40, from_scratch=True, segmenter_def=network, crop=[64, 48])
    result = segment("choroid", eye.image.T, spacing=eye.spacing_mm, bundle=bundle, segmenter_def=network)
    assert dice(result.mask.T > 0, eye.vessels) > dice(eye.region, eye.vessels) + 0.05


def test_a_bundle_without_weights_trains_the_region_first(choroid_config, eye, tmp_path):
    write_case(tmp_path, "eye", eye.spacing_mm, scans=eye.image)
    bundle = copy_bundle("choroid", tmp_path / "bundle")
    (bundle / "training_state/region.pt").unlink()
    config = choroid_config("train", bundle=bundle, dataset_dir=tmp_path / "scans", from_scratch=True)
    assert list(config.get_parsed_content("training_run").budgets) == ["region", "f_u", "f_l", "segmenter"]


def test_the_published_recipe_trains_when_made_narrow(train):
    narrow = {"segmenter_def#filters": [4] * 5, "diffusion#unlabelled#body#channels": [32] * 4}
    narrow |= {"diffusion#labelled#channels": [32] * 4, "crop": [32, 32], "sampling_steps": 1}
    narrow |= {f"diffusion#{part}#num_head_channels": 32 for part in ("labelled", "unlabelled#body")}
    bundle = train("paper", steps=3, from_scratch=True, **narrow)
    run = json.loads((bundle / "models/training.json").read_text())["runs"][-1]
    assert list(run["stages"]) == ["f_u", "f_l", "segmenter"]
    assert weights(bundle, part="region").equal(weights(bundle_path("choroid"), "training_state/region.pt"))


def test_supervised_training_without_labels_says_so(choroid_config, eye, tmp_path):
    write_case(tmp_path, "eye", eye.spacing_mm, scans=eye.image)
    with pytest.raises(RuntimeError) as raised:
        choroid_config("train", dataset_dir=tmp_path, simulated=0).get_parsed_content("train#dataset")
    assert "add images/ and labels/" in str(root_cause(raised.value))


def stream_of(folder, choroid_net):
    bands = TrainingBands(choroid_net.region, BandGrid())
    stream = PairStream(find_training_data(folder, "choroid"), bands, labelled=1)
    stream.prepare()
    return stream


def test_bscans_left_unlabelled_do_not_teach_that_there_are_no_vessels(choroid_net, eye, tmp_path):
    write_case(tmp_path, "eye", eye.spacing_mm, images=eye.image, labels=eye.vessels & (np.arange(8) == 0))
    stream = stream_of(tmp_path, choroid_net)
    for sample in map(stream.__getitem__, range(10)):
        assert sample["label"].sum() > 0.15 * sample["context"][3].sum() > 0


def test_a_scan_without_a_retina_is_named_before_training(choroid_net, eye, tmp_path, caplog):
    noise = np.random.default_rng(0).integers(255, size=eye.image.shape, dtype=np.uint8)
    write_case(tmp_path, "eye", eye.spacing_mm, images=eye.image, labels=eye.vessels)
    write_case(tmp_path, "static", eye.spacing_mm, more=noise)
    assert len(stream_of(tmp_path, choroid_net).bands.entries) == 1
    assert "static.nii.gz: no retina" in caplog.text
    write_case(tmp_path, "snow", eye.spacing_mm, images=noise, labels=eye.vessels)
    with pytest.raises(InputError, match=r"snow\.nii\.gz: no retina"):
        stream_of(tmp_path, choroid_net)

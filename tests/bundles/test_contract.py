"""What MONAI, MONAI Label and MONAI Deploy ask of every bundle."""

import json
import pickle
from pathlib import Path

import monai.bundle
import pytest
import torch
from monai.bundle import ConfigParser, ConfigWorkflow
from monai.transforms import Compose, SaveImaged

from vessel_monai.bundles import BUNDLE_NAMES, bundle_path, read_config
from vessel_monai.training.publishing import read_history

METADATA_KEYS = {
    *("schema", "version", "monai_version", "pytorch_version", "numpy_version", "required_packages_version"),
    *("task", "description", "authors", "copyright", "network_data_format"),
}
TENSOR_KEYS = {
    *("type", "format", "modality", "num_channels", "spatial_shape"),
    *("dtype", "value_range", "is_patch_data", "channel_def"),
}


def workflow(root, config, workflow_type=None, **settings):
    return ConfigWorkflow(
        str(root / "configs" / config),
        logging_file=False,
        workflow_type=workflow_type,
        bundle_root=str(root),
        **settings,
    )


def test_every_folder_in_bundles_is_tested():
    folders = {folder.name for folder in bundle_path("angio").parent.iterdir() if (folder / "configs").is_dir()}
    assert folders == set(BUNDLE_NAMES.values())


def test_the_folder_holds_the_required_files_and_no_code(root):
    files = {file.relative_to(root).as_posix(): file.stat().st_size for file in root.rglob("*") if file.is_file()}
    configs = {f"configs/{name}.json" for name in ("metadata", "train", "multi_gpu_train", "inference", "evaluate")}
    assert files.keys() >= {"LICENSE", "docs/README.md", "models/model.pt", *configs}
    assert not [name for name in files if name.endswith(".py")]
    assert [file.name for file in root.glob("models/*.pt")] == ["model.pt"]
    assert sum(size for name, size in files.items() if name.endswith(".pt")) < 12e6


def test_no_human_label_trained_the_shipped_weights(kind, root):
    # A run inherits the record of the weights that it starts from, even another bundle's, so the chain is whole.
    runs = read_history(root)
    assert runs[0]["from_scratch"]
    model_labelled = json.loads((Path(__file__).parents[2] / "recipes/angio_corrections.json").read_text())
    expected = 5 * [len(model_labelled)] if kind == "angio" else []
    assert [run["labelled_images"] for run in runs if run["labels_used"]] == expected


def test_the_metadata_has_every_required_key(root):
    metadata = read_config(root, "metadata.json")
    assert metadata.keys() >= METADATA_KEYS
    inputs, outputs = (metadata["network_data_format"][side] for side in ("inputs", "outputs"))
    assert (next(iter(inputs)), next(iter(outputs))) == ("image", "pred")
    assert all(tensor.keys() >= TENSOR_KEYS for tensor in (*inputs.values(), *outputs.values()))


@pytest.mark.parametrize("workflow_type", ["train", "inference"])
def test_load_returns_the_trained_network(root, workflow_type):
    network = monai.bundle.load(root.name, bundle_dir=root.parent, workflow_type=workflow_type, device="cpu")
    saved = torch.load(root / "models/model.pt", weights_only=True)
    torch.testing.assert_close(network.state_dict(), saved, rtol=0, atol=0)


@pytest.mark.parametrize(("config", "workflow_type"), [("train.json", "train"), ("inference.json", "infer")])
def test_the_properties_check_passes(root, samples, config, workflow_type):
    checked = workflow(root, config, workflow_type, dataset_dir=str(samples / "images"))
    checked.initialize()
    assert checked.check_properties() == []


def test_the_network_takes_and_gives_what_the_metadata_says(root):
    files = {"meta_file": str(root / "configs/metadata.json"), "config_file": str(root / "configs/inference.json")}
    monai.bundle.verify_net_in_out("network_def", device="cpu", n=2, p=3, any=32, **files)


def test_label_and_deploy_find_the_reader_and_the_writer(root):
    parser = workflow(root, "inference.json").parser
    before, after = (parser.get_parsed_content(name) for name in ("preprocessing", "postprocessing"))
    assert isinstance(before, Compose) and isinstance(after, Compose)
    (writer,) = [step for step in after.transforms if "SaveImage" in type(step).__name__]
    assert isinstance(writer, SaveImaged)
    assert "LoadImage" in type(before.transforms[0]).__name__


def test_every_other_config_builds(root, samples, monkeypatch):
    for slow_at_the_papers_size in ("kaiming_uniform_", "kaiming_normal_"):
        monkeypatch.setattr(torch.nn.init, slow_at_the_papers_size, lambda tensor, *_, **__: tensor)
    for file in root.glob("configs/*.json"):
        config = json.loads(file.read_text())
        if file.name in ("metadata.json", "train.json", "inference.json", "multi_gpu_train.json"):
            continue
        parser = ConfigParser()
        parser.read_config([file] if "bundle_root" in config else [root / "configs/train.json", file])
        parser.update({"bundle_root": str(root), "dataset_dir": str(samples), "device": "cpu"})
        parser["bscans"] = 1  # Building the choroid's generate.json also runs it.
        parts = [name for name, value in parser.get().items() if isinstance(value, dict) and "_target_" in value]
        assert parts, file.name
        assert not any(isinstance(parser.get_parsed_content(name), dict) for name in parts), file.name


def test_run_training_replaces_the_weights_and_keeps_the_former(root, samples):
    former = (root / "models/model.pt").read_bytes()
    settings = {"bundle_root": str(root), "dataset_dir": str(samples / "images"), "steps": 2, "device": "cpu"}
    monai.bundle.run("training", config_file=str(root / "configs/train.json"), logging_file=False, **settings)
    assert (root / "models/model.pt").read_bytes() != former
    assert [file.read_bytes() for file in root.glob("previous/*/models/model.pt")] == [former]
    assert list(root.glob("runs/*/*_losses.png")) and list(root.glob("runs/*/*_sample_*.png"))


def test_labels_train_as_monai_label_hands_them_over(root, samples):
    pairs = zip(*(sorted((samples / side).iterdir()) for side in ("images", "labels")), strict=True)
    overrides = {
        "train#dataset#data": [{"image": str(image), "label": str(label)} for image, label in pairs],
        "validate#dataset#data": [],
        "train#trainer#max_epochs": 1,
        "train#trainer#epoch_length": 2,
    }
    # Slicer sends an empty run_id, which evaluates the whole config.
    workflow(root, "train.json", run_id="", device="cpu", **overrides).run()
    shipped, record = (read["runs"] for read in map(json.loads, _records(root)))
    assert len(record) == len(shipped) + 1
    assert record[-1]["labels_used"]
    assert [stage["steps"] for stage in record[-1]["stages"].values()] == [2]


def _records(root):
    return [file.read_text() for file in (*root.glob("previous/*/models/training.json"), root / "models/training.json")]


def test_samples_can_be_made_by_spawned_workers(root, samples):
    stages = workflow(root, "train.json", dataset_dir=str(samples)).parser.get_parsed_content("training_run").stages
    for stage in stages.values():
        torch.testing.assert_close(pickle.loads(pickle.dumps(stage.dataset))[3], stage.dataset[3], rtol=0, atol=0)

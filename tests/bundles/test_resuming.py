import pytest
from ignite.engine import Events

from vessel_monai.bundles import copy_bundle
from vessel_monai.inference.config import build, load_config

# DARL's networks learn on both sides of the stop, and the student is already taught by its average.
SETTINGS = {
    "steps": 4,
    "device": "cpu",
    "adversarial_every": 2,
    "teaching#apprenticeship": 0,
    "training_run#checkpoint_seconds": 0,
}


def interrupt():
    raise KeyboardInterrupt


def test_an_interrupted_darl_run_ends_with_the_bytes_of_an_unbroken_one(tmp_path, generated_samples):
    def training_run(root):
        parser = load_config(root, "train.json", {"dataset_dir": generated_samples("angio") / "images", "resume": True})
        parser.update(SETTINGS)
        return build(parser, "training_run")

    unbroken, broken = (copy_bundle("angio", tmp_path / name) for name in ("unbroken", "broken"))
    training_run(unbroken).run()
    stopped = training_run(broken)
    stopped.stages["darl"].add_event_handler(Events.ITERATION_STARTED(once=3), interrupt)
    with pytest.raises(KeyboardInterrupt):
        stopped.run()
    resumed = training_run(broken)
    resumed.run()
    assert resumed.stages["darl"].state.iteration == 2
    for file in ("models/model.pt", "training_state/darl.pt", "training_state/discriminators.pt"):
        assert (broken / file).read_bytes() == (unbroken / file).read_bytes(), file

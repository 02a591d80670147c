import pytest
from monai.bundle import ConfigParser

from vessel_monai.bundles import bundle_path, read_config
from vessel_monai.errors import UsageError
from vessel_monai.inference.config import build
from vessel_monai.settings import switch

SWITCHES = [
    (kind, file, name)
    for kind in ("angio", "choroid")
    for file in ("train.json", "inference.json")
    for name, value in read_config(bundle_path(kind), file).items()
    if isinstance(value, bool)
]


@pytest.mark.parametrize(("words", "answer"), [((True, 1, "true", "Yes"), True), ((False, 0, "false", "No"), False)])
def test_a_switch_is_read_as_a_command_line_passes_it(words, answer):
    assert all(switch("resume", word) is answer for word in words)


@pytest.mark.parametrize(("kind", "file", "name"), SWITCHES)
def test_no_switch_of_a_bundle_takes_any_text_for_true(kind, file, name, generated_samples, tmp_path):
    parser = ConfigParser(read_config(bundle_path(kind), file))
    folders = {"bundle_root": bundle_path(kind), "dataset_dir": generated_samples(kind) / "images"}
    parser.update({key: str(folder) for key, folder in (folders | {"output_dir": tmp_path}).items()} | {name: "maybe"})
    with pytest.raises(UsageError, match=f"{name} is 'maybe'"):
        build(parser, "training_run" if file == "train.json" else "evaluator")

"""Training into a new bundle, which leaves the one that it starts from untouched."""

import json
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from vessel_monai.bundles import bundle_for, read_config
from vessel_monai.errors import UsageError
from vessel_monai.inference.config import build, load_config
from vessel_monai.inference.devices import pick_device
from vessel_monai.io.atomic import atomic_path
from vessel_monai.training.locking import sole_run
from vessel_monai.training.publishing import MODEL, weights_file
from vessel_monai.training.ranks import Ranks

logger = logging.getLogger(__name__)

TRAIN, INFERENCE, CARD = Path("configs/train.json"), Path("configs/inference.json"), Path("docs/README.md")
UNFINISHED = Path("runs/unfinished.json")
"""Holds the settings of a run until it ends, so that resuming need not repeat them."""

NOT_COPIED = ("models", "previous", "runs", "eval")
RUN_SETTINGS = ("minutes", "steps", "seed", "from_scratch", "stages", "spacing", "cases", "stack")
CARD_NOTE = (
    "> **These are not the weights that this card describes.** They were trained on other data, as\n"
    "> `models/training.json` records. Measure their accuracy with `vessel-monai evaluate`.\n\n"
)


def train_bundle(
    kind: str,
    data: str | Path,
    output: str | Path,
    *,
    bundle: str | Path | None = None,
    overlays: Sequence[str | Path] = (),
    resume: bool = False,
    device: str | None = None,
    **settings: Any,
) -> Path:
    """Train on `data` and write a whole bundle to `output`, which has no models/model.pt until the run has ended.

    Args:
        kind: angio, fundus or choroid.
        data: a folder or a datalist.
        output: a new or empty folder.
        bundle: the bundle to start from, instead of the shipped one.
        overlays: configs to lay over train.json: paths, or names in the bundle's configs/.
        resume: go on with the run that was stopped in `output`, if any. Settings that are not given stay as they were.
        device: where to train. By default, CUDA if there is one.
        settings: ids of train.json, such as minutes, steps, seed and from_scratch. None stands for not given.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        # Each process would train alone, and all of them into one folder.
        raise UsageError(
            "this trains in one process. For several, copy the bundle with `vessel-monai copy`, and give torchrun "
            "`-m monai.bundle run training` with its train.json and multi_gpu_train.json"
        )
    output = Path(output).absolute()
    settings = {name: value for name, value in settings.items() if value is not None}
    stopped = (output / UNFINISHED).exists()
    if resume and stopped:
        start_from, former = json.loads((output / UNFINISHED).read_text())
        _train(output, data, device, start_from, former | _with_one_budget(settings))
    elif resume and (output / TRAIN).exists() and (output / weights_file(MODEL)).exists():
        logger.warning("%s is finished, so there is nothing to resume.", output)
    elif stopped:
        raise UsageError(f"{output} holds a run that was stopped; add --resume to go on with it, or give a new folder")
    elif output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UsageError(f"{output} already exists; give a new or empty folder")
    else:
        source = bundle_for(kind, bundle).absolute()
        with _undone_if_refused(output):
            _copy_all_but_the_model(source, output)
            _train(output, data, device, str(source), _configure(output, overlays, settings))
    return output


def _train(output: Path, data: str | Path, device: str | None, start_from: str, settings: dict[str, Any]) -> None:
    given = {"dataset_dir": Path(data), "resume": True, "device": pick_device(device)}
    parser = load_config(output, TRAIN.name, settings | given)
    parser.update({"training_run#start_from": start_from, "steps": settings["steps"]})
    # The run locks too, but a refused call must not change the settings of the one that is running.
    with sole_run(output, Ranks()):
        _write_json(output / UNFINISHED, [start_from, {name: parser[name] for name in settings}])
    build(parser, "training")
    (output / UNFINISHED).unlink()


def _with_one_budget(settings: dict[str, Any]) -> dict[str, Any]:
    """Minutes that are given replace a number of steps from elsewhere, which would otherwise win."""
    return {"steps": None} | settings if "minutes" in settings else settings


@contextmanager
def _undone_if_refused(output: Path) -> Iterator[None]:
    """After an error before the first checkpoint, the corrected command finds `output` as it was."""
    existed = output.exists()
    output.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException as error:
        resumable = isinstance(error, KeyboardInterrupt) and (output / UNFINISHED).exists()
        if not resumable and not any(output.glob("runs/*/*")):
            for entry in output.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            if not existed:
                output.rmdir()
        raise


def _copy_all_but_the_model(source: Path, output: Path) -> None:
    for file in [file.relative_to(source) for file in source.rglob("*") if file.is_file()]:
        if file.parts[0] not in NOT_COPIED:
            (output / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / file, output / file)
    if (output / CARD).exists():
        card = (output / CARD).read_text(encoding="utf-8")
        (output / CARD).write_text(CARD_NOTE + card.removeprefix(CARD_NOTE), encoding="utf-8")


def _configure(output: Path, overlays: Sequence[str | Path], settings: dict[str, Any]) -> dict[str, Any]:
    """Make the configs describe the networks about to be trained, and return the settings for this run alone."""
    original = read_config(output, TRAIN.name)
    if overlays:
        files = [Path(name) if Path(name).is_file() else output / "configs" / name for name in overlays]
        if missing := [name for name, file in zip(overlays, files, strict=True) if not file.is_file()]:
            raise UsageError(f"{missing[0]}: there is no such config, here or in the bundle's configs folder")
        _write_json(output / TRAIN, ConfigParser.load_config_files([output / TRAIN, *files]))
    train = load_config(output, TRAIN.name, settings)
    this_run = {name: train[name] for name in RUN_SETTINGS if name in train} | _with_one_budget(settings)
    train.update({name: original[name] for name in (*RUN_SETTINGS, "bundle_root") if name in original})
    changed = {name: value for name, value in train.get().items() if original.get(name) != value and name != "_meta_"}
    if overlays or changed:
        _write_json(output / TRAIN, original | changed)
        inference = read_config(output, INFERENCE.name)
        shared = inference.keys() & {"network_def", *changed} - {"device", "dataset_dir"}
        _write_json(output / INFERENCE, inference | {name: _without_references(train[name], train) for name in shared})
    return this_run


def _without_references(value: Any, config: ConfigParser) -> Any:
    if isinstance(value, str) and value.startswith("@"):
        return _without_references(config[value[1:]], config)
    if isinstance(value, dict):
        return {name: _without_references(part, config) for name, part in value.items()}
    return [_without_references(part, config) for part in value] if isinstance(value, list) else value


def _write_json(path: Path, content: Any) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2) + "\n")

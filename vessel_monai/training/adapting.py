"""Training into a new bundle, which leaves the one that it starts from untouched."""

import difflib
import json
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from vessel_monai.bundles import bundle_path
from vessel_monai.errors import UsageError, root_cause
from vessel_monai.io.atomic import atomic_path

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
    output = Path(output).absolute()
    settings = {name: value for name, value in settings.items() if value is not None}
    if "cases" in settings:
        settings["cases"] = str(Path(settings["cases"]).absolute())
    stopped = (output / UNFINISHED).exists()
    if resume and stopped:
        _check_names(settings, _read_config(output / TRAIN))
        former = json.loads((output / UNFINISHED).read_text())
        budget = {"steps": None} if "minutes" in settings else {}
        _train(output, data, device, former | budget | settings | {"from_scratch": former["from_scratch"]})
    elif resume and (output / TRAIN).exists() and (output / "models/model.pt").exists():
        logger.warning("%s is finished, so there is nothing to resume.", output)
    elif stopped:
        raise UsageError(f"{output} holds a run that was stopped; add --resume to go on with it, or give a new folder")
    elif output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UsageError(f"{output} already exists; give a new or empty folder")
    else:
        source = Path(bundle or bundle_path(kind)).absolute()
        with _undone_if_refused(output):
            _train(output, data, device, _lay_out(source, output, overlays, settings))
    return output


@contextmanager
def _undone_if_refused(output: Path) -> Iterator[None]:
    """After an error before the first checkpoint, the corrected command finds `output` as it was."""
    existed = output.exists()
    output.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except Exception:
        if not any(output.glob("runs/*/*")):
            for entry in output.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            if not existed:
                output.rmdir()
        raise


def _train(output: Path, data: str | Path, device: str | None, settings: dict[str, Any]) -> None:
    parser = _read_config(output / TRAIN)
    parser.update(settings | {"bundle_root": str(output), "resume": True} | ({"device": device} if device else {}))
    # As an object, a name that starts with $ or @ is not taken for an expression.
    parser["dataset_dir"] = Path(data)
    _write_json(output / UNFINISHED, settings)
    try:
        parser.get_parsed_content("training")
    except RuntimeError as error:
        raise root_cause(error) from None
    (output / UNFINISHED).unlink()


def _lay_out(source: Path, output: Path, overlays: Sequence[str | Path], settings: Mapping[str, Any]) -> dict:
    """Copy all of `source` but its model, with configs that describe the networks about to be trained.

    Returns the settings that hold for this run alone.
    """
    if not (source / TRAIN).is_file():
        raise UsageError(f"{source} is not a bundle: it has no {TRAIN}")
    files = [Path(name) if Path(name).is_file() else source / "configs" / name for name in overlays]
    if missing := [name for name, file in zip(overlays, files, strict=True) if not file.is_file()]:
        raise UsageError(f"{missing[0]}: there is no such config, here or in {source / 'configs'}")
    train = _read_config(source / TRAIN, *files)
    _check_names(settings, train)
    train.update({"steps": None, **settings} if "minutes" in settings else dict(settings))
    this_run = {name: train[name] for name in RUN_SETTINGS if name in train}
    original = _read_config(source / TRAIN)
    train.update({name: original.get(name) for name in this_run})
    for file in [file.relative_to(source) for file in source.rglob("*") if file.is_file()]:
        if file.parts[0] not in NOT_COPIED:
            (output / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / file, output / file)
    if train.get() != original.get():
        _write_json(output / TRAIN, {name: value for name, value in train.get().items() if name != train.meta_key})
        network = _without_references(train["network_def"], train)
        _write_json(output / INFERENCE, json.loads((output / INFERENCE).read_text()) | {"network_def": network})
    if (output / CARD).exists():
        card = (output / CARD).read_text(encoding="utf-8")
        (output / CARD).write_text(CARD_NOTE + card.removeprefix(CARD_NOTE), encoding="utf-8")
    return this_run | {"training_run#start_from": str(source)}


def _check_names(settings: Mapping[str, Any], config: ConfigParser) -> None:
    for name in settings:
        if name not in config:
            known = [key for key, value in config.get().items() if not isinstance(value, dict)]
            close = difflib.get_close_matches(name, known, n=1)
            raise UsageError(f"train.json has no setting {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))


def _without_references(value: Any, config: ConfigParser) -> Any:
    if isinstance(value, str) and value.startswith("@"):
        return _without_references(config[value[1:]], config)
    if isinstance(value, dict):
        return {name: _without_references(part, config) for name, part in value.items()}
    return [_without_references(part, config) for part in value] if isinstance(value, list) else value


def _read_config(*files: Path) -> ConfigParser:
    parser = ConfigParser()
    parser.read_config(list(files))
    return parser


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(content, indent=4, default=str) + "\n")

"""A bundle's config files, with the user's settings checked against them."""

import difflib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from vessel_monai.bundles import read_config
from vessel_monai.errors import UsageError, root_cause


def load_config(bundle_root: str | os.PathLike[str], name: str, settings: Mapping[str, Any]) -> ConfigParser:
    """The config with `settings` in place of its own. A setting that it lacks is an error; None changes nothing."""
    config = read_config(bundle_root, name)
    parser = ConfigParser(config)
    for key, value in {"bundle_root": Path(bundle_root), **settings}.items():
        if key not in parser:
            close = difflib.get_close_matches(key, config, n=1)
            hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(config)}"
            raise UsageError(f"{name} has no setting {key}; {hint}")
        if isinstance(parser[key], (int, float)) and isinstance(value, str):
            raise UsageError(f"the setting {key} takes a value such as {json.dumps(parser[key])}, not {value!r}")
        if value is not None:
            parser[key] = _literal(value)
    return parser


def build(parser: ConfigParser, key: str) -> Any:
    """The object that the config declares under `key`. Errors come without MONAI's wrapping."""
    try:
        return parser.get_parsed_content(key)
    except RuntimeError as error:
        raise root_cause(error) from None


def _literal(value: Any) -> Any:
    """Paths as text, such that MONAI does not take a name that starts with $, @ or % for code or a reference."""
    if isinstance(value, list):
        return [_literal(item) for item in value]
    if not isinstance(value, os.PathLike):
        return value
    text = os.fspath(value)
    return os.path.join(os.curdir, text) if text.startswith(("$", "@", "%")) else text

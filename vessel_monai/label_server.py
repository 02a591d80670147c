"""Start MONAI Label's stock bundle app with the shipped bundles, offline and for this machine alone."""

import argparse
import importlib
import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from vessel_monai.bundles import BUNDLE_NAMES, copy_bundle
from vessel_monai.io.names import KNOWN_EXTENSIONS

HOST = "127.0.0.1"


def lay_out_app(app: Path) -> list[str]:
    """Add what `app` lacks, and return its bundles' names. Those that are there may have been trained, and stay."""
    if not (app / "main.py").exists():
        shutil.copytree(Path(sys.prefix, "monailabel/sample-apps/monaibundle"), app, dirs_exist_ok=True)
    for kind, name in BUNDLE_NAMES.items():
        if not (app / "model" / name).exists():
            copy_bundle(kind, app / "model" / name)
    return sorted(config.parents[1].name for config in app.glob("model/*/configs/inference.json"))


def serve(studies: Path, app: Path, port: int) -> None:
    patterns = [f"*{case(extension)}" for extension in KNOWN_EXTENSIONS for case in (str.lower, str.upper)]
    os.environ.setdefault("MONAI_LABEL_DATASTORE_FILE_EXT", json.dumps(patterns))
    # With several GPUs, Label trains through the first torchrun on the PATH, which must be this environment's.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    from monailabel.config import settings
    from monailabel.main import Main

    # By default any web page that the user opens may read the studies. The server takes the allowed origins on import,
    # and later fails to write them as JSON, so they are set for the import alone.
    settings.MONAI_LABEL_CORS_ORIGINS = [*map(str, settings.MONAI_LABEL_CORS_ORIGINS)] or [f"http://{HOST}:{port}"]
    importlib.import_module("monailabel.app")
    settings.MONAI_LABEL_CORS_ORIGINS = []
    os.environ.pop("MONAI_LABEL_CORS_ORIGINS", None)

    # The default source lists the online model zoo even for local bundles.
    conf = {"models": ",".join(lay_out_app(app)), "zoo_source": "ngc", "sam2": "false"}
    arguments = ["start_server", f"--app={app}", f"--studies={studies}", f"--host={HOST}", f"--port={port}"]
    arguments += [word for pair in conf.items() for word in ("--conf", *pair)]
    label = Main()
    label.action_start_server(label.args_parser().parse_args(arguments))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path, help="a folder of images; submitted labels go to its labels/final/")
    parser.add_argument("--app", type=Path, default=Path("label_app"), help="where the served bundles are kept")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    if not arguments.studies.is_dir():
        parser.error(f"{arguments.studies}: there is no such folder")
    serve(arguments.studies.absolute(), arguments.app, arguments.port)


if __name__ == "__main__":
    main()

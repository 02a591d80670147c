"""The command's arguments. Nothing heavy is imported here, so that --help and a wrong call answer at once."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from vessel_monai.bundles import KINDS


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vessel-monai",
        description="Segment and measure vessels in angiograms, fundus photographs and OCT. For research only.",
        epilog="Exit status: 0 all done, 1 some input failed, 2 wrong call.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    parser.add_argument("--traceback", action="store_true", help="show where in the code an error came from")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, with_kind: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if with_kind:
            added.add_argument("kind", choices=KINDS, help="X-ray angiograms, fundus photographs or the choroid in OCT")
        return added

    segment = command("segment", "write masks, overlays, measurements and a report")
    _add_run_arguments(segment)
    _add_device(segment)

    train = command("train", "adapt a bundle to your images, with or without labels")
    train.add_argument(
        "data", type=Path, metavar="DATA", help="a folder of images, images/ with labels/, or a datalist"
    )
    train.add_argument("-o", "--output", type=Path, required=True, metavar="NEW_BUNDLE", help="the folder to create")
    train.add_argument("--minutes", type=_positive, metavar="N", help="the time to spend taking steps")
    train.add_argument("--steps", type=int, metavar="N", help="a fixed number of steps, for a run that repeats")
    train.add_argument("--seed", type=int, metavar="N", help="the seed of all random choices")
    train.add_argument("--from-scratch", action="store_true", help="start from random weights")
    train.add_argument("--resume", action="store_true", help="go on from the last checkpoint in NEW_BUNDLE")
    train.add_argument("--overlay", action="append", default=[], metavar="FILE", help="a variant, such as paper.json")
    _add_shared_arguments(train)
    _add_device(train)

    measure = command("measure", "measure masks that you have made or corrected")
    _add_run_arguments(measure)
    measure.add_argument("--masks", type=Path, required=True, metavar="DIR", help="holds name_mask.* or name.*")

    evaluate = command("evaluate", "score masks against labels", with_kind=False)
    evaluate.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="a folder of name_mask.*")
    evaluate.add_argument("labels", type=Path, metavar="LABELS", help="a folder of name.*, name_gt.* or name_mask.*")
    evaluate.add_argument("--json", type=Path, metavar="FILE", help="write the scores here, and the page beside them")
    evaluate.add_argument("--report", type=Path, metavar="FILE", help="the page (default: PREDICTIONS/evaluation.html)")

    demo = command("demo", "generate samples, segment them and say where the results are", with_kind=False)
    demo.add_argument(
        "-o", "--output", type=Path, default=Path("demo_results"), metavar="DIR", help="default: %(default)s"
    )
    demo.add_argument("--kind", choices=KINDS, action="append", help="only this kind")

    copy = command("copy", "copy a shipped bundle out for editing")
    copy.add_argument("destination", type=Path, metavar="DIR", help="a new or empty folder")
    return parser


def _add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="files, or folders to search")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="where the results go")
    _add_shared_arguments(parser)
    parser.add_argument("--regions", type=Path, metavar="DIR", help="your own choroid masks: name_region.* or name.*")
    parser.add_argument("--dicom-seg", action="store_true", help="also write a DICOM SEG for each DICOM input")


def _add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bundle", type=Path, metavar="DIR", help="use this bundle in place of the shipped one")
    parser.add_argument("--spacing", metavar="MM,MM[,MM]", help="across, down and between slices; wins over headers")
    parser.add_argument("--cases", type=Path, metavar="FILE.csv", help="spacing, eye side, fovea and key frame by case")
    parser.add_argument(
        "--stack",
        choices=("auto", "always", "never"),
        help="whether a folder of numbered pictures is one cine or volume (default: auto)",
    )
    parser.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        dest="settings",
        metavar="NAME=VALUE",
        help="change a setting of the bundle's config",
    )


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: a GPU if there is one)")


def _positive(text: str) -> float:
    try:
        if 0 < (value := float(text.replace(",", "."))) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        # "False" as text would count as true.
        return name, json.loads(value.lower() if value.lower() in ("true", "false") else value)
    except ValueError:
        return name, value


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:  # type: ignore[override]
        from importlib.metadata import version

        print(f"vessel-monai {version('vessel-monai')}")
        parser.exit()

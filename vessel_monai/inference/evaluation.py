"""Score a folder of predictions against a folder of labels."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vessel_monai import report
from vessel_monai.errors import CasesFailed, UsageError, check_exists, explain, tell
from vessel_monai.inference.evaluator import progress_bar
from vessel_monai.inference.runs import segmentation_run
from vessel_monai.inference.sharding import gathered, is_first_rank, own_share
from vessel_monai.io.atomic import atomic_path
from vessel_monai.io.pairs import MaskPairs
from vessel_monai.io.results import FORMAT_VERSION, to_json
from vessel_monai.metrics import METRICS, score_pair


class BundleEvaluation:
    """Segment `dataset_dir`/images with the bundle, and score the masks against `dataset_dir`/labels.

    It writes the run's results, evaluation.json and evaluation.html. `settings` go to the bundle's inference.json.
    """

    def __init__(
        self, bundle_root: str, dataset_dir: str | None, output_dir: str, settings: Mapping[str, Any] | None = None
    ) -> None:
        self.bundle_root, self.dataset_dir, self.output_dir = Path(bundle_root), dataset_dir, Path(output_dir)
        self.settings = settings or {}

    def run(self) -> None:
        if self.dataset_dir is None:
            raise UsageError("there is no input: give dataset_dir, a folder with images/ and labels/")
        images, labels, output = Path(self.dataset_dir, "images"), Path(self.dataset_dir, "labels"), self.output_dir
        check_exists([images, labels])
        evaluator = segmentation_run(self.bundle_root, dataset_dir=images, output_dir=output, **self.settings)
        try:
            evaluator.run()
        except CasesFailed as error:
            if len(error.failures) == len(evaluator.dataset):
                raise
        pairs = MaskPairs(output, labels, [case["name"] for case in evaluator.dataset.data])
        evaluate(pairs, output / "evaluation.json", output / "evaluation.html", evaluator.failures)


def evaluate(
    pairs: MaskPairs, json_path: Path | None, html_path: Path | None, unsegmented: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Score the pairs, print the means and write the files that are asked for.

    A prediction or label that lacks its partner, or cannot be read, is listed, and `CasesFailed` is raised at the end.
    """
    failures = dict(unsegmented or {})
    outcomes = _score(pairs, [name for name in pairs.names if name not in failures], use_spacing=True)
    in_mm = [name for name, outcome in outcomes.items() if outcome.get("hd95_unit") == "mm"]
    if in_mm and any(outcome.get("hd95_unit") == "px" for outcome in outcomes.values()):
        outcomes |= _score(pairs, in_mm, use_spacing=False)  # a mean needs one unit
    unscored = {name: outcome["error"] for name, outcome in outcomes.items() if "error" in outcome}
    unscored |= {name: f"there is no {name}_mask.* in {pairs.predictions.folder}" for name in pairs.lone_labels()}
    failures |= unscored
    cases = [{"name": name, **outcomes[name]} for name in pairs.names if name not in failures]
    columns = {metric: [case[metric] for case in cases] for metric in METRICS}
    summary = {
        "format_version": FORMAT_VERSION,
        "mean": {metric: statistics.fmean(values) if values else None for metric, values in columns.items()},
        "std": {metric: statistics.pstdev(values) if values else None for metric, values in columns.items()},
        "cases": cases,
        "failures": failures,
    }
    if is_first_rank():
        for name, cause in unscored.items():
            tell(f"{name}: {cause}")
        _publish(summary, pairs, json_path, html_path)
    gathered({})  # torchrun would stop the first rank as soon as another one fails
    if failures:
        raise CasesFailed(failures, len(cases) + len(failures))
    return summary


def _score(pairs: MaskPairs, names: Sequence[str], use_spacing: bool) -> dict[str, dict[str, Any]]:
    outcomes: dict[str, dict[str, Any]] = {}
    share = own_share(len(names))
    with progress_bar(len(share)) as progress:
        for index in share:
            try:
                prediction, label, spacing = pairs.read(names[index])
                spacing = spacing if use_spacing else None
                outcomes[names[index]] = {
                    **score_pair(prediction, label, spacing),
                    "hd95_unit": "mm" if spacing else "px",
                }
            except Exception as error:
                outcomes[names[index]] = {"error": explain(error)}
            progress.update()
    return gathered(outcomes)


def _publish(summary: dict[str, Any], pairs: MaskPairs, json_path: Path | None, html_path: Path | None) -> None:
    if json_path:
        with atomic_path(json_path) as temporary:
            temporary.write_text(to_json(summary))
    if not summary["cases"]:
        return
    print(f"{len(summary['cases'])} cases; mean ± standard deviation; hd95 in {summary['cases'][0]['hd95_unit']}")
    for metric in METRICS:
        print(f"  {metric:<17}{summary['mean'][metric]:9.4f} ± {summary['std'][metric]:.4f}")
    if html_path:
        with report.EvaluationReport() as page:
            for case in summary["cases"]:
                prediction, label, _ = pairs.read(case["name"])
                scores = {metric: case[metric] for metric in METRICS}
                page.add(case["name"], scores, prediction, label, pairs.image(case["name"], label.shape))
            page.write(html_path, summary["mean"], summary["std"], summary["failures"])
        tell(f"see {html_path}")

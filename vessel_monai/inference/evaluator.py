"""The Ignite engines that take a run's cases from files to files."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

import torch
from monai.engines import Evaluator
from monai.inferers import Inferer
from torch import nn
from tqdm import tqdm

from vessel_monai import report
from vessel_monai.errors import CasesFailed, explain, tell
from vessel_monai.inference.dataset import CaseDataset
from vessel_monai.inference.fingerprint import describe
from vessel_monai.inference.predictors import Data, NetworkPredictor
from vessel_monai.inference.sharding import gathered, is_first_rank, own_share
from vessel_monai.io.case_files import CaseFiles, prepare_output_dir
from vessel_monai.io.finding import find_images
from vessel_monai.io.loading import CASE_FACTS
from vessel_monai.io.results import digest_files, digest_value
from vessel_monai.io.summary import write_summary
from vessel_monai.io.volumes import data_files


class CaseEvaluator(Evaluator):
    """An iteration for each case. The next is read, and the last measured and written, while this one is predicted.

    A case that fails is named and the others go on; `run` raises `CasesFailed` at the end. Finished cases are skipped.
    Handlers find the case, before postprocessing, in `state.output`, which is empty for a skipped or failed one.
    """

    def __init__(
        self,
        dataset: CaseDataset,
        predictor: Callable[[Data], Data],
        postprocessing: Callable[[Data], Any],
        val_handlers: Sequence | None = None,
    ) -> None:
        self.dataset, self.predictor, self.finishing = dataset, predictor, postprocessing
        self.share = own_share(len(dataset))
        self.failures: dict[str, str] = {}
        self.skipped = 0
        self._settings = digest_value(describe([version("vessel-monai"), dataset.transform, predictor, postprocessing]))
        self._writing: Future | None = None
        super().__init__("cpu", self.share, val_handlers=val_handlers, decollate=False)
        self.logger = self.logger.getChild("cases")
        self.logger.disabled = True  # Ignite's notes on epochs would break the progress bar

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        prepare_output_dir(self.dataset.output_dir)
        gathered({})  # no rank writes until all have listed the inputs
        self.failures, self.skipped = {}, 0
        with (
            ThreadPoolExecutor(1, "read") as reader,
            ThreadPoolExecutor(1, "write") as self._writer,
            progress_bar(len(self.share)) as self._progress,
        ):
            self.data_loader = self._read_ahead(reader)
            if self.share:
                super().run(global_epoch)
        self._conclude()

    def _iteration(self, engine: Any, batchdata: Any) -> dict:
        index, loaded = batchdata
        predicted = self._attempt(index, self.predictor, loaded) if loaded else None
        if self._writing is not None:
            self._writing.result()  # so that at most three cases are in memory
        self._writing = self._writer.submit(self._finish, index, predicted)
        return predicted or {}

    def _read_ahead(self, reader: ThreadPoolExecutor) -> Iterator[tuple[int, Data | None]]:
        pending = None
        for index in self.share:
            ready, pending = pending, (index, reader.submit(self._attempt, index, self._load, index))
            if ready:
                yield ready[0], ready[1].result()
        if pending:
            yield pending[0], pending[1].result()

    def _load(self, index: int) -> Data | None:
        request = self.dataset.request(index)
        request["record"] = self._record(request)
        if CaseFiles(self.dataset.output_dir, request["name"], request["record"]).are_current():
            self.skipped += 1
            return None
        return self.dataset.transform(request)

    def _finish(self, index: int, predicted: Data | None) -> None:
        if predicted:
            self._attempt(index, self.finishing, predicted)
        self._progress.update()

    def _attempt(self, index: int, step: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return step(argument)
        except Exception as error:
            case = self.dataset.data[index]
            self.failures[case["name"]] = explain(error)
            place = case["files"][0] if len(case["files"]) == 1 else case["files"][0].parent
            tell(f"{place}: {explain(error)}")
            return None

    def _record(self, request: Data) -> dict[str, Any]:
        masks = {role: request[role] for role in ("mask", "region") if role in request}
        facts = {fact: request.get(fact) for fact in CASE_FACTS}
        facts |= {role: digest_files(find_images(path) if path.is_dir() else [path]) for role, path in masks.items()}
        stem = os.path.realpath(self.dataset.output_dir / request["name"])
        return {
            "source": digest_value(os.path.abspath(request["files"][0])),
            "input": digest_files([*request["files"], *data_files(request["files"][0])]),
            "settings": digest_value([self._settings, facts]),
            # The user's own masks that lie among the results, and stay as they are.
            "given": [real[len(stem) :] for real in map(os.path.realpath, masks.values()) if real.startswith(stem)],
        }

    def _conclude(self) -> None:
        self.failures = gathered(self.failures)
        skipped = sum(gathered({str(self.share.start): self.skipped}).values())
        names, output_dir = [case["name"] for case in self.dataset.data], self.dataset.output_dir
        if is_first_rank():
            write_summary(output_dir, names, self.failures)
            page = report.write_report(output_dir, names, self.failures)
            counts = {"done": len(names) - skipped - len(self.failures), "skipped as up to date": skipped}
            tell(f"{', '.join(f'{count} {what}' for what, count in counts.items() if count) or '0 done'}; see {page}")
        gathered({})  # torchrun would stop the first rank as soon as another one fails
        if self.failures:
            raise CasesFailed(self.failures, len(names))


class SegmentationEvaluator(CaseEvaluator):
    """Segment with `network`, which gets the weights in the bundle's models/model.pt."""

    def __init__(
        self,
        bundle_root: str | os.PathLike[str],
        device: str | torch.device,
        dataset: CaseDataset,
        network: nn.Module,
        inferer: Inferer,
        postprocessing: Callable[[Data], Any],
        val_handlers: Sequence | None = None,
    ) -> None:
        super().__init__(dataset, NetworkPredictor(bundle_root, network, inferer, device), postprocessing, val_handlers)


def progress_bar(total: int) -> tqdm:
    """In a log file it is a whole line every ten seconds, so that other lines never run into it."""
    in_a_log: dict[str, Any] = {"bar_format": "{l_bar}{bar}{r_bar}\n", "delay": 2, "mininterval": 10}
    options = {} if sys.stderr.isatty() else in_a_log
    return tqdm(total=total, unit="case", leave=False, disable=not is_first_rank(), **options)

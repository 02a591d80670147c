"""A training run of the choroid bundle."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from vessel_monai.training import BudgetedTrainer, TrainingRun
from vessel_monai.training.publishing import MODEL, weights_file

REGION = "region"


class ChoroidRun(TrainingRun):
    """A `TrainingRun` that trains the region network only if `only` names its stage, or the bundle has none.

    That network learns from simulated eyes alone, so the user's minutes and scans could add nothing to it. Keeping
    it apart from models/model.pt also lets a different segmenter start from scratch beside it.
    """

    def __init__(
        self,
        bundle_root: str | Path,
        stages: Mapping[str, BudgetedTrainer],
        only: Sequence[str] | str | None = None,
        **settings: Any,
    ) -> None:
        named = REGION in ([only] if isinstance(only, str) else only or ())
        if not named and Path(bundle_root, weights_file(REGION)).exists():
            stages[REGION].share = 0
            stages[REGION].networks.pop(MODEL, None)
        super().__init__(bundle_root, stages, only=only, **settings)

    def _begin(self) -> None:
        region = self.networks[REGION]
        untrained = deepcopy(region.state_dict())
        super()._begin()
        # Loading the segmenter for a run without its stage has filled the region network too.
        if self.plan["from_scratch"] and REGION in self.budgets:
            region.load_state_dict(untrained)
            self._save_checkpoint({})

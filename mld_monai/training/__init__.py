"""The four training stages: the region network, f_u, f_l and the segmenter."""

from mld_monai.training.bands import TrainingBands
from mld_monai.training.denoisers import LabelledDenoiserTrainer, UnlabelledDenoiserTrainer
from mld_monai.training.pairs import PairStream
from mld_monai.training.pool import GeneratedPool
from mld_monai.training.region import RegionStream, RegionTrainer
from mld_monai.training.run import ChoroidRun
from mld_monai.training.segmenter import SegmenterTrainer

__all__ = [
    "ChoroidRun",
    "GeneratedPool",
    "LabelledDenoiserTrainer",
    "PairStream",
    "RegionStream",
    "RegionTrainer",
    "SegmenterTrainer",
    "TrainingBands",
    "UnlabelledDenoiserTrainer",
]

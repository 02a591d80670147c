"""Run control and data handling that every bundle's training shares."""

from vessel_monai.training.cache import ScanCache
from vessel_monai.training.discovery import find_training_data
from vessel_monai.training.ranks import join_ranks, leave_ranks
from vessel_monai.training.run import TrainingRun
from vessel_monai.training.stream import SampleStream
from vessel_monai.training.trainer import BudgetedTrainer, TrainingDiverged

__all__ = [
    "BudgetedTrainer",
    "SampleStream",
    "ScanCache",
    "TrainingDiverged",
    "TrainingRun",
    "find_training_data",
    "join_ranks",
    "leave_ranks",
]

"""Run a bundle's inference config: on an Ignite engine for files, and without one for the Python call."""

from vessel_monai.inference.dataset import CaseDataset
from vessel_monai.inference.devices import pick_device
from vessel_monai.inference.evaluation import BundleEvaluation
from vessel_monai.inference.evaluator import SegmentationEvaluator
from vessel_monai.inference.pipeline import Pipeline

__all__ = ["BundleEvaluation", "CaseDataset", "Pipeline", "SegmentationEvaluator", "pick_device"]

"""DARL's training samples and its trainer."""

from darl_monai.training.adversarial import AdversarialLearning
from darl_monai.training.samples import DarlSamples
from darl_monai.training.teaching import Teaching
from darl_monai.training.trainer import DarlTrainer

__all__ = ["AdversarialLearning", "DarlSamples", "DarlTrainer", "Teaching"]

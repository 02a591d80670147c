"""All that differs between angiograms and fundus photographs."""

from darl_monai.modalities.angiography import Angiography
from darl_monai.modalities.fundus import Fundus
from darl_monai.modalities.modality import Modality

__all__ = ["Angiography", "Fundus", "Modality"]

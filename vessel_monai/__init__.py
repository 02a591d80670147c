"""Reading, writing, metrics, measurements and run control for the vessel bundles."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vessel_monai.inference.api import Segmentation, segment

__all__ = ["Segmentation", "segment"]


def __getattr__(name: str) -> Any:
    # On first use, so that the command can check its arguments without importing torch.
    if name in __all__:
        return getattr(import_module("vessel_monai.inference.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

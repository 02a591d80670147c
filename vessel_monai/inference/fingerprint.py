"""What a built pipeline would do, as plain values. An override from any interface changes it."""

from collections.abc import Mapping
from typing import Any

from torch import nn

MAX_DEPTH = 8


def describe(value: Any, depth: int = 0) -> Any:
    """The classes and public attributes of `value` and of what it holds. Paths and random states count as classes."""
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, nn.Module):
        return repr(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if depth < MAX_DEPTH and isinstance(value, (list, tuple)):
        return [describe(item, depth + 1) for item in value]
    if depth < MAX_DEPTH and isinstance(value, Mapping):
        return {str(key): describe(item, depth + 1) for key, item in value.items()}
    attributes = {key: item for key, item in getattr(value, "__dict__", {}).items() if not key.startswith("_")}
    name = getattr(value, "__qualname__", type(value).__qualname__)
    return [name, describe(attributes, depth + 1) if depth < MAX_DEPTH else None]

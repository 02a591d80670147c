"""Settings as a config or a command line hands them over."""

from monai.utils import str2bool

from vessel_monai.errors import UsageError


def switch(name: str, value: object) -> bool:
    """MONAI's command line passes `false` as text, which Python counts as true."""
    answer = str2bool(str(value), default=None, raise_exc=False)  # type: ignore[arg-type]
    if answer is None:
        raise UsageError(f"{name} is {value!r}; it must be True or False")
    return answer


def share(name: str, value: object) -> float:
    if not (isinstance(value, int | float) and 0 <= value <= 1):
        raise UsageError(f"{name} is {value!r}; it must be a number from 0 to 1")
    return float(value)

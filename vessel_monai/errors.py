"""The errors that users see, and how any other exception becomes one line."""

import os
import sys
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """An input is refused. The message is one line that gives the cause."""


class UsageError(InputError):
    """The call itself is wrong, such as a missing folder or an unknown setting. The command exits with status 2."""


class CasesFailed(InputError):
    """A run came to its end, but some of its cases failed. `failures` gives each one's cause by its name."""

    def __init__(self, failures: dict[str, str], total: int) -> None:
        super().__init__(f"{len(failures)} of {total} cases failed")
        self.failures = failures


def check_exists(paths: Iterable[str | os.PathLike[str] | None]) -> None:
    for path in paths:
        if path is not None and not os.path.exists(path):
            raise UsageError(f"{path}: there is no such file or folder")


def tell(line: str) -> None:
    """Show the user one line, above any progress bar."""
    from tqdm import tqdm

    if sys.stderr.isatty():
        tqdm.write(printable(line), file=sys.stderr)
    else:
        sys.stderr.write(f"{printable(line)}\n")  # in one piece, as threads and ranks share a log


def root_cause(error: BaseException) -> BaseException:
    """Look through the RuntimeErrors in which MONAI wraps whatever a transform or a config item raises."""
    while type(error) is RuntimeError and error.__cause__ is not None:
        error = error.__cause__
    return error


def explain(error: BaseException) -> str:
    """One line that tells the user what went wrong."""
    cause = root_cause(error)
    if isinstance(cause, InputError):
        text = str(cause)
    elif isinstance(cause, MemoryError) or "can't allocate memory" in str(cause):
        text = "there is not enough memory for it"
    elif isinstance(cause, OSError) and cause.strerror:
        text = f"{cause.strerror}: {cause.filename}" if cause.filename else cause.strerror
    else:
        text = f"{type(cause).__name__}: {cause}"
    return printable(" ".join(line.strip() for line in text.splitlines()))


def printable(text: str) -> str:
    """Escape the control characters and undecodable bytes that a file name may hold."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_error(error: BaseException) -> None:
    cause = root_cause(error)
    for line in str(cause).splitlines() if isinstance(cause, InputError) else [explain(cause)]:
        print(f"vessel-monai: {printable(line)}", file=sys.stderr)


def _without_traceback_for_refusals(kind: type[BaseException], error: BaseException, trace: Any) -> None:
    if isinstance(root_cause(error), InputError):
        print_error(error)
    else:
        sys.__excepthook__(kind, error, trace)


# MONAI's command would bury our one line in a long traceback. Any other program keeps its own hook.
if getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", None) == "monai.bundle.__main__":
    sys.excepthook = _without_traceback_for_refusals

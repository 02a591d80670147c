"""One training run at a time in a bundle. Two would share checkpoints, and overwrite each other's weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from vessel_monai.errors import UsageError
from vessel_monai.training.ranks import Ranks

LOCK = Path("runs/.lock")


@contextmanager
def sole_run(bundle: Path, ranks: Ranks) -> Iterator[None]:
    """The system holds the lock, so a killed run leaves none behind."""
    lock, in_use = FileLock(bundle / LOCK), False
    if ranks.writes:
        (bundle / LOCK).parent.mkdir(exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            in_use = True
        except NotImplementedError:
            pass  # Some clusters' file systems have no locks.
    try:
        if ranks.gather(in_use)[0]:
            raise UsageError(f"another run is training {bundle}; wait for it to end, or stop it")
        yield
    finally:
        lock.release()

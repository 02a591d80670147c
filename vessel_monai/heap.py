"""What the C library does with freed memory."""

import ctypes
import platform

import numpy as np

# Just under the largest block from which glibc learns.
_LARGE_BLOCK = 31 * 2**20


def keep_freed_memory() -> None:
    """Glibc keeps twice the largest block yet freed. With less, a network's every call gets fresh pages, slowly."""
    np.empty(_LARGE_BLOCK, np.uint8)


def return_freed_memory() -> None:
    """Kept arrays pin the gaps between them, which glibc neither reuses for tensors nor returns."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

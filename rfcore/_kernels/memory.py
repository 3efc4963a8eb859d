"""Aligned allocation, for Python and for `jit_allocating` functions, and release of memory."""

import ctypes
import platform

import numpy as np
from numpy.typing import DTypeLike

from .layout import Array

CACHE_LINE_BYTES = 64


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line, so that a vector load spans the fewest lines."""
    size = 1
    for length in shape:  # numba has no `math.prod`
        size *= length
    memory = np.zeros(size + CACHE_LINE_BYTES, dtype)
    start = -np.intp(memory.ctypes.data) % CACHE_LINE_BYTES // memory.itemsize
    return memory[start : start + size].reshape(shape)


def release_free_memory() -> None:
    """glibc keeps freed arrays of up to 32 MB in its heaps, where a larger one cannot use them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

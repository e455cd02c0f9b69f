"""Keeping freed memory from one training step to the next."""

from __future__ import annotations

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# From glibc's malloc.h, and the values to which glibc itself raises these two as blocks are freed.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_USUAL_TRIM, _USUAL_MMAP = 2**26, 2**25
_NEVER = -1

_KEEPING = ContextVar("keeping", default=False)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Otherwise glibc gives the activations back after each step, and they are cleared anew."""
    tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if tuned or _KEEPING.get() or platform.libc_ver()[0] != "glibc":
        yield
        return
    library, token = ctypes.CDLL(None), _KEEPING.set(True)
    library.mallopt(_MMAP_THRESHOLD, _USUAL_MMAP)
    library.mallopt(_TRIM_THRESHOLD, _NEVER)
    try:
        yield
    finally:
        _KEEPING.reset(token)
        library.mallopt(_TRIM_THRESHOLD, _USUAL_TRIM)

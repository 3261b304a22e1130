"""Tells glibc's allocator what to do with freed memory. With another C library nothing happens."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel, and faulting them in again can halve training's speed."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def return_freed_memory() -> None:
    """Each thread's heap keeps the gaps between its blocks, so a process with many threads grows."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)

"""Process settings for many threads that share one interpreter lock. Each is only a hint."""

import ctypes
import os
import sys
from contextlib import suppress

_M_ARENA_MAX = -8  # From glibc's malloc.h.


def tune_master() -> None:
    with suppress(AttributeError, OSError):
        # glibc would keep a heap for every few threads, though only one of them runs at a time.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def tune_worker(seat: int, workers: int) -> None:
    """Keeps a worker on one core, whose caches then stay warm. Its threads inherit this as they start."""
    if sys.platform == "linux":
        with suppress(OSError):
            cores = sorted(os.sched_getaffinity(0))
            if workers % len(cores) == 0:  # Otherwise a core would be left idle while another is shared.
                os.sched_setaffinity(0, {cores[seat % len(cores)]})

"""Doing several jobs at a time, each in a process with one thread.

A narrow network's step is hardly quicker on two threads than on one, so this is how the
scaled-down experiments use every core.
"""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import suppress
from typing import TypeVar

import psutil

# Unlike the standard library's, these processes do not run the user's script again.
from loky import ProcessPoolExecutor

from vidspan import progress
from vidspan.errors import VidspanError

T = TypeVar("T")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def side_by_side(jobs: Mapping[str, Callable[[], T]], processes: int) -> dict[str, T]:
    """What each job returns. Its name heads its messages, and the first error stops them all."""
    processes = min(processes, len(jobs))
    if processes <= 1:
        return {name: job() for name, job in jobs.items()}
    pool = ProcessPoolExecutor(
        processes, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    try:
        futures = {name: pool.submit(_do, name, job) for name, job in jobs.items()}
        for future in as_completed(futures.values()):
            future.result()
        return {name: future.result() for name, future in futures.items()}
    except BrokenExecutor as error:
        raise VidspanError(
            "One of the experiment's processes was ended, perhaps for lack of memory. Give the "
            "same command to continue; with OMP_NUM_THREADS=1 it trains one model at a time."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Ctrl-C is the parent's to answer. If that is killed, no run may stay locked behind it."""

    def end_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _do(name: str, job: Callable[[], T]) -> T:
    progress.speak_as(name)
    return job()

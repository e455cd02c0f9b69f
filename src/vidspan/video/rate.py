"""`--video-fps`: the rate at which a job plays its videos, whatever they state."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from vidspan.errors import InputError
from vidspan.video.info import check_fps

ASSUMED_FPS = 25

# One value for the process, not a context variable: a job decodes in threads of several pools.
_lock = threading.Lock()
_given: list[float] = []


@contextmanager
def assuming(fps: float | None) -> Iterator[None]:
    """Inside the block, every video plays at `fps`. None changes nothing."""
    if fps is None:
        yield
        return
    check_fps(fps)
    with _lock:
        if _given and _given[0] != fps:
            raise InputError(
                f"Another job in this process reads videos at --video-fps {_given[0]:g}, so this"
                f" one cannot read them at {fps:g}. Run the two one after the other."
            )
        _given.append(float(fps))
    try:
        yield
    finally:
        with _lock:
            _given.pop()


def given_fps(remembered: float | None = None) -> float | None:
    """What `--video-fps` says for this job, or else what a model remembers of it."""
    with _lock:
        return _given[0] if _given else remembered

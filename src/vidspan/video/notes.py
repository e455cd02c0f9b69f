"""The sentences of `VideoInfo.notes`: what was assumed about a video, and where its clock jumps."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vidspan.video.rate import ASSUMED_FPS
from vidspan.video.timestamps import find_gaps

_MOST_NAMED = 3
# These two are usually true of every video of a collection.
_RATE = "states"
_DEPTH = "holds values"


def unstated_rate(given: float | None) -> str:
    if given:
        return f"{_RATE} no frame rate, so it plays at --video-fps {given:g}."
    return f"{_RATE} no frame rate, so {ASSUMED_FPS} a second is assumed. --video-fps sets another."


def own_rate(given: float) -> str:
    return f"{_RATE} its own frame rate, so --video-fps {given:g} does not apply to it."


def assumed_depth(bits: int) -> str:
    return f"{_DEPTH} that are taken to have {bits} bits, so {2**bits - 1:,} is white."


def of_clock(times: np.ndarray, restart_seconds: np.ndarray) -> Iterator[str]:
    """`times` (frames,) are the seconds at which the frames appear."""
    if times[0]:
        yield (
            f"starts between keyframes, so it has no frames from 0 to {_time(times[0])} s. "
            "Its first whole picture fills that gap, and later times are true."
        )
    before, usual = find_gaps(times)
    if gaps := [(times[n] + usual, times[n + 1]) for n in before]:
        longest = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_MOST_NAMED])
        named = ", ".join(f"from {_time(start)} to {_time(end)} s" for start, end in longest)
        yield (
            f"has a gap with no frames {named}{_more(len(gaps))}. "
            "The picture before a gap stays on screen, and later times are true."
        )
    if len(restart_seconds):
        named = ", ".join(f"{_time(time)} s" for time in restart_seconds[:_MOST_NAMED])
        yield (
            f"has a clock that jumps at {named}{_more(len(restart_seconds))}, as where recordings "
            "were joined. The parts play one after the other, without any gap that lay between "
            "them."
        )


def pages_left_out(count: int) -> str:
    return f"has pages of another size than its first, and these are left out ({count} in all)."


def is_depth(note: str) -> bool:
    return note.startswith(_DEPTH)


def sentence(path: Path, note: str) -> str:
    """A note that stands alone. It names no file if it would be repeated for a whole collection."""
    return f"A video {note}" if note.startswith((_RATE, _DEPTH)) else f"{path}: {note}"


def _time(seconds: float) -> str:
    return f"{seconds:.2f}".rstrip("0").rstrip(".")


def _more(count: int) -> str:
    return f" and in {count - _MOST_NAMED} more places" if count > _MOST_NAMED else ""

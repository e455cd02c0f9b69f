"""The sentences of `VideoInfo.notes`: what was assumed about a video, and where its clock jumps."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

_MOST_NAMED = 3
# These two are usually true of every video of a collection.
_RATE = "states"
_DEPTH = "holds values"


def assumed_rate(fps: float) -> str:
    return f"{_RATE} no frame rate, so {fps:g} a second is assumed. --video-fps sets another."


def given_rate(fps: float) -> str:
    return f"{_RATE} no frame rate, so it plays at --video-fps {fps:g}."


def own_rate(given: float) -> str:
    return f"{_RATE} its own frame rate, so --video-fps {given:g} does not apply to it."


def assumed_depth(bits: int) -> str:
    return f"{_DEPTH} that are taken to have {bits} bits, so {2**bits - 1:,} is white."


def late_start(seconds: float) -> str:
    return (
        f"starts between keyframes, so it has no frames from 0 to {_time(seconds)} s. "
        "Its first whole picture fills that gap, and later times are true."
    )


def gaps(stretches: Sequence[tuple[float, float]]) -> str:
    """Each stretch is a start and an end in seconds."""
    longest = sorted(sorted(stretches, key=lambda gap: gap[0] - gap[1])[:_MOST_NAMED])
    named = ", ".join(f"from {_time(start)} to {_time(end)} s" for start, end in longest)
    return (
        f"has a gap with no frames {named}{_more(len(stretches))}. "
        "The picture before a gap stays on screen, and later times are true."
    )


def restarts(seconds: Sequence[float]) -> str:
    named = ", ".join(f"{_time(time)} s" for time in seconds[:_MOST_NAMED])
    return (
        f"has a clock that jumps at {named}{_more(len(seconds))}, as where recordings were joined. "
        "The parts play one after the other, without any gap that lay between them."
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

"""The sentences of `VideoInfo.notes`: what was assumed about a video, and where its clock jumps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vidspan.video.bit_depth import FULL_BITS
from vidspan.video.clock import ASSUMED_FPS
from vidspan.video.info import VideoInfo
from vidspan.video.timestamps import Stretch

_MOST_NAMED = 3
# These two are usually true of every video of a collection.
_RATE = "states"
_DEPTH = "holds values"


def of_rate(stated: float | None, given: float | None) -> Iterator[str]:
    if not stated and given:
        yield f"{_RATE} no frame rate, so it plays at --video-fps {given:g}."
    elif not stated:
        yield (
            f"{_RATE} no frame rate, so {ASSUMED_FPS} a second is assumed. "
            "--video-fps sets another."
        )
    elif given and abs(stated / given - 1) > 0.002:
        yield f"{_RATE} {stated:.3g} frames a second, but plays at --video-fps {given:g}."


def of_depth(bits: int | None) -> Iterator[str]:
    if bits and bits != FULL_BITS:
        yield f"{_DEPTH} that fit in {bits} bits. A model reads all videos at its data set's depth."


def at_depth(info: VideoInfo, bits: int | None) -> Iterator[str]:
    """A video's notes where it is read with this many bits."""
    yield from (note for note in info.notes if not note.startswith(_DEPTH))
    if info.bits and bits and info.bits > bits:
        yield f"{_DEPTH} above {2**bits - 1:,}, the model's white, so its bright parts are lost."
    elif info.bits and bits and bits != FULL_BITS:
        yield f"{_DEPTH} that are taken to have {bits} bits, so {2**bits - 1:,} is white."


def of_clock(gaps: Sequence[Stretch], restart_seconds: np.ndarray) -> Iterator[str]:
    if gaps:
        longest = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_MOST_NAMED])
        named = ", ".join(f"from {_time(start)} to {_time(end)} s" for start, end in longest)
        yield f"has a gap with no frames {named}{_more(len(gaps))}. A gap is unscored time."
    if len(restart_seconds):
        named = ", ".join(f"{_time(time)} s" for time in restart_seconds[:_MOST_NAMED])
        yield (
            f"has a clock that jumps at {named}{_more(len(restart_seconds))}, as where recordings "
            "were joined. The parts play one after the other, without any gap that lay between "
            "them."
        )


def pages_left_out(count: int) -> str:
    return f"has pages of another size than its first, and these are left out ({count} in all)."


def sentence(path: Path, note: str) -> str:
    """A note that stands alone. It names no file if it would be repeated for a whole collection."""
    return f"A video {note}" if note.startswith((_RATE, _DEPTH)) else f"{path}: {note}"


def _time(seconds: float) -> str:
    return f"{seconds:.2f}".rstrip("0").rstrip(".")


def _more(count: int) -> str:
    return f" and in {count - _MOST_NAMED} more places" if count > _MOST_NAMED else ""

"""Segments as WebVTT subtitles, which a player shows over the video."""

from __future__ import annotations

import html
from collections.abc import Iterable
from pathlib import Path

from vidspan.inference.segments import FoundSegment
from vidspan.labels.labelled import Arena
from vidspan.progress import printable


def write_subtitles(path: Path, segments: Iterable[FoundSegment], note: str = "") -> None:
    """One cue for each segment, given in order of start. Players do not show the `note`."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.write(f"WEBVTT\n\nNOTE {_plain(note)}\n" if note else "WEBVTT\n")
        for one in segments:
            whose = Arena(path, one.arena, one.track).part
            text = _plain(f"{whose}: {one.label}" if whose else one.label)
            file.write(f"\n{_clock(one.start_seconds)} --> {_clock(one.end_seconds)}\n{text}\n")


def _plain(text: str) -> str:
    """A line break would end the cue, and `<` or `-->` would be read as markup."""
    return html.escape(printable(text).replace("\n", "\\n"), quote=False)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"

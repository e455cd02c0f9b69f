"""What a label file cannot say for itself."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.readers.column_option import FIXED_FRAMES, parse_columns


@dataclass(frozen=True)
class ReadOptions:
    videos: Path | None = None
    """The folder that holds the videos, if they are not where the label file says."""
    tier: tuple[str, ...] = ()
    """The ELAN tiers, BORIS subjects, VIA attributes, Label Studio controls or sheets to read."""
    label_fps: float | None = None
    """The rate at which labels count frames, if they do not count the video's own."""
    point_seconds: float = 0.5
    """The length of the segment around a point event."""
    modifiers: bool = False
    """Whether a BORIS behaviour with each of its modifiers is a class of its own."""
    columns: Mapping[str, str] | str | None = field(default=None, hash=False)
    """Which column holds what: `{"video": "File", "start": "In"}` or `"video=File,start=In"`."""
    video_fps: float | None = None
    """The rate at which the videos were recorded, whatever they state."""
    rater: str | None = None
    """Whose labels to use, where a video has several raters."""

    def __post_init__(self) -> None:
        for flag, value in (
            ("--label-fps", self.label_fps),
            ("--point-seconds", self.point_seconds),
            ("--video-fps", self.video_fps),
        ):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{flag} must be above 0; got {value}.")
        if parse_columns(self.columns).unit == FIXED_FRAMES and self.label_fps is None:
            raise InputError(f"--columns unit={FIXED_FRAMES} needs their rate as --label-fps.")

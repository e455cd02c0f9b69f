"""Where each subject of a video is in each stored frame."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vidspan.errors import InputError, unknown
from vidspan.labels.names import fold
from vidspan.video.info import VideoError
from vidspan.video.view import Crop


class TrackingError(VideoError):
    """A video that can be read, but in which no subject can be followed."""


class Swap(NamedTuple):
    """A frame from which two tracks may each have the other's subject."""

    frame: int
    first: str
    second: str


@dataclass(frozen=True, eq=False)
class Track:
    """Lengths are in pixels of the whole picture as a player shows it."""

    name: str
    boxes: np.ndarray
    """(frames, 4): the x and y of the body's centre, its width and its height. Never NaN."""
    seen: np.ndarray
    """(frames,) bool: False where the box was filled in."""
    keypoints: np.ndarray | None = None
    """(frames, points, 2): x and y, which are NaN where a point is missing."""

    @classmethod
    def filled(cls, name: str, boxes: np.ndarray, keypoints: np.ndarray | None = None) -> Track:
        """Rows of NaN are bridged by a straight line, or take the first or last known box."""
        seen, frames = np.isfinite(boxes).all(1), np.arange(len(boxes))
        columns = [np.interp(frames, frames[seen], column[seen]) for column in boxes.T]
        return cls(name, np.stack(columns, 1, dtype=np.float32), seen, keypoints)

    @property
    def centres(self) -> np.ndarray:
        return self.boxes[:, :2]

    @property
    def sizes(self) -> np.ndarray:
        return self.boxes[:, 2:]

    @cached_property
    def length(self) -> float:
        """The usual longer side of its box."""
        return max(1.0, float(np.median(self.sizes[self.seen | ~self.seen.any()].max(1))))


@dataclass(frozen=True, eq=False)
class Tracks:
    """All of one video. Its size is 0 where their file does not state it."""

    width: int
    height: int
    seconds: np.ndarray
    """(frames,) when each stored frame appears."""
    tracks: tuple[Track, ...]
    swaps: tuple[Swap, ...] = ()
    keypoint_names: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [track.name for track in self.tracks]

    def named(self, name: str) -> Track:
        if name not in self.names:
            raise unknown("track", name, self.names)
        return self.tracks[self.names.index(name)]

    def within(self, crop: Crop | None) -> Tracks:
        """Those that are mostly in this part of the picture."""
        if crop is None:
            return self
        corner, size = (crop.x, crop.y), (crop.width, crop.height)
        places = ((np.median(track.centres, 0) - corner) / size for track in self.tracks)
        inside = (bool(((place >= 0) & (place < 1)).all()) for place in places)
        kept = {
            track.name: track for track, is_in in zip(self.tracks, inside, strict=True) if is_in
        }
        swaps = (swap for swap in self.swaps if {swap.first, swap.second} <= kept.keys())
        return replace(self, tracks=tuple(kept.values()), swaps=tuple(swaps))

    def renamed(self, old: str, new: str) -> Tracks:
        track, new = self.named(old), new.strip()
        if not new or not new.isprintable():
            raise InputError("A track's name must be one line of text.")
        if fold(new) in {fold(name) for name in self.names if name != old}:
            raise InputError(f"There is a track named {new!r} already. Choose another name.")
        tracks = (replace(each, name=new) if each is track else each for each in self.tracks)
        return replace(self, tracks=tuple(tracks), swaps=self._swaps_with({old: new}, 0))

    def swapped(self, first: str, second: str, from_frame: int) -> Tracks:
        """Each of the two follows the other's subject from this frame on."""
        if first == second or not 0 <= from_frame < len(self.seconds):
            raise InputError(
                f"A swap needs two different tracks and a frame from 0 to {len(self.seconds) - 1}."
            )
        others = {first: self.named(second), second: self.named(first)}

        def spliced(track: Track) -> Track:
            other = others.get(track.name, track)
            parts = {
                name: np.concatenate([before[:from_frame], getattr(other, name)[from_frame:]])
                for name in ("boxes", "seen", "keypoints")
                if (before := getattr(track, name)) is not None
            }
            return Track(track.name, **parts)

        swaps = self._swaps_with({first: second, second: first}, from_frame)
        return replace(self, tracks=tuple(map(spliced, self.tracks)), swaps=swaps)

    def _swaps_with(self, names: dict[str, str], from_frame: int) -> tuple[Swap, ...]:
        return tuple(
            Swap(frame, *(names.get(name, name) if frame >= from_frame else name for name in pair))
            for frame, *pair in self.swaps
        )

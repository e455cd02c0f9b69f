"""An array of frames, which is read as a file of those frames would be."""

from __future__ import annotations

import hashlib
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

import av
import numpy as np

from vidspan.errors import InputError
from vidspan.video.clock import middle_seconds
from vidspan.video.fit import Orientation, check_rgb, fitter_for
from vidspan.video.info import VideoInfo, check_fps, slack_seconds
from vidspan.video.view import View

FrameArray = np.ndarray | Sequence[np.ndarray]
"""uint8 RGB, (frames, height, width, 3), or a list of such frames."""


def is_frames(video: object) -> bool:
    """Whether this is one video's frames, as opposed to a path or to several videos."""
    if isinstance(video, np.ndarray):
        return video.dtype.kind not in "OU" and video.ndim < 5
    first = video[0] if isinstance(video, list | tuple) and video else None
    return isinstance(first, np.ndarray) and first.ndim < 4


class Frames:
    """`path` is only the name that results and messages give it."""

    def __init__(self, frames: FrameArray, fps: float, name: str = "frames") -> None:
        check_fps(fps)
        if isinstance(frames, np.ndarray) and (frames.ndim != 4 or not len(frames)):
            raise InputError(
                "An array of frames must be uint8 RGB of shape (frames, height, width, 3); got "
                f"{frames.dtype} of shape {frames.shape}."
            )
        for frame in frames:
            check_rgb(frame)
            if frame.shape != frames[0].shape:
                raise InputError(f"Frames differ in shape: {frames[0].shape} and {frame.shape}.")
        self.path, self._frames, self._fps = Path(name), frames, fps
        height, width = frames[0].shape[:2]
        self.info = VideoInfo(len(frames), width, height, len(frames) / fps)
        self.starts = np.arange(len(frames)) / fps

    def fingerprint(self) -> str:
        content = hashlib.sha256(repr(self.info).encode())
        for frame in self._frames:
            content.update(frame.tobytes())
        return content.hexdigest()

    def read(
        self, view: View, fps: float | None, indices: Iterable[int]
    ) -> Generator[np.ndarray, None, None]:
        """As `read_indices`."""
        fitter, slack = (
            fitter_for(self.path, view, self.info, Orientation()),
            slack_seconds(self.info),
        )
        for index in indices:
            number = index if fps is None else int((middle_seconds(index, fps) + slack) * self._fps)
            number = min(number, len(self._frames) - 1)
            rgb = np.ascontiguousarray(self._frames[number])
            yield fitter.stored(av.VideoFrame.from_ndarray(rgb, "rgb24"), number)

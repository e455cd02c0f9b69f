"""Frames for the page, as JPEG. Training's decoder makes them, so they are the frames it reads."""

from __future__ import annotations

import io
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from vidspan.video.decode import VideoInfo, frame_starts, probe, read_indices, read_stills
from vidspan.video.info import slack_seconds
from vidspan.video.seek import keyframes_before
from vidspan.video.view import Crop, View

_OPEN_DECODERS = 4
_QUALITY = 88
# A frame this soon after its keyframe comes about as quickly as the keyframe would.
_SOON_FRAMES = 30
_CLIP_WIDTH, _CLIP_FPS, _CLIP_FRAMES = 256, 12, 48


class _Decoder:
    """Stays open between requests, so that playing on needs no seek."""

    def __init__(self, path: Path, view: View) -> None:
        self.place, self.at = (path, view), 0
        self.frames = read_indices(path, view, None, iter(lambda: self.at, None))

    def read(self, number: int) -> np.ndarray:
        self.at = number
        return next(self.frames)


class Pictures:
    """For any thread. A run of pictures has each one's size in four bytes before it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Decoder] = []
        self._scanning: dict[Path, threading.Lock] = defaultdict(threading.Lock)

    def info(self, path: Path) -> VideoInfo:
        """A long video is scanned once, however many requests are waiting for it."""
        with self._scanning[path]:
            return probe(path)

    def clock(self, path: Path) -> bytes:
        """float64: the width, the height, `slack_seconds`, each frame's start, and the end."""
        info = self.info(path)
        head = info.width, info.height, slack_seconds(info), 0
        times = np.append(frame_starts(path)[1:], info.seconds).round(6)
        return np.concatenate([head, times]).astype("<f8").tobytes()

    def frames(self, path: Path, crop: Crop | None, width: int, numbers: Sequence[int]) -> bytes:
        """The stored frames with these ascending numbers, at most `width` wide."""
        info = self.info(path)
        place, numbers = (path, _view(info, crop, width)), [n for n in numbers if n < info.frames]
        if not numbers:
            return b""
        with self._lock:
            usable = (each for each in self._idle if each.place == place and each.at <= numbers[0])
            if decoder := max(usable, key=lambda each: each.at, default=None):
                self._idle.remove(decoder)
        decoder = decoder or _Decoder(*place)
        run = b"".join(_packed(decoder.read(number)) for number in numbers)
        with self._lock:
            spare, self._idle = self._idle[: 1 - _OPEN_DECODERS], self._idle[1 - _OPEN_DECODERS :]
            self._idle.append(decoder)
        _close(spare)
        return run

    def nearby(self, path: Path, crop: Crop | None, width: int, number: int) -> bytes:
        """The keyframe before a frame, to show while that is decoded. Nothing if it is no help."""
        info, starts = self.info(path), frame_starts(path)
        for seconds in keyframes_before(path, starts[number]) if number < info.frames else ():
            key = int(np.abs(starts - seconds).argmin())
            if number - key > _SOON_FRAMES:
                return _packed(*read_indices(path, _view(info, crop, width), None, [key]))
        return b""

    def clip(self, path: Path, crop: Crop | None) -> bytes:
        """Its length as a float64, and then small frames spread evenly over the video."""
        info = self.info(path)
        count = min(info.frames, _CLIP_FRAMES, max(1, round(info.seconds * _CLIP_FPS)))
        seconds = (np.arange(count) + 0.5) * info.seconds / count
        stills = read_stills(path, _view(info, crop, _CLIP_WIDTH), seconds.tolist())
        return np.array(info.seconds, "<f8").tobytes() + b"".join(map(_packed, stills))

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        _close(idle)


def _close(decoders: Sequence[_Decoder]) -> None:
    for decoder in decoders:
        decoder.frames.close()


def _view(info: VideoInfo, crop: Crop | None, width: int) -> View:
    whole = crop or info
    scale = min(1, width / max(whole.width, whole.height))
    size = (max(1, round(side * scale)) for side in (whole.width, whole.height))
    return View(next(size), next(size), "stretch", crop)


def _packed(picture: np.ndarray) -> bytes:
    file = io.BytesIO()
    # A small picture is shown enlarged, where the usual losses would be plain to see.
    is_small = max(picture.shape) < _CLIP_WIDTH
    quality, subsampling = (97, 0) if is_small else (_QUALITY, 2)
    Image.fromarray(picture).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return file.tell().to_bytes(4, "little") + file.getvalue()

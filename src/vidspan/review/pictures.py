"""Frames for the page, as JPEG. Training's decoder makes them, so they are the frames it reads."""

from __future__ import annotations

import functools
import io
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from vidspan.review.proxy import Proxy, give_way
from vidspan.video.cache import FrameCache
from vidspan.video.decode import (
    VideoInfo,
    file_state,
    frame_edges,
    keyframes,
    probe,
    read_indices,
    read_stills,
)
from vidspan.video.info import VideoError, slack_seconds
from vidspan.video.view import Crop, View

_OPEN_DECODERS = 4
_QUALITY = 88
# A frame this soon after its keyframe comes about as quickly as the keyframe would.
_SOON_FRAMES = 30
_CLIP_WIDTH, _CLIP_FPS, _CLIP_FRAMES = 256, 12, 48


class _Decoder:
    """Stays open between requests, so that playing on needs no seek."""

    def __init__(self, proxy: Proxy) -> None:
        self.proxy, self.at = proxy, 0
        self.frames = read_indices(proxy.path, proxy.view, None, iter(lambda: self.at, None))

    def read(self, number: int) -> np.ndarray:
        self.at = number
        return next(self.frames)


class Pictures:
    """For any thread. A run of pictures has each one's size in four bytes before it."""

    def __init__(self, cache: FrameCache | None = None, video_fps: float | None = None) -> None:
        cache, self._video_fps = cache or FrameCache(), video_fps
        self._changed = threading.Condition()
        self._idle: list[_Decoder] = []
        self._scanning: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        # A video that has been replaced has another state, and so gets another proxy.
        self._proxy = functools.lru_cache(2)(lambda path, view, _: Proxy(path, view, cache))
        self._shown: tuple[Proxy, int] | None = None
        self._requests, self._copier = 0, threading.Thread()

    def info(self, path: Path) -> VideoInfo:
        """A long video is scanned once, however many requests are waiting for it."""
        with self._scanning[path]:
            return probe(path, video_fps=self._video_fps)

    def clock(self, path: Path) -> bytes:
        """float64: the width, the height, `slack_seconds`, each frame's start, and the end."""
        info = self.info(path)
        head = info.width, info.height, slack_seconds(info), 0
        times = frame_edges(path, info.video_fps)[1:].round(6)
        return np.concatenate([head, times]).astype("<f8").tobytes()

    def frames(self, path: Path, crop: Crop | None, width: int, numbers: Sequence[int]) -> bytes:
        """The stored frames with these ascending numbers, at most `width` wide."""
        info = self.info(path)
        if not (numbers := [number for number in numbers if number < info.frames]):
            return b""
        proxy = self._proxy(path, _view(info, crop, width), file_state(path))
        with self._changed:
            self._requests += 1
            usable = (each for each in self._idle if each.proxy is proxy and each.at <= numbers[0])
            if decoder := max(usable, key=lambda each: each.at, default=None):
                self._idle.remove(decoder)
        try:
            decoder = decoder or _Decoder(proxy)
            copies = ((number, proxy.read(number)) for number in numbers)
            run = b"".join(
                _packed(decoder.read(n) if copied is None else copied) for n, copied in copies
            )
        finally:
            with self._changed:
                self._requests, self._shown = self._requests - 1, (proxy, numbers[0])
                self._changed.notify_all()
        with self._changed:
            spare, self._idle = self._idle[: 1 - _OPEN_DECODERS], self._idle[1 - _OPEN_DECODERS :]
            self._idle.append(decoder)
            if not self._copier.is_alive():
                self._copier = threading.Thread(target=self._copy, name="proxy", daemon=True)
                self._copier.start()
        _close(spare)
        return run

    def nearby(self, path: Path, crop: Crop | None, width: int, number: int) -> bytes:
        """The keyframe before a frame, to show while that is decoded. Nothing if it is no help."""
        info, keys = self.info(path), keyframes(path, self._video_fps)
        key = int(keys[keys <= min(number, info.frames)].max(initial=0))
        if not key + _SOON_FRAMES < number < info.frames:
            return b""
        return _packed(*read_indices(path, _view(info, crop, width), None, [key]))

    def clip(self, path: Path, crop: Crop | None) -> bytes:
        """Its length as a float64, and then small frames spread evenly over the video."""
        info = self.info(path)
        count = min(info.frames, _CLIP_FRAMES, max(1, round(info.seconds * _CLIP_FPS)))
        seconds = (np.arange(count) + 0.5) * info.seconds / count
        stills = read_stills(path, _view(info, crop, _CLIP_WIDTH), seconds.tolist())
        return np.array(info.seconds, "<f8").tobytes() + b"".join(map(_packed, stills))

    def wait(self) -> None:
        """Until the proxy of the video that was last shown is complete."""
        if self._copier.is_alive():
            self._copier.join()

    def close(self) -> None:
        with self._changed:
            idle, self._idle, self._shown = self._idle, [], None
        self.wait()
        _close(idle)

    def _copy(self) -> None:
        """Fills the proxy of whichever video was last shown, from the playhead onwards."""
        give_way()
        decoders: list[_Decoder] = []
        while (shown := self._shown) and (numbers := shown[0].next_piece(shown[1])):
            if not any(each.proxy is shown[0] and each.at <= numbers.start for each in decoders):
                _close(decoders)
                decoders.append(_Decoder(shown[0]))
            try:
                shown[0].keep(numbers, self._between_requests(decoders[0], numbers))
            except VideoError:
                _close(decoders)  # The damage is named when it is played.
        _close(decoders)

    def _between_requests(self, decoder: _Decoder, numbers: range) -> Iterator[np.ndarray]:
        for number in numbers:
            with self._changed:
                self._changed.wait_for(lambda: not self._requests)
            yield decoder.read(number)


def _close(decoders: list[_Decoder]) -> None:
    while decoders:
        decoders.pop().frames.close()


def _view(info: VideoInfo, crop: Crop | None, width: int) -> View:
    whole = crop or info
    scale = min(1, width / max(whole.width, whole.height))
    size = (max(1, round(side * scale)) for side in (whole.width, whole.height))
    return View(next(size), next(size), "stretch", crop, video_fps=info.video_fps)


def _packed(picture: np.ndarray) -> bytes:
    file = io.BytesIO()
    # A small picture is shown enlarged, where the usual losses would be plain to see.
    is_small = max(picture.shape) < _CLIP_WIDTH
    quality, subsampling = (97, 0) if is_small else (_QUALITY, 2)
    Image.fromarray(picture).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return file.tell().to_bytes(4, "little") + file.getvalue()

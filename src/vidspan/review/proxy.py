"""A copy of the frames that lie far behind their keyframe, in pieces that are quick to decode.

Reaching the 250th frame after a keyframe of 1080p video takes two cores most of a second, whatever
the decoder does. So while nobody asks for a picture, such frames are copied into the cache.
"""

from __future__ import annotations

import functools
import hashlib
import io
import os
import sys
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import av
import numpy as np

from vidspan.threads import DECODERS
from vidspan.video.cache import FrameCache
from vidspan.video.decode import file_state, keyframes, probe
from vidspan.video.store import Store
from vidspan.video.view import View

_PIECE_FRAMES = 32
# One core decodes this many in about 0.2 s.
_SOON_PIXELS = 65_000_000
_BITS_A_PIXEL = 0.15
_OPTIONS = {"preset": "ultrafast", "tune": "fastdecode", "crf": "20", "threads": "1"}
# Of the cache, which also holds what the model has read.
_MOST_SHARE = 0.25
_NICENESS = 15


def give_way() -> None:
    """Lowers the priority of this thread, and of those that it starts. Only Linux has that."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(_NICENESS)


class Proxy:
    """Of one video in one view. Any thread may read it, while one fills it."""

    def __init__(self, path: Path, view: View, cache: FrameCache) -> None:
        self.path, self.view, info = path, view, probe(path, video_fps=view.video_fps)
        self._store, self._frames = Store(cache.folder, cache.limit_bytes), info.frames
        self._name = ascii(("proxy", path.absolute(), file_state(path), view))
        self._piece_bits = round(_BITS_A_PIXEL * view.width * view.height * _PIECE_FRAMES)
        self._decoded = functools.lru_cache(maxsize=2)(self._decode)
        numbers, keys = np.arange(info.frames), np.union1d(keyframes(path, view.video_fps), 0)
        behind = numbers - keys[keys.searchsorted(numbers, "right") - 1]
        is_far = behind * info.width * info.height > _SOON_PIXELS * DECODERS
        self._pieces = np.unique(numbers[is_far] // _PIECE_FRAMES).tolist()
        self._room = _MOST_SHARE * cache.limit_bytes

    def read(self, number: int) -> np.ndarray | None:
        """None unless the frame has been copied."""
        piece, place = divmod(number, _PIECE_FRAMES)
        with suppress(KeyError):
            frame = self._decoded(piece)[place]
            return frame.to_ndarray(format="rgb24", width=self.view.width, height=self.view.height)
        return None

    def next_piece(self, number: int) -> range | None:
        """The frames of a piece to copy, at or after this frame if possible. Each comes once."""
        while self._pieces and self._room > 0:
            place = bisect_left(self._pieces, number // _PIECE_FRAMES) % len(self._pieces)
            piece, self._room = self._pieces.pop(place), self._room - self._piece_bits / 8
            if not self._store.has(self._key(piece)):
                return range(self._frames)[piece * _PIECE_FRAMES :][:_PIECE_FRAMES]
        return None

    def keep(self, numbers: range, pictures: Iterable[np.ndarray]) -> None:
        """`numbers` are from `next_piece`."""
        # A piece is given one second, so that a rate is a size.
        limits = dict.fromkeys(("maxrate", "bufsize"), str(max(self._piece_bits // 2, 10_000)))
        with av.open(file := io.BytesIO(), "w", format="h264") as container:
            stream = container.add_stream("libx264", _PIECE_FRAMES, _OPTIONS | limits)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height = (n + n % 2 for n in (self.view.width, self.view.height))
            for picture in pictures:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            container.mux(stream.encode(None))
        self._store.keep(self._key(numbers.start // _PIECE_FRAMES), file.getvalue())

    def _decode(self, piece: int) -> list[av.VideoFrame]:
        if not (kept := self._store.recall(self._key(piece))):
            raise KeyError(piece)
        decoder = av.CodecContext.create("h264", "r")
        packets = [*decoder.parse(kept), *decoder.parse(None), None]
        return [frame for packet in packets for frame in decoder.decode(packet)]

    def _key(self, piece: int) -> str:
        return hashlib.sha256(f"{self._name} {piece}".encode()).hexdigest()[:32]

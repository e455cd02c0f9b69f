"""Reading a video file that is still being written."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from threading import Event
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from vidspan import progress
from vidspan.video import bit_depth, notes, timestamps
from vidspan.video.container import open_video, packets
from vidspan.video.decode import file_errors, probe, read_views
from vidspan.video.fit import Orientation, fitter_for
from vidspan.video.info import VideoError, VideoInfo, count_frames, slack_seconds
from vidspan.video.rate import ASSUMED_FPS, given_fps
from vidspan.video.scan import RAW, UNTIMED, shown_size
from vidspan.video.tiff import STACK_SUFFIXES
from vidspan.video.view import View

_POLL_SECONDS = 0.02
_FORMATS = "To follow a recording live, record as Matroska, MPEG-TS or fragmented MP4."

Pictures = Generator[list[np.ndarray], None, None]


class _Tail:
    """A file whose `read` waits for more, until none has come for `idle_seconds`."""

    def __init__(self, file: BinaryIO, idle_seconds: float, stop: Event) -> None:
        self._file, self._idle_seconds, self._stop = file, idle_seconds, stop
        self.name, self._ended = file.name, False

    def read(self, size: int) -> bytes:
        until = time.monotonic() + self._idle_seconds
        while not (self._ended or self._stop.is_set()):
            if data := self._file.read(size):
                return data
            self._ended = time.monotonic() > until
            self._stop.wait(_POLL_SECONDS)
        return b""

    def has_index_last(self) -> bool:
        """Whether this is an MP4 file that says only at its end where its frames are."""
        place, kind = 0, b""
        while not place or kind in (b"ftyp", b"free", b"wide", b"skip", b"uuid"):
            self._file.seek(place)
            head = b""
            while len(head) < 8 and (more := self.read(8 - len(head))):
                head += more
            place, kind = place + max(int.from_bytes(head[:4]), 8), head[4:]
        self._file.seek(0)
        return kind == b"mdat"


class GrowingVideo(ExitStack):
    """Opening waits for the first frame. The video ends once the file has not grown for
    `idle_seconds`, or at `stop`."""

    info: VideoInfo
    """Of the first frame alone, unless the file could be read only when it was finished."""

    def __init__(self, path: Path, idle_seconds: float, stop: Event) -> None:
        super().__init__()
        self.path, self._stop, self._is_damaged = path, stop, False
        self.seconds = 0.0
        """How much has been read."""
        self.problem = ""
        """Why reading stopped before the file's end, if it did."""
        self._frames: Iterator[tuple[float, av.VideoFrame]] | None = None
        until = time.monotonic() + idle_seconds
        if not path.exists():
            progress.say(f"Waiting up to {idle_seconds:g} s for {path} to appear.")
        while not (path.exists() or stop.wait(_POLL_SECONDS) or time.monotonic() > until):
            pass
        if path.is_dir() or path.suffix.lower() in STACK_SUFFIXES:
            raise VideoError(path, f"is a set of pictures, which cannot be followed. {_FORMATS}")
        with ExitStack() as opened:
            with file_errors(path):
                tail = _Tail(opened.enter_context(path.open("rb", 0)), idle_seconds, stop)
                self._tail, is_live = tail, not tail.has_index_last()
            if is_live:
                container, stream = opened.enter_context(open_video(path, threads=False, file=tail))
                is_live = self._begin(container, stream)
            if not is_live:
                advice = _FORMATS if self._frames is None else "Its 16 bits need all its frames."
                progress.say(f"{path} can be read only when it is finished. {advice}")
                while tail.read(2**20):
                    pass
                self._frames, self.info = None, probe(path)
            self.push(opened.pop_all())

    def read(self, views: Sequence[View], fps: float | None) -> Pictures:
        """In each view, the frames that `read_frames` gives for the finished file."""
        return self._live(self._frames, views, fps) if self._frames else self._finished(views, fps)

    def _begin(self, container: InputContainer, stream: av.VideoStream) -> bool:
        frames = self._decode(container, stream)
        if (first := next(frames, None)) is None:
            raise VideoError(self.path, "has no frames that can be decoded.")
        self._orientation = Orientation.of(first[1])
        size = shown_size(self.path, first[1], float(stream.sample_aspect_ratio or 1))
        self.info = VideoInfo(1, *size, self._usual_seconds)
        self._frames = chain([first], frames)
        return not bit_depth.is_deep(first[1])

    def _decode(
        self, container: InputContainer, stream: av.VideoStream
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        """Each frame after its time, by the rules of `scan_file`."""
        kind, tick = container.format.name, float(stream.time_base or 1)
        usual = 1 / float(stream.guessed_rate or ASSUMED_FPS) / tick
        if unstated := kind in RAW and not stream.codec_context.framerate:
            tick, usual = 1 / (given_fps() or ASSUMED_FPS), 1
            progress.say(f"Note: {notes.sentence(self.path, notes.unstated_rate(given_fps()))}")
        self._usual_seconds = usual * tick
        # Where packets have no time to be shown at, frames take their times in turn.
        turns: deque[float] = deque()
        before: float | None = None
        offset, length, start, started = 0.0, usual, None, False
        for packet in chain(self._packets(container, stream), [None]):
            if packet is not None:
                counted = 0.0 if before is None else before + length
                stored = counted if unstated or packet.dts is None else packet.dts
                length = usual if unstated else packet.duration or usual
                if kind in ("mpegts", "mpeg") and before is not None:
                    offset += timestamps.continuous(np.array([before, stored]), usual, tick)[0][1]
                before = stored
                untimed = unstated or kind in UNTIMED or packet.pts is None
                ticks = (stored if untimed else packet.pts or 0) + offset
                started = started or packet.is_keyframe
                if not started:
                    start = ticks if start is None and not packet.is_discard else start
                    continue
                turns.extend([ticks] * untimed)
                packet.pts = round(ticks)
            for frame in self._frames_of(stream, packet):
                ticks = turns.popleft() if turns else frame.pts or 0
                start = ticks if start is None else start
                lasts = usual if unstated else frame.duration or usual
                self.seconds = max(self.seconds, round((ticks - start + lasts) * tick, 9))
                yield (ticks - start) * tick, frame

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        try:
            yield from packets(container, stream)
        except av.FFmpegError as error:
            if self._tail.read(1):
                self.problem = f"cannot be read beyond {self.seconds:.2f} s ({error.strerror})."

    def _frames_of(self, stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame]:
        """A recording goes on after damage, and its last packet may be cut short."""
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            frames = None
        is_damaged = frames is None or any(frame.is_corrupt for frame in frames)
        if is_damaged and not (self._is_damaged or self._stop.is_set()):
            self._is_damaged = True
            progress.say(
                f"Note: {self.path} is damaged or cut short at {self.seconds:.2f} s. The picture "
                "before any damage stays on screen."
            )
        return [frame for frame in frames or () if not frame.is_corrupt]

    def _live(
        self,
        frames: Iterator[tuple[float, av.VideoFrame]],
        views: Sequence[View],
        fps: float | None,
    ) -> Pictures:
        fitters = [fitter_for(self.path, view, self.info, self._orientation) for view in views]
        if fps is None:
            yield from ([fit(frame) for fit in fitters] for _, frame in frames)
            return
        slack, given = slack_seconds(self.info), 0
        _, shown = next(frames)
        for seconds, frame in chain(frames, [(None, shown)]):
            until, pictures = self.seconds if seconds is None else seconds, None
            while (given + 0.5) / fps + slack < until or (seconds is None and not given):
                if self._stop.is_set() and pictures:
                    break  # A wrong timestamp can make one frame last for days.
                pictures, given = pictures or [fit(shown) for fit in fitters], given + 1
                yield pictures
            shown = frame

    def _finished(self, views: Sequence[View], fps: float | None) -> Pictures:
        count = count_frames(self.info, fps)
        waiting: list[deque[np.ndarray]] = [deque() for _ in views]
        wanted, given = [(view, range(count)) for view in views], 0
        with closing(read_views(self.path, fps, wanted)) as pictures:
            for number, picture in pictures:
                waiting[number].append(picture)
                if all(waiting):
                    given += 1
                    self.seconds = self.info.seconds * given / count
                    yield [each.popleft() for each in waiting]
                    if self._stop.is_set():
                        return

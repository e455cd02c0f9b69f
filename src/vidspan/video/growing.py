"""Reading a video file that is still being written."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice, takewhile
from statistics import median
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from vidspan import progress
from vidspan.video import bit_depth, notes, timestamps
from vidspan.video.clock import ASSUMED_FPS, frame_position, middle_seconds
from vidspan.video.container import open_video, packets, sound_start
from vidspan.video.decode import file_errors, probe
from vidspan.video.fields import whole_frames
from vidspan.video.info import VideoError, VideoInfo, slack_seconds
from vidspan.video.scan import RAW, UNTIMED, shown_size
from vidspan.video.tail import FORMATS, Tail
from vidspan.video.view import View

# How many of the latest frames tell what a gap is, and what the usual step is.
_GAP_FRAMES, _STEP_FRAMES = 3000, 50
# A longer step back is no rounding or reordering, but another recording in the same file.
_BACK_SECONDS = 0.5


class Shot(NamedTuple):
    """One frame at the model's rate."""

    since: float
    """The end of the latest gap, or 0."""
    seconds: float
    """The middle of the time that it stands for."""
    seen: Any
    """What `read` was asked to make of it."""


Shots = Generator[Shot, None, None]
_Timed = Iterator[tuple[float, av.VideoFrame]]


class GrowingVideo(ExitStack):
    """Opening waits for the first frame. `view` is the model's, whose depth and rate apply."""

    info: VideoInfo
    """Of the first frame alone."""

    def __init__(self, tail: Tail, view: View) -> None:
        super().__init__()
        self.path, self._tail, self._view, self._is_damaged = tail.path, tail, view, False
        self.seconds = 0.0
        """How much has been read."""
        self.problem = ""
        """Why reading stopped before the file's end, if it did."""
        self._gaps: list[timestamps.Stretch] = []
        with file_errors(self.path):
            advice = FORMATS if tail.has_index_last() else ""
        with ExitStack() as opened:
            if not advice:
                file = opened.enter_context(open_video(self.path, threads=False, file=tail))
                if not self._begin(*file, view.bits):
                    advice = "Its 16 bits need all its frames."
            if advice:
                progress.say(f"{self.path} can be read only when it is finished. {advice}")
                while tail.read(2**20):
                    pass
                if tail.is_overwritten:
                    raise VideoError(self.path, "was started again before it was finished.")
                bits = view.bits or probe(tail.where(), video_fps=view.video_fps).bits
                self._begin(*opened.enter_context(open_video(tail.where(), threads=False)), bits)
            self._is_finished = bool(advice)
            self.push(opened.pop_all())

    def end_of_piece(self, since: float) -> float:
        """The start of the next gap, or the end of what has been read."""
        return next((start for start, _ in self._gaps if start > since), round(self.seconds, 3))

    def _begin(self, container: InputContainer, stream: av.VideoStream, bits: int | None) -> bool:
        """False if the frames are deep, and `bits` does not say how deep."""
        frames = self._on_the_clock(container, stream)
        if (first := next(frames, None)) is None:
            raise VideoError(self.path, "has no frames that can be decoded.")
        aspect = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio
        size = shown_size(self.path, first[1], float(aspect or 1))
        self.info = VideoInfo(1, *size, self._usual_seconds)
        self._frames: _Timed = chain([first], frames)
        if not bit_depth.is_deep(first[1]) or self._view.colours == "legacy":
            return True
        if bits not in (None, bit_depth.FULL_BITS):
            self._frames = (
                (seconds, bit_depth.to_frame(bit_depth.values(frame), bits))
                for seconds, frame in chain([first], frames)
            )
        return bits is not None

    def _on_the_clock(self, container: InputContainer, stream: av.VideoStream) -> _Timed:
        """Each frame after its time, by the rules of `scan_file`. Notes the gaps on the way."""
        is_stated = container.format.name not in RAW or stream.codec_context.framerate
        stated = float(stream.guessed_rate or ASSUMED_FPS) if is_stated else None
        given = self._view.video_fps
        self._usual_seconds = 1 / (given or stated or ASSUMED_FPS)
        self._say(notes.of_rate(stated, given))
        times: deque[float] = deque(maxlen=_GAP_FRAMES)
        steps: deque[float] = deque(maxlen=_STEP_FRAMES)
        before = latest = 0.0
        for stored, lasts, frame in self._decode(container, stream, stated):
            if stored < before - _BACK_SECONDS:
                self.problem = (
                    f"has a clock that goes back at {self.seconds:.2f} s, so it ends there."
                )
                return
            seconds = stored
            if given and times:
                steps.extend([stored - before] * (stored > before))
                count = round((stored - before) / median(steps)) if steps else 1
                seconds = times[-1] + max(count, 1) / given
            before, latest = stored, max(latest, seconds)
            times.append(seconds)
            if gap := _gap_before_the_last(times, self._usual_seconds):
                self._gaps.append((round(gap[0], 3), round(gap[1], 3)))
                self._say(notes.of_clock([gap], np.empty(0)))
            # In MP4, a gap's length may be stated of a frame that is shown after it.
            self.seconds = round(latest + (1 / given if given else lasts), 9)
            yield seconds, frame

    def _decode(
        self, container: InputContainer, stream: av.VideoStream, fps: float | None
    ) -> Iterator[tuple[float, float, av.VideoFrame]]:
        """Each frame after its time and length in seconds, as the file states them."""
        kind, unstated = container.format.name, fps is None
        tick = 1 / ASSUMED_FPS if unstated else float(stream.time_base or 1)
        usual = 1 / (fps or ASSUMED_FPS) / tick
        # Where packets have no time to be shown at, frames take their times in turn.
        turns: deque[float] = deque()
        before: float | None = None
        offset, length, start, lead, started = 0.0, usual, None, None, False
        for parts in chain(whole_frames(stream, self._packets(container, stream)), [[]]):
            if parts:
                packet = parts[0]
                self._tail.frames_from = min(self._tail.frames_from, packet.pos or math.inf)
                counted = 0.0 if before is None else before + length
                stored = counted if unstated or packet.dts is None else packet.dts
                length = usual if unstated else sum(part.duration or 0 for part in parts) or usual
                if kind in ("mpegts", "mpeg") and before is not None:
                    shift, restarts = timestamps.continuous(np.array([before, stored]), usual, tick)
                    offset += shift[1]
                    self._say(notes.of_clock((), np.array([self.seconds])[restarts[1:]]))
                before = stored
                untimed = unstated or kind in UNTIMED or packet.pts is None
                ticks = (stored if untimed else packet.pts or 0) + offset
                if lead is None and not packet.is_discard:
                    shown = (packet.pts or ticks) if kind == "mpeg" else ticks
                    lead = timestamps.lead_seconds(
                        shown * tick, sound_start(container), usual * tick
                    )
                started = started or packet.is_keyframe
                if not started:
                    start = ticks if start is None and not packet.is_discard else start
                    continue
                turns.extend([ticks] * untimed)
                for part in parts:
                    part.pts, part.duration = round(ticks), round(length)
            for frame in self._frames_of(stream, parts):
                ticks = turns.popleft() if turns else frame.pts or 0
                start = ticks if start is None else start
                lasts = usual if unstated else frame.duration or usual
                yield (ticks - start) * tick + (lead or 0), lasts * tick, frame

    def _say(self, said: Iterable[str]) -> None:
        for note in said:
            progress.say(f"Note: {notes.sentence(self.path, note)}")

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        try:
            yield from packets(container, stream)
        except av.FFmpegError as error:
            if self._tail.read(1):
                self.problem = f"cannot be read beyond {self.seconds:.2f} s ({error.strerror})."

    def _frames_of(self, stream: av.VideoStream, parts: list[av.Packet]) -> list[av.VideoFrame]:
        """No parts mean the end. A recording goes on after damage, and its end may be cut short."""
        try:
            frames = [frame for part in parts for frame in stream.decode(part)]
            frames += [] if parts else stream.decode(None)
        except av.InvalidDataError:
            frames = None
        is_damaged = frames is None or any(frame.is_corrupt for frame in frames)
        if is_damaged and not (self._is_damaged or self._tail.stop.is_set()):
            self._is_damaged = True
            progress.say(
                f"Note: {self.path} is damaged or cut short at {self.seconds:.2f} s. The picture "
                "before any damage stays on screen."
            )
        return [frame for frame in frames or () if not frame.is_corrupt]

    def read(self, look: Callable[[av.VideoFrame], object], fps: float | None) -> Shots:
        """Looks at the frames that `read_frames` picks of the finished file, outside its gaps."""
        frames = self._frames
        if self._is_finished:  # No `Tail` ends it then.
            frames = chain(
                islice(frames, 1), takewhile(lambda _: not self._tail.stop.is_set(), frames)
            )
        slack, number, (start, shown) = slack_seconds(self.info), 0, next(frames)
        for seconds, frame in chain(frames, [(None, shown)]):
            since = next((end for _, end in reversed(self._gaps) if end <= round(start, 3)), 0.0)
            until = self.seconds if seconds is None else seconds
            if self._gaps and self._gaps[-1][0] > since:
                until = self._gaps[-1][0]
            if fps is None:
                yield Shot(since, (start + until) / 2, look(shown))
            else:
                number = max(number, math.ceil(round(frame_position(since, fps), 6)))
                while middle_seconds(number, fps) + slack < until or (
                    seconds is None and not number
                ):
                    yield Shot(since, min(middle_seconds(number, fps), until), look(shown))
                    number += 1
            start, shown = start if seconds is None else seconds, frame


def _gap_before_the_last(times: deque[float], usual_seconds: float) -> timestamps.Stretch | None:
    """By the rule for files, which measures a step against the others."""
    if len(times) == 1:
        return next(iter(timestamps.find_gaps(np.array(times))), None)
    if times[-1] - times[-2] > 2 * usual_seconds:
        for start, end in timestamps.find_gaps(np.array(times) - times[0])[-1:]:
            if times[0] + start > times[-2]:
                return times[0] + start, times[0] + end
    return None

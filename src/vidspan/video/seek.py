"""Decoding chosen frames of a file, with seeks over the stretches between them."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import av

from vidspan.video.container import damaged, open_video, packets
from vidspan.video.fields import whole_frames
from vidspan.video.info import VideoError
from vidspan.video.scan import Scan, decode_numbered
from vidspan.video.skipping import Wanted, can_skip, pass_over

# A seek reopens the file, which is worth it only to save more frames than this.
_SEEK_FRAMES = 64
# Older codecs use packets without a picture to mean "as before". In these, a picture is lost.
_PICTURE_IN_EVERY_PACKET = frozenset({"h264", "hevc", "vp9", "libdav1d"})

_Numbered = Generator[tuple[int, av.VideoFrame], None, None]


class _MissedKeyframe(Exception):
    """The container's own seek did not lead to the keyframe."""


def pick_frames(
    path: Path, scan: Scan, numbers: Iterable[int], *, planned: bool = True
) -> Generator[av.VideoFrame, None, None]:
    """The frames with these numbers, as `Wanted` takes them. A repeat is the same object."""
    wanted = Wanted(numbers, planned)
    try:
        yield from _pick(path, scan, wanted)
    except VideoError:
        if not wanted.skipped:
            raise
        # Only decoding every frame tells damage from a stream that does not bear skipping.
        wanted.may_skip = False
        yield from _pick(path, scan, wanted)


def _pick(path: Path, scan: Scan, wanted: Wanted) -> Generator[av.VideoFrame, None, None]:
    run: _Numbered | None = None
    at = -1
    try:
        for number in wanted:
            if run is None or (
                number - at > _SEEK_FRAMES
                and scan.key_frames[_key_before(scan, number)] - at > _SEEK_FRAMES
            ):
                if run is not None:
                    run.close()
                run, frame = _start_at(path, scan, number, wanted)
            elif number > at:
                frame = _advance(path, run, number)
            at = number
            yield frame
    finally:
        if run is not None:
            run.close()


def _key_before(scan: Scan, number: int) -> int:
    return max(0, int(scan.key_frames.searchsorted(number, "right")) - 1)


def _advance(path: Path, run: _Numbered, number: int) -> av.VideoFrame:
    for found, frame in run:
        if found == number:
            return frame
        if found > number:
            break
    raise damaged(path, f"frame {number} is missing")


def _start_at(
    path: Path, scan: Scan, number: int, wanted: Wanted
) -> tuple[_Numbered, av.VideoFrame]:
    """Frame `number`, and the run of the frames after it."""
    nearest = _key_before(scan, number)
    # Not everything marked as a keyframe gives a whole picture at once, so there are fallbacks.
    for key in (nearest, nearest - 1, nearest - 4):
        if key <= 0:
            break
        for seek in (True, False):
            run = _decode(path, scan, key, wanted, seek=seek)
            try:
                return run, _advance(path, run, number)
            except _MissedKeyframe:
                continue
            except VideoError:
                run.close()
                break
    run = _decode(path, scan, 0, wanted, seek=False)
    return run, _advance(path, run, number)


def _decode(path: Path, scan: Scan, key: int, wanted: Wanted, *, seek: bool) -> _Numbered:
    """Numbered frames from a keyframe to the end. Those not `wanted` may be left out."""
    total = scan.info.frames
    with open_video(path, threads=True) as (container, stream):
        first_packet = int(scan.key_packets[key])
        if seek:
            source = whole_frames(stream, _seek(container, stream, scan.key_marks[key].tolist()))
        else:
            source = islice(whole_frames(stream, packets(container, stream)), first_packet, None)
        strict = stream.codec_context.name in _PICTURE_IN_EVERY_PACKET
        at = int(scan.key_frames[key]) - 1 if key else -1
        held = None
        skips = wanted.may_skip and scan.delay is None and can_skip(stream.codec_context)

        def is_spare(packet: int) -> bool:
            shown = int(scan.frame_of_packet[packet]) if packet < len(scan.frame_of_packet) else -1
            spare = skips and shown >= 0 and packet > first_packet and shown not in wanted
            wanted.skipped |= spare
            return spare

        with closing(_frames(stream, source, first_packet, is_spare)) as frames:
            for frame in frames:
                number = _frame_number(scan, frame, at if held or not key else None)
                if not at < number < total:
                    continue
                hurried = skips and wanted.skipped
                if frame.is_corrupt:
                    raise damaged(path, f"at {scan.times[number]:.2f} s")
                if held is not None and number > at + 1 and not hurried:
                    yield from _repeat(path, scan, held, range(at + 1, number), strict)
                at, held = number, frame
                yield number, frame
        if held is not None and not (skips and wanted.skipped):
            yield from _repeat(path, scan, held, range(at + 1, total), strict)


def _frames(
    stream: av.VideoStream,
    source: Iterator[list[av.Packet]],
    first_packet: int,
    is_spare: Callable[[int], bool],
) -> Generator[av.VideoFrame, None, None]:
    """Decoded frames, whose timestamps are packet numbers."""
    for number, parts in enumerate(source, first_packet):
        if not pass_over(stream.codec_context, is_spare(number)):
            yield from decode_numbered(stream, parts, number)
    yield from stream.decode(None)


def _frame_number(scan: Scan, frame: av.VideoFrame, previous: int | None) -> int:
    """-1 for a frame that is not shown, or that cannot be placed just after a seek."""
    if scan.delay is None:
        known = frame.pts is not None and frame.pts < len(scan.frame_of_packet)
        return int(scan.frame_of_packet[frame.pts]) if known else -1
    following = -1 if previous is None else previous + 1
    return following if frame.dts is None else max(following, frame.dts - scan.delay)


def _repeat(
    path: Path, scan: Scan, frame: av.VideoFrame, numbers: range, strict: bool
) -> _Numbered:
    """`frame` again for the packets that gave no picture, as a player shows them."""
    # A field may lack its partner, and a decoder's delay may grow by one.
    excused = 1 if frame.interlaced_frame or scan.delay is not None else 0
    if strict and len(numbers) > excused:
        raise damaged(path, f"at {scan.times[numbers.start]:.2f} s")
    for number in numbers:
        yield number, frame


def _seek(
    container: av.container.InputContainer, stream: av.VideoStream, mark: list[float]
) -> Iterator[av.Packet]:
    """The packets from a keyframe on. It is known by its bytes, since seeks land only near it."""
    pts, dts, position, size = mark
    times = [time for time in (pts, dts) if not math.isnan(time)]
    if not times or math.isnan(position):
        raise _MissedKeyframe
    try:
        container.seek(int(min(times)) - 1, stream=stream)
        source = packets(container, stream)
        for packet in source:
            if (packet.pos, packet.size) == (position, size) and (
                packet.pts == pts or packet.dts == dts
            ):
                return chain([packet], source)
            if packet.pos is not None and packet.pos > position:
                break
    except av.FFmpegError as error:
        raise _MissedKeyframe from error
    raise _MissedKeyframe

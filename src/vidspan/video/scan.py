"""One pass over a file's packets, which finds its frames, their times and where to seek."""

from __future__ import annotations

import math
from array import array
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from vidspan.video import bit_depth, notes, timestamps
from vidspan.video.clock import ASSUMED_FPS
from vidspan.video.container import damaged, open_video, packets, sound_start
from vidspan.video.fields import whole_frames
from vidspan.video.fit import Orientation
from vidspan.video.info import VideoError, VideoInfo, check_size
from vidspan.video.truncation import has_broken_cluster, is_truncated

# Streams without a container. Only the codec can state their rate.
RAW = ("h264", "hevc", "mjpeg", "m4v", "mpegvideo")
# Their frames stay as long as their author chose.
_ANIMATIONS = ("gif", "apng")
# The demuxer flags a loss up to this many packets away from it.
_FLAG_REACH = 4
# A shorter loss is damage: no gap would tell of it.
_LEAST_LOSS_SECONDS = 0.5
# Containers that give few frames, or none, a time to be shown at. FFmpeg guesses the rest.
UNTIMED = ("avi", "asf", "mpeg")
_COLUMNS = ("pts", "dts", "duration", "position", "size", "key", "hidden", "corrupt", "parts")
_PACKET = np.dtype([(name, float) for name in _COLUMNS])


@dataclass(frozen=True)
class Scan:
    """Packets are numbered in the order of the file, and frames in the order they are shown.

    The two fields of a frame count as one packet.
    """

    info: VideoInfo
    orientation: Orientation
    times: np.ndarray
    """(frames,) seconds on a player's clock."""
    frame_of_packet: np.ndarray
    """(packets,) with -1 for one that is never shown."""
    key_packets: np.ndarray
    """(keyframes,) packet numbers."""
    key_frames: np.ndarray
    """(keyframes,) frame numbers, ascending."""
    key_marks: np.ndarray
    """(keyframes, 4): pts, dts, byte position and size, NaN where unknown."""
    delay: int | None
    """Where timestamps say nothing of reordering: packet `n + delay` brings out frame `n`."""


def scan_file(path: Path, given_fps: float | None) -> Scan:
    with open_video(path, threads=False) as (container, stream):
        format_name = container.format.name
        if is_truncated(path, format_name):
            raise damaged(path, "the file ends early")
        table, first = _read_packets(path, container, stream)
        listed = sum(entry.size > 0 for entry in stream.index_entries)
        tick = float(stream.time_base or 1)
        usual_ticks = 1 / float(stream.guessed_rate or ASSUMED_FPS) / tick
        states_rate = format_name not in RAW or bool(stream.codec_context.framerate)
        aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
        sound = sound_start(container)
        reorders = stream.codec_context.has_b_frames

    keys = np.flatnonzero(table["key"])
    key_marks = np.stack([table[name][keys] for name in ("pts", "dts", "position", "size")], 1)
    if format_name == "dhav":  # FFmpeg gives each of Dahua's frames a millisecond.
        table["duration"] = np.median(np.diff(table["pts"])) if len(table) > 1 else 0
    if not states_rate:
        tick, usual_ticks = 1 / ASSUMED_FPS, 1
        table["duration"], table["pts"], table["dts"] = 1, math.nan, math.nan
    shown = (table["hidden"] == 0) & (np.arange(len(table)) >= keys[0])
    in_file_order = shown.all() and bool(np.all(np.diff(table["pts"]) >= 0))
    untimed = format_name in UNTIMED or bool(np.isnan(table["pts"]).any())
    ticks = _decode_ticks(table, usual_ticks) if untimed else table["pts"].copy()
    restarts = np.zeros(len(table), bool)
    if format_name in ("mpegts", "mpeg"):
        decoded_at = _decode_ticks(table, usual_ticks)
        offsets, restarts = timestamps.continuous(decoded_at, usual_ticks, tick)
        ticks += offsets
    delay = None
    if reorders and (untimed or in_file_order):
        delay = len(table) if first.dts is None else first.dts
    else:
        # A recording that starts mid-stream has frames that depend on ones it lacks.
        shown &= ticks >= min(ticks[keys[0]], ticks[first.pts or 0])
        if format_name == "mpegts":
            shown &= ~_spoilt_by_gaps(table, (decoded_at + offsets) * tick, ticks)

    order = np.flatnonzero(shown)[np.argsort(ticks[shown], kind="stable")]
    if not len(order):
        raise VideoError(path, "has no frames.")
    if _has_lost_packets(path, format_name, table, listed, order, ticks[order]):
        raise damaged(path, "frames are missing or incomplete")
    frame_of_packet = np.full(len(table), -1, np.int32)
    frame_of_packet[order] = np.arange(len(order))
    # Players count from the first packet, even if it lacks the keyframe that it depends on.
    start = ticks[order[0]]
    if not table["hidden"][: keys[0]].all():
        start = min(start, ticks[np.argmin(table["hidden"])])
    # A program stream's ticks are times to decode at, which run ahead of those to show at.
    begins = np.fmax(start, table["pts"][0]) if format_name == "mpeg" else start
    lead = timestamps.lead_seconds(begins * tick, sound, usual_ticks * tick)
    times = (ticks[order] - start) * tick + lead
    last_seconds = (max(table["duration"][order[-1]], 0) or usual_ticks) * tick
    stated_fps: float | None = 1 / last_seconds
    if given_fps:
        times, stepped_fps = timestamps.at_rate(times, given_fps)
        stated_fps, last_seconds = stepped_fps or stated_fps, 1 / given_fps
    seconds = round(float(times[-1] + last_seconds), 9)

    gaps = () if format_name in _ANIMATIONS else timestamps.find_gaps(times)
    joins = times[ticks[order].searchsorted(ticks[restarts]).clip(max=len(order) - 1)]
    said = (
        *notes.of_rate(stated_fps if states_rate else None, given_fps),
        *notes.of_clock(gaps, joins),
    )
    bits = bit_depth.FULL_BITS if bit_depth.is_deep(first) else None
    width, height = shown_size(path, first, aspect)
    return Scan(
        info=VideoInfo(len(order), width, height, seconds, said, gaps, float(times[0]), bits),
        orientation=Orientation.of(first),
        times=times,
        frame_of_packet=frame_of_packet,
        key_packets=keys,
        key_frames=np.maximum.accumulate(frame_of_packet[keys]),
        key_marks=key_marks,
        delay=delay,
    )


def shown_size(path: Path, frame: av.VideoFrame, aspect: float) -> tuple[int, int]:
    """The width and height in a player. `aspect` is that of one pixel."""
    width, height = max(1, round(frame.width * aspect)), frame.height
    if Orientation.of(frame).transpose:
        width, height = height, width
    check_size(path, width, height)
    return width, height


def _spoilt_by_gaps(table: np.ndarray, decode_seconds: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """(packets,) whether each has no whole picture since part of a transport stream was lost.

    Those run from the last packet before the loss to the next keyframe. Their flags are cleared:
    the gap is named, and the rest of the recording is sound.
    """
    spoilt, keys = np.zeros(len(table), bool), np.flatnonzero(table["key"])
    steps = np.diff(decode_seconds)
    least = _LEAST_LOSS_SECONDS + float(np.median(steps)) if len(steps) else 0
    for last in np.flatnonzero(steps > least):
        near = np.s_[max(0, last - _FLAG_REACH) : last + _FLAG_REACH + 1]
        if table["corrupt"][near].any():
            table["corrupt"][near] = 0
            key = next(iter(keys[keys.searchsorted(last, "right") :]), len(table))
            spoilt[last:key] = True
            if key < len(table):
                after = np.s_[key : key + 16]  # No codec reorders further.
                spoilt[after] |= ticks[after] < ticks[key]
    return spoilt


def _read_packets(
    path: Path, container: av.container.InputContainer, stream: av.VideoStream
) -> tuple[np.ndarray, av.VideoFrame]:
    """A row for each packet, and the first frame, with packet numbers for its timestamps."""
    rows = array("d")
    decoded: list[av.VideoFrame] = []
    started = False
    for number, parts in enumerate(whole_frames(stream, packets(container, stream))):
        packet, duration = parts[0], sum(part.duration or 0 for part in parts)
        marks = packet.pts, packet.dts, duration, packet.pos, packet.size
        rows.extend([math.nan if mark is None else mark for mark in marks])
        corrupt = packet.is_corrupt or parts[-1].is_corrupt
        rows.extend((packet.is_keyframe, packet.is_discard, corrupt, len(parts)))
        started = started or packet.is_keyframe
        if started and not decoded:
            decoded = decode_numbered(stream, parts, number)
    if started and not decoded:
        decoded = stream.decode(None)
    if not decoded:
        raise VideoError(path, "has no frames that can be decoded.")
    return np.frombuffer(rows, _PACKET), decoded[0]


def decode_numbered(
    stream: av.VideoStream, parts: list[av.Packet], number: int
) -> list[av.VideoFrame]:
    """Timestamps become packet numbers, which are never missing or repeated."""
    for part in parts:
        part.pts = part.dts = number
    return [frame for part in parts for frame in stream.decode(part)]


def _has_lost_packets(
    path: Path,
    format_name: str,
    table: np.ndarray,
    listed: int,
    order: np.ndarray,
    ticks: np.ndarray,
) -> bool:
    """Whether FFmpeg stepped over damage. `order` and `ticks` give each frame's packet and time."""
    steps = np.diff(ticks)
    before_gaps = order[:-1][steps > 1.5 * np.median(steps)] if len(steps) else order[:0]
    if format_name == "mpegts":
        # The flag alone proves nothing: it is also set where two whole recordings were joined.
        flagged = np.flatnonzero(table["corrupt"])
        return bool(
            np.isin(flagged[:, None] + np.arange(-_FLAG_REACH, _FLAG_REACH + 1), before_gaps).any()
        )
    if table["corrupt"].any():
        return True
    if format_name.startswith("matroska"):
        suspects = table["position"][[*before_gaps, order[-1]]]
        return has_broken_cluster(path, [0, *np.sort(suspects).tolist()])
    return format_name.startswith(("mov", "avi")) and table["parts"].sum() < listed


def _decode_ticks(table: np.ndarray, usual_ticks: float) -> np.ndarray:
    """(packets,) decoding times, counted up from durations if the file has none."""
    known = np.flatnonzero(~np.isnan(table["dts"]))
    durations = np.where(table["duration"] > 0, table["duration"], usual_ticks)
    counted = np.cumsum(durations) - durations
    if not len(known):
        return counted
    numbers, ahead = np.arange(len(table)), (table["dts"] - counted)[known]
    spread = np.interp(numbers, known, ahead)
    held = ahead[np.maximum(known.searchsorted(numbers, "right") - 1, 0)]
    # Drift is spread over the packets that have no time, but a gap or a new clock comes at once.
    return counted + np.where(abs(spread - held) > 2 * usual_ticks, held, spread)

"""One pass over a file's packets, which finds its frames, their times and where to seek."""

from __future__ import annotations

import math
from array import array
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from vidspan.video.container import damaged, open_video, packets
from vidspan.video.fit import Orientation
from vidspan.video.info import VideoError, VideoInfo, check_size
from vidspan.video.truncation import has_broken_cluster, is_truncated

_FALLBACK_FPS = 25
# In a broadcast or camcorder stream, a step outside these seconds is a restart of the clock.
_STEP_SECONDS = (-0.5, 10)
# Containers that give few frames, or none, a time to be shown at. FFmpeg guesses the rest.
_UNTIMED = ("avi", "asf", "mpeg")
_FIELDS = ("pts", "dts", "duration", "position", "size", "key", "hidden", "corrupt")
_PACKET = np.dtype([(name, float) for name in _FIELDS])


@dataclass(frozen=True)
class Scan:
    """Packets are numbered in the order of the file, and frames in the order they are shown."""

    info: VideoInfo
    orientation: Orientation
    times: np.ndarray
    """(frames,) seconds after the first frame."""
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


def scan_file(path: Path) -> Scan:
    with open_video(path, threads=False) as (container, stream):
        format_name = container.format.name
        if is_truncated(path, format_name):
            raise damaged(path, "the file ends early")
        table, first = _read_packets(path, container, stream)
        listed = sum(entry.size > 0 for entry in stream.index_entries)
        tick = float(stream.time_base or 1)
        usual_ticks = 1 / float(stream.guessed_rate or _FALLBACK_FPS) / tick
        aspect = float(stream.sample_aspect_ratio or 1)
        reorders = stream.codec_context.has_b_frames

    keys = np.flatnonzero(table["key"])
    shown = (table["hidden"] == 0) & (np.arange(len(table)) >= keys[0])
    in_file_order = shown.all() and bool(np.all(np.diff(table["pts"]) >= 0))
    untimed = format_name in _UNTIMED or bool(np.isnan(table["pts"]).any())
    ticks = _decode_ticks(table, usual_ticks) if untimed else table["pts"].copy()
    if format_name in ("mpegts", "mpeg"):
        ticks += _restart_offsets(_decode_ticks(table, usual_ticks), usual_ticks, tick)
    delay = None
    if reorders and (untimed or in_file_order):
        delay = len(table) if first.dts is None else first.dts
    else:
        # A recording that starts mid-stream has frames that depend on ones it lacks.
        shown &= ticks >= min(ticks[keys[0]], ticks[first.pts or 0])

    order = np.flatnonzero(shown)[np.argsort(ticks[shown], kind="stable")]
    if not len(order):
        raise VideoError(path, "has no frames.")
    if _has_lost_packets(path, format_name, table, listed, order, ticks[order]):
        raise damaged(path, "frames are missing or incomplete")
    frame_of_packet = np.full(len(table), -1, np.int32)
    frame_of_packet[order] = np.arange(len(order))
    times = (ticks[order] - ticks[order[0]]) * tick
    seconds = float(times[-1] + (max(table["duration"][order[-1]], 0) or usual_ticks) * tick)

    orientation = Orientation.of(first)
    width, height = max(1, round(first.width * aspect)), first.height
    if orientation.transpose:
        width, height = height, width
    check_size(path, width, height)
    return Scan(
        info=VideoInfo(len(order), width, height, round(seconds, 9)),
        orientation=orientation,
        times=times,
        frame_of_packet=frame_of_packet,
        key_packets=keys,
        key_frames=np.maximum.accumulate(frame_of_packet[keys]),
        key_marks=np.stack([table[name][keys] for name in ("pts", "dts", "position", "size")], 1),
        delay=delay,
    )


def _read_packets(
    path: Path, container: av.container.InputContainer, stream: av.VideoStream
) -> tuple[np.ndarray, av.VideoFrame]:
    """A row for each packet, and the first frame, with packet numbers for its timestamps."""
    rows = array("d")
    decoded: list[av.VideoFrame] = []
    started = False
    for number, packet in enumerate(packets(container, stream)):
        fields = packet.pts, packet.dts, packet.duration or 0, packet.pos, packet.size
        rows.extend([math.nan if field is None else field for field in fields])
        rows.extend((packet.is_keyframe, packet.is_discard, packet.is_corrupt))
        started = started or packet.is_keyframe
        if started and not decoded:
            packet.pts = packet.dts = number
            decoded = stream.decode(packet)
    if started and not decoded:
        decoded = stream.decode(None)
    if not decoded:
        raise VideoError(path, "has no frames that can be decoded.")
    return np.frombuffer(rows, _PACKET), decoded[0]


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
        return bool(np.isin(flagged[:, None] + np.arange(-4, 5), before_gaps).any())
    if table["corrupt"].any():
        return True
    # Only a broadcast or a camera's stream has a reason to start between keyframes.
    leading = table[: np.argmax(table["key"])]
    if format_name.startswith(("matroska", "mov", "avi")) and not leading["hidden"].all():
        return True
    if format_name.startswith("matroska"):
        suspects = table["position"][[*before_gaps, order[-1]]]
        return has_broken_cluster(path, [0, *np.sort(suspects).tolist()])
    return format_name.startswith(("mov", "avi")) and len(table) < listed


def _decode_ticks(table: np.ndarray, usual_ticks: float) -> np.ndarray:
    """(packets,) decoding times, counted up from durations if the file has none."""
    known = np.flatnonzero(~np.isnan(table["dts"]))
    durations = np.where(table["duration"] > 0, table["duration"], usual_ticks)
    counted = np.cumsum(durations) - durations
    if not len(known):
        return counted
    return counted + np.interp(np.arange(len(table)), known, (table["dts"] - counted)[known])


def _restart_offsets(ticks: np.ndarray, usual_ticks: float, tick: float) -> np.ndarray:
    """(packets,) what to add to timestamps so that joined recordings play one after the other."""
    steps = np.diff(ticks, prepend=ticks[0])
    least, most = (seconds / tick for seconds in _STEP_SECONDS)
    restarts = (steps < least) | (steps > max(most, 2 * usual_ticks))
    return np.cumsum(np.where(restarts, usual_ticks - steps, 0))

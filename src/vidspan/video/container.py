"""Opening a video file with FFmpeg, in such a way that it can reach nothing but that file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from vidspan.video.info import MAX_PIXELS, VideoError, check_size
from vidspan.video.names import MJPEG_SUFFIXES

# Formats that hold their own pictures. Playlists (hls, dash, concat) name other files and
# addresses, and FFmpeg recognises them by content whatever the file is called. The sound formats
# are here so that they are refused for having no video.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,gif,apng,mxf,dv,ivf,nut,yuv4mpegpipe,"
    "dhav,h264,hevc,m4v,mjpeg,mp3,wav,flac,aac"
)
# Decoders pad a frame before they compare it with this, so the exact limit is `check_size`.
_DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS * 9 // 8)}
# Below this, starting threads and handing frames between them costs more than it saves.
_THREADED_PIXELS = 400 * 300
# FFmpeg would otherwise wait for 5 s of a transport stream before it gave the first frame.
_QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "4"}
# A network camera puts lines of text before each JPEG.
_JPEG_FIRST = re.compile(rb"[\s -~]*\xff\xd8\xff")
# PyAV 18 refuses a title that is not UTF-8 unless told otherwise. PyAV 19 has no such argument.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)


@contextmanager
def open_video(
    path: Path, *, threads: bool, file: Any = None
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its main video stream. FFmpeg's errors inside the block become `VideoError`.

    `file` has a `read` that gives the bytes as they come.
    """
    limits = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}
    try:
        container = av.open(
            file or f"file:{path.absolute()}",
            "r",
            format="mjpeg" if _is_raw_mjpeg(path) else None,
            container_options=limits | (_QUICK_START if file else {}),
            options=_DECODER_OPTIONS,
            **_ANY_METADATA,
        )
    except (av.FFmpegError, OSError) as error:
        raise VideoError(
            path, f"is not a video, or is damaged or truncated ({error.strerror})."
        ) from error
    with container:
        stream = _main_stream(path, container)
        for other in container.streams:
            if other.index != stream.index:
                other.discard = Discard.all
        decoder = stream.codec_context
        if decoder is None:
            raise VideoError(path, "uses a codec that cannot be decoded. Convert it to H.264.")
        check_size(path, decoder.width, decoder.height)
        decoder.options = dict(_DECODER_OPTIONS)
        if threads and decoder.width * decoder.height >= _THREADED_PIXELS:
            decoder.thread_type = "AUTO"
        else:
            decoder.thread_count = 1
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise damaged(path, error.strerror or "cannot be decoded") from error


def packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """The stream's packets from the current position, without the empty ones."""
    while True:
        # The MPEG-TS demuxer asks to be called again after each 64 kB of padding.
        with suppress(BlockingIOError):
            yield from (packet for packet in container.demux(stream) if packet.size)
            return


def sound_start(container: InputContainer) -> float | None:
    """The timestamp, in seconds, at which the first sound plays."""
    sounds = [s for s in container.streams.audio if s.start_time is not None and s.time_base]
    return min((float((s.start_time or 0) * (s.time_base or 0)) for s in sounds), default=None)


def damaged(path: Path, detail: str) -> VideoError:
    return VideoError(path, f"is damaged or truncated ({detail}). Copy or encode it again.")


def _is_raw_mjpeg(path: Path) -> bool:
    """FFmpeg takes many such streams for a single photograph."""
    if path.suffix.lower() not in MJPEG_SUFFIXES:
        return False
    with path.open("rb") as file:
        return bool(_JPEG_FIRST.match(file.read(4096)))


def _main_stream(path: Path, container: InputContainer) -> av.VideoStream:
    moving = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not moving:
        raise VideoError(path, "has no video stream.")
    best = container.streams.best("video")
    return next((s for s in moving if best is not None and s.index == best.index), moving[0])

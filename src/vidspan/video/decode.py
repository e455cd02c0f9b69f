"""Reading videos by timestamp, as a player shows them."""

from __future__ import annotations

import hashlib
import heapq
import os
import stat
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence, Sized
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import repeat, tee
from pathlib import Path

import av
import numpy as np

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.video import bit_depth, notes
from vidspan.video.clock import middle_seconds
from vidspan.video.fit import Orientation, check_view, fitter_for
from vidspan.video.images import ImageScan, pick_images, scan_folder, scan_stack
from vidspan.video.info import VideoError, VideoInfo, check_fps, count_frames, slack_seconds
from vidspan.video.names import numbered_frames
from vidspan.video.scan import Scan, scan_file
from vidspan.video.seek import pick_frames
from vidspan.video.tiff import STACK_SUFFIXES
from vidspan.video.view import View

# Raise this whenever decoding gives other pixels, times or notes.
_READING_VERSION = 3
_SAMPLES, _SAMPLE_BYTES = 8, 4096


def probe(path: PathLike, *, decode: bool = False, video_fps: float | None = None) -> VideoInfo:
    """What the video holds, from its packets' timestamps and its first frame.

    That notices an empty or truncated file. `decode` also finds damage inside frames.
    `video_fps` is as in `View`.
    """
    path = Path(path)
    scan = _scan(path, video_fps)
    if decode:
        for _ in _pick(path, scan, range(scan.info.frames), scan.info.bits):
            pass
    return scan.info


def read_frames(
    path: PathLike, view: View, fps: float | None, *, start: int = 0, stop: int | None = None
) -> Iterator[np.ndarray]:
    """Frames `start` to `stop` of the video at `fps`, each a new (H, W, 3) uint8 RGB array.

    Frame k is the picture on screen when a player's clock shows (k + 0.5) / fps seconds. With
    `fps=None` it is the k-th stored frame. A `stop` past the end means the end.
    """
    if start < 0:
        raise InputError(f"The first frame to read must be 0 or more; got {start}.")
    count = count_frames(probe(path, video_fps=view.video_fps), fps)
    indices = range(start, count if stop is None else min(stop, count))
    yield from read_indices(path, view, fps, indices)


def read_indices(
    path: PathLike, view: View, fps: float | None, indices: Iterable[int]
) -> Generator[np.ndarray, None, None]:
    """As `read_frames`, for ascending indices within the video. Seeks over long gaps.

    An iterator is asked for each index only when its frame is. A list or a range is quicker,
    because more of the frames between can be left undecoded.
    """
    scan = _scan(Path(path), view.video_fps)
    numbers = _stored_numbers(scan, fps, indices)
    return _read(Path(path), scan, view, numbers, isinstance(indices, Sized))


def read_views(
    path: Path, fps: float | None, wanted: Sequence[tuple[View, Iterable[int]]]
) -> Generator[tuple[int, np.ndarray], None, None]:
    """`read_indices` of several views from one decoding: each picture after its view's number."""
    views = [view for view, _ in wanted]
    scan = _scan(path, views[0].video_fps)
    numbers = (_stored_numbers(scan, fps, indices) for _, indices in wanted)
    order = heapq.merge(*(zip(each, repeat(view)) for view, each in enumerate(numbers)))
    return _fitted(path, scan, views, order, planned=True)


def read_stills(path: PathLike, view: View, seconds: Sequence[float]) -> np.ndarray:
    """(n, H, W, 3) uint8: the pictures on screen at these times, given in any order.

    A time outside the video gives its first or last frame.
    """
    if not np.isfinite(seconds).all():
        raise InputError("The time of a still must be a finite number of seconds.")
    check_view(view)
    scan, order = _scan(Path(path), view.video_fps), np.argsort(seconds)
    pictures = _read(Path(path), scan, view, [_on_screen(scan, seconds[row]) for row in order])
    stills = np.empty((len(order), view.height, view.width, 3), np.uint8)
    for row, picture in zip(order, pictures, strict=True):
        stills[row] = picture
    return stills


def frame_starts(path: PathLike, video_fps: float | None = None) -> np.ndarray:
    """(frames,) seconds: when each stored frame appears."""
    return _scan(Path(path), video_fps).times.copy()


def frame_edges(path: PathLike, video_fps: float | None = None) -> np.ndarray:
    """(frames + 1,) seconds: `frame_starts`, and then the video's end."""
    scan = _scan(Path(path), video_fps)
    return np.append(scan.times, scan.info.seconds)


def keyframes(path: PathLike, video_fps: float | None = None) -> np.ndarray:
    """The ascending numbers of the stored frames at which decoding can start."""
    scan = _scan(Path(path), video_fps)
    if isinstance(scan, ImageScan):
        return np.arange(scan.info.frames)
    return np.unique(scan.key_frames.clip(0))


def for_data_set(view: View, infos: Iterable[VideoInfo]) -> View:
    """`view` with the videos' `--video-fps`, and one depth that holds the values of every one."""
    for info in infos:
        bits = max(view.bits or 0, info.bits or 0) or None
        view = replace(view, bits=bits, video_fps=info.video_fps or view.video_fps)
    return view


def depth_in(view: View, path: Path, info: VideoInfo) -> int | None:
    """The bits by which this view scales the video's values, as `bit_depth.to_frame` takes them."""
    # Models of format 1 never saw a stack, so there is nothing to keep for them.
    if view.colours == "legacy" and path.suffix.lower() not in STACK_SUFFIXES:
        return bit_depth.FULL_BITS
    return info.bits and (view.bits or info.bits)


def notes_in(view: View, path: Path, info: VideoInfo) -> tuple[str, ...]:
    """What a user should know about how this view reads the video, as whole sentences."""
    said = notes.at_depth(info, depth_in(view, path, info))
    return tuple(notes.sentence(path, note) for note in said)


def file_state(path: Path) -> str:
    """Text that changes when the video does, or the way in which it is decoded.

    A copy can keep a file's size and `st_mtime`, and on Windows and memory cards its `st_ctime`
    too, so some of the content counts as well.
    """
    with file_errors(path):
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            names = numbered_frames(path)
            listing = [(name, _stamp((path / name).stat())) for name in names]
            samples = [_sample(path / name) for name in names[:: len(names) // 3 + 1]]
            return hashlib.sha256(ascii((listing, samples)).encode()).hexdigest()
        if not stat.S_ISREG(status.st_mode):
            raise VideoError(path, "is not an ordinary file.")
        if status.st_size == 0:
            raise VideoError(path, "is empty.")
        return f"{_stamp(status)}-{_sample(path)}"


def content_digest(path: Path) -> bytes:
    """Of every byte of a video, and of the way in which it is read."""
    names = numbered_frames(path) if path.is_dir() else []
    digest = hashlib.sha256(ascii((_READING_VERSION, names or path.suffix.lower())).encode())
    for each in [path / name for name in names] or [path]:
        with each.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


def _sample(path: Path) -> int:
    """A checksum of short stretches from the file's start to its end."""
    checksum, last = 0, max(0, path.stat().st_size - _SAMPLE_BYTES)
    with path.open("rb", 0) as file:
        for number in range(_SAMPLES):
            file.seek(last * number // (_SAMPLES - 1))
            checksum = zlib.crc32(file.read(_SAMPLE_BYTES), checksum)
    return checksum


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{_READING_VERSION}"


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    """Turns the file system's errors into `VideoError`."""
    try:
        yield
    except VideoError:
        raise
    except FileNotFoundError as error:
        raise VideoError(path, "does not exist.") from error
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise VideoError(path, f"cannot be read ({reason}).") from error


def _scan(path: Path, video_fps: float | None) -> Scan | ImageScan:
    if video_fps is not None:
        check_fps(video_fps)
    return _remembered_scan(path, path.absolute(), file_state(path), video_fps)


# Training reads many stretches of each long recording. A scan takes about 1.5 MB an hour.
@lru_cache(maxsize=256)
def _remembered_scan(path: Path, absolute: Path, state: str, fps: float | None) -> Scan | ImageScan:
    with file_errors(path):
        if path.is_dir():
            scan: Scan | ImageScan = scan_folder(path, fps)
        elif path.suffix.lower() in STACK_SUFFIXES:
            scan = scan_stack(path, fps)
        else:
            scan = _with_depth(path, scan_file(path, fps))
    return replace(scan, info=replace(scan.info, video_fps=fps))


def _with_depth(path: Path, scan: Scan) -> Scan:
    info = scan.info
    if info.bits is None:
        return scan
    numbers = bit_depth.surveyed(info.frames, info.width * info.height)
    with closing(pick_frames(path, scan, numbers)) as frames:
        bits = bit_depth.used_bits(map(bit_depth.values, frames))
    return replace(scan, info=replace(info, bits=bits, notes=(*info.notes, *notes.of_depth(bits))))


def _on_screen(scan: Scan | ImageScan, seconds: float) -> int:
    return max(0, int(scan.times.searchsorted(seconds + slack_seconds(scan.info), "right")) - 1)


def _stored_numbers(
    scan: Scan | ImageScan, fps: float | None, indices: Iterable[int]
) -> Iterable[int]:
    return (
        indices
        if fps is None
        else (_on_screen(scan, middle_seconds(each, fps)) for each in indices)
    )


def _pick(
    path: Path,
    scan: Scan | ImageScan,
    numbers: Iterable[int],
    bits: int | None,
    *,
    legacy: bool = False,
    planned: bool = True,
) -> Generator[av.VideoFrame, None, None]:
    if isinstance(scan, ImageScan):
        yield from pick_images(path, scan, numbers, bits, legacy=legacy)
    elif bits in (None, bit_depth.FULL_BITS):
        yield from pick_frames(path, scan, numbers, planned=planned)
    else:
        with closing(pick_frames(path, scan, numbers, planned=planned)) as frames:
            yield from (bit_depth.to_frame(bit_depth.values(frame), bits) for frame in frames)


def _read(
    path: Path, scan: Scan | ImageScan, view: View, numbers: Iterable[int], planned: bool = True
) -> Generator[np.ndarray, None, None]:
    with closing(_fitted(path, scan, [view], zip(numbers, repeat(0)), planned)) as pictures:
        yield from (picture for _, picture in pictures)


def _fitted(
    path: Path,
    scan: Scan | ImageScan,
    views: Sequence[View],
    order: Iterable[tuple[int, int]],
    planned: bool,
) -> Generator[tuple[int, np.ndarray], None, None]:
    """`order` has the number of each stored frame with that of the view to fit it to."""
    fitters = [fitter_for(path, view, scan.info, scan.orientation) for view in views]
    to_pick, to_fit = tee(order)
    numbers, legacy = (number for number, _ in to_pick), views[0].colours == "legacy"
    bits = depth_in(views[0], path, scan.info)
    with closing(_pick(path, scan, numbers, bits, legacy=legacy, planned=planned)) as frames:
        for frame, (number, view) in zip(frames, to_fit, strict=True):
            try:
                picture = fitters[view].stored(frame, number)
            except av.FFmpegError as error:
                raise VideoError(path, f"cannot be converted to RGB ({error.strerror}).") from error
            yield view, picture


def raw_frames(
    path: Path, numbers: Iterable[int]
) -> tuple[Orientation, Generator[av.VideoFrame, None, None]]:
    """What turns them upright, and these stored frames as the decoder gives them."""
    scan = _scan(path, None)
    return scan.orientation, _pick(path, scan, numbers, scan.info.bits)

"""Decoded frames on disk, so that a data set is decoded once and may be larger than memory."""

from __future__ import annotations

import hashlib
import math
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from io import FileIO
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from pydantic import TypeAdapter

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.video.decode import (
    content_digest,
    file_errors,
    file_state,
    probe,
    read_indices,
    read_stills,
    read_views,
)
from vidspan.video.fit import check_view
from vidspan.video.info import VideoInfo, count_frames
from vidspan.video.store import Store, close_to_others
from vidspan.video.view import Following, View

BLOCK_FRAMES = 128
DEFAULT_LIMIT_GB = 4.5

# Raise this whenever entries are laid out anew. `content_digest` covers changes to decoding.
_VERSION = 3
_CHECKSUM = np.dtype("<u4")
# A clip of up to this many blocks is decoded whole, since training soon asks for the rest.
_SHORT_BLOCKS = 3
_INFO = TypeAdapter(VideoInfo)


class FrameCache:
    """Safe to share between threads and processes, and to pickle.

    `folder` defaults to `VIDSPAN_CACHE` or the user's cache folder, and the limit to
    `VIDSPAN_CACHE_GB` or 4.5 GB. A limit of 0 stores nothing.
    """

    def __init__(self, folder: PathLike | None = None, limit_bytes: int | None = None) -> None:
        folder = folder or os.environ.get("VIDSPAN_CACHE") or user_cache_path("vidspan", False)
        self.folder = Path(folder).expanduser().absolute()
        self.limit_bytes = _default_limit() if limit_bytes is None else limit_bytes
        close_to_others(self.folder)
        self.store = Store(self.folder, self.limit_bytes)
        self._infos: dict[str, VideoInfo] = {}
        self._identities: dict[Path, tuple[object, str]] = {}

    def info(self, path: PathLike, video_fps: float | None = None) -> VideoInfo:
        """What `probe` says, remembered."""
        path = Path(path)
        return self._info(path, self.identity(path, video_fps), video_fps)

    def read(
        self,
        path: PathLike,
        view: View,
        fps: float | None,
        indices: np.ndarray,
        also: Sequence[View] = (),
    ) -> np.ndarray:
        """(n, H, W, 3) uint8: the frames of `read_frames` at `indices` (n,), in any order.

        An index outside the video gives its first or last frame. Whatever has to be decoded is
        stored in the views `also` too, such as those of the video's other arenas.
        """
        path = Path(path)
        check_view(view)
        identity = self.identity(path, view.video_fps)
        count = count_frames(self._info(path, identity, view.video_fps), fps)
        rate = None if fps is None else float(fps)
        key, *other_keys = (
            entry_key(identity, describe_view(each), rate) for each in (view, *also)
        )
        indices = np.asarray(indices, np.int64).clip(0, count - 1)
        frames = np.empty((len(indices), view.height, view.width, 3), np.uint8)
        frame_bytes = view.height * view.width * 3

        blocks, offsets = np.divmod(indices, BLOCK_FRAMES)
        missing = set()
        for block in set(blocks.tolist()):
            try:
                rows = np.flatnonzero(blocks == block)
                runs = _runs(rows, offsets[rows])
                self._get(f"{key}-{block}", len(_block_range(block, count)), frames, runs)
            except OSError:
                missing.add(block)
        if not missing:
            return frames

        if not self.store.fits(_entry_bytes(min(count, BLOCK_FRAMES), frame_bytes)):
            rows = np.flatnonzero(np.isin(blocks, list(missing)))
            rows = rows[np.argsort(indices[rows])]
            pictures = read_indices(path, view, fps, indices[rows].tolist())
            for row, picture in zip(rows, pictures, strict=True):
                frames[row] = picture
            return frames

        if count <= _SHORT_BLOCKS * BLOCK_FRAMES:
            every = range(math.ceil(count / BLOCK_FRAMES))
            missing.update(block for block in every if not self.store.has(f"{key}-{block}"))
        ranges = {block: _block_range(block, count) for block in sorted(missing)}
        views = {key: view} | {
            other: each
            for other, each in zip(other_keys, also, strict=True)
            if not all(self.store.has(f"{other}-{block}") for block in ranges)
        }
        names, numbers = [*views], [*chain(*ranges.values())]
        held: list[list[np.ndarray]] = [[] for _ in names]
        due = [[*ranges][::-1] for _ in names]
        with closing(read_views(path, fps, [(each, numbers) for each in views.values()])) as read:
            for turn, picture in read:
                held[turn].append(picture)
                if len(held[turn]) == len(ranges[due[turn][-1]]):
                    block, decoded, held[turn] = due[turn].pop(), np.stack(held[turn]), []
                    self._put(f"{names[turn]}-{block}", decoded)
                    if turn == 0:
                        frames[blocks == block] = decoded[offsets[blocks == block]]
        return frames

    def stills(self, path: PathLike, view: View, seconds: Sequence[float]) -> np.ndarray:
        """(n, H, W, 3) uint8: `read_stills`, stored as one entry."""
        check_view(view)
        stills = np.empty((len(seconds), view.height, view.width, 3), np.uint8)
        identity, times = self.identity(Path(path), view.video_fps), [*map(float, seconds)]
        key = entry_key(identity, describe_view(view), times)
        with suppress(OSError):
            self._get(key, len(stills), stills, [(0, 0, len(stills))])
            return stills
        self._put(key, stills := read_stills(path, view, seconds))
        return stills

    def identity(self, path: Path, video_fps: float | None = None) -> str:
        """A key for this video's content, wherever it lies. Costs one `stat` while that stays."""
        with file_errors(path):
            status = path.stat()
            state = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            known = self._identities.get(path)
            if known is None or known[0] != state:
                known = self._identities[path] = state, self._content(path)
        return entry_key(known[1], video_fps and float(video_fps))

    def _content(self, path: Path) -> str:
        """A file is read through once, and again when it has been moved or changed."""
        place = entry_key(str(path.resolve()), file_state(path))
        if not self.limit_bytes:
            return place
        if not (content := self.store.recall(place)):
            self.store.keep(place, content := content_digest(path))
        return content.hex()

    def _put(self, key: str, frames: np.ndarray) -> None:
        self.store.put(key, _checksums(key, map(_flat, frames)), _flat(frames))

    def _get(
        self, key: str, count: int, frames: np.ndarray, runs: Iterable[tuple[int, int, int]]
    ) -> None:
        """Fill `frames` from an entry of `count`. Raises `OSError` if what is read has changed.

        A memory map would do the same, but every page it touched would count as resident memory.
        """
        frame_bytes = math.prod(frames.shape[1:])
        with self.store.open(key, _entry_bytes(count, frame_bytes)) as (file, _):
            sums = np.empty(count + 1, _CHECKSUM)
            _read_into(file, sums.view(np.uint8).data)
            intact = sums[0] == zlib.crc32(key.encode())
            for row, offset, length in runs:
                run = _flat(frames[row : row + length])
                file.seek(sums.nbytes + offset * frame_bytes)
                _read_into(file, run)
                intact &= zlib.crc32(run, int(sums[offset])) == sums[offset + length]
            if not intact:
                raise OSError("the entry has changed")

    def _info(self, path: Path, identity: str, video_fps: float | None) -> VideoInfo:
        if identity not in self._infos:
            if kept := self.store.recall(identity):
                self._infos[identity] = _INFO.validate_json(kept)
            else:
                self._infos[identity] = probe(path, video_fps=video_fps)
                self.store.keep(identity, _INFO.dump_json(self._infos[identity]))
        return self._infos[identity]


def _default_limit() -> int:
    text = os.environ.get("VIDSPAN_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return round(float(text) * 1e9)
    raise InputError(f"VIDSPAN_CACHE_GB must be a number of gigabytes, 0 or more; got {text!r}.")


def entry_key(*parts: object) -> str:
    return hashlib.sha256(ascii((_VERSION, parts)).encode()).hexdigest()[:32]


def describe_view(view: View) -> str:
    track = f" {view.squares}" if isinstance(view, Following) else ""
    return f"{view.width}x{view.height} {view.fit} {view.crop} {view.colours} {view.bits}{track}"


def _block_range(block: int, count: int) -> range:
    return range(block * BLOCK_FRAMES, min((block + 1) * BLOCK_FRAMES, count))


def _entry_bytes(count: int, frame_bytes: int) -> int:
    return (count + 1) * _CHECKSUM.itemsize + count * frame_bytes


def _flat(frames: np.ndarray) -> memoryview:
    return frames.reshape(-1).data


def _checksums(key: str, rows: Iterable[bytes | memoryview]) -> bytes:
    """The CRC-32 of the key and everything before each row, and last that of it all.

    Any run of rows can then be checked in one call, without reading the rest of the entry.
    """
    sums = accumulate(rows, lambda crc, row: zlib.crc32(row, crc), initial=zlib.crc32(key.encode()))
    return np.fromiter(sums, _CHECKSUM).tobytes()


def _runs(rows: np.ndarray, offsets: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """The first row, first offset and length of each stretch in which both count up by one."""
    breaks = np.flatnonzero((np.diff(rows) != 1) | (np.diff(offsets) != 1)) + 1
    for first, end in pairwise([0, *breaks.tolist(), len(rows)]):
        yield int(rows[first]), int(offsets[first]), end - first


def _read_into(file: FileIO, space: memoryview) -> None:
    while space:
        count = file.readinto(space)
        if not count:
            raise OSError("the entry ends early")
        space = space[count:]

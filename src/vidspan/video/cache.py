"""Decoded frames on disk, so that a data set is decoded once and may be larger than memory."""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import astuple
from io import FileIO
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.video.decode import file_errors, fingerprint, probe, read_indices, read_stills
from vidspan.video.fit import check_view
from vidspan.video.info import VideoInfo, count_frames
from vidspan.video.store import Store
from vidspan.video.view import View

BLOCK_FRAMES = 128
DEFAULT_LIMIT_GB = 4.5

# Raise this whenever decoding gives different pixels or picks different frames.
_VERSION = 1
# A clip of up to this many blocks is decoded whole, since training soon asks for the rest.
_SHORT_BLOCKS = 3


class FrameCache:
    """Safe to share between threads and processes, and to pickle.

    `folder` defaults to `VIDSPAN_CACHE` or the user's cache folder, and the limit to
    `VIDSPAN_CACHE_GB` or 4.5 GB. A limit of 0 stores nothing.
    """

    def __init__(self, folder: PathLike | None = None, limit_bytes: int | None = None) -> None:
        folder = folder or os.environ.get("VIDSPAN_CACHE") or user_cache_path("vidspan", False)
        self.folder = Path(folder).expanduser().absolute()
        self.limit_bytes = _default_limit() if limit_bytes is None else limit_bytes
        self._store = Store(self.folder, self.limit_bytes)
        self._infos: dict[str, VideoInfo] = {}
        self._identities: dict[Path, tuple[tuple[int, int, int], str]] = {}

    def info(self, path: PathLike) -> VideoInfo:
        """What `probe` says, remembered."""
        path = Path(path)
        return self._info(path, self._identity(path))

    def read(
        self, path: PathLike, view: View, fps: float | None, indices: np.ndarray
    ) -> np.ndarray:
        """(n, H, W, 3) uint8: the frames of `read_frames` at `indices` (n,), in any order.

        An index outside the video gives its first or last frame.
        """
        path = Path(path)
        check_view(view)
        identity = self._identity(path)
        count = count_frames(self._info(path, identity), fps)
        key = _key(identity, _describe(view), None if fps is None else float(fps))
        indices = np.asarray(indices, np.int64).clip(0, count - 1)
        frames = np.empty((len(indices), view.height, view.width, 3), np.uint8)
        frame_bytes = view.height * view.width * 3

        blocks, offsets = np.divmod(indices, BLOCK_FRAMES)
        missing = set()
        for block in set(blocks.tolist()):
            try:
                size = len(_block_range(block, count)) * frame_bytes
                with self._store.open(f"{key}-{block}", size) as (file, _):
                    _read_rows(file, frames, np.flatnonzero(blocks == block), offsets)
            except OSError:
                missing.add(block)
        if not missing:
            return frames

        if not self._store.fits(min(count, BLOCK_FRAMES) * frame_bytes):
            rows = np.flatnonzero(np.isin(blocks, list(missing)))
            rows = rows[np.argsort(indices[rows])]
            pictures = read_indices(path, view, fps, indices[rows].tolist())
            for row, picture in zip(rows, pictures, strict=True):
                frames[row] = picture
            return frames

        if count <= _SHORT_BLOCKS * BLOCK_FRAMES:
            every = range(math.ceil(count / BLOCK_FRAMES))
            missing.update(block for block in every if not self._store.has(f"{key}-{block}"))
        ranges = {block: _block_range(block, count) for block in sorted(missing)}
        with closing(read_indices(path, view, fps, chain(*ranges.values()))) as pictures:
            for block, numbers in ranges.items():
                decoded = np.empty((len(numbers), *frames.shape[1:]), np.uint8)
                for offset in range(len(numbers)):
                    decoded[offset] = next(pictures)
                self._store.put(f"{key}-{block}", _flat(decoded))
                frames[blocks == block] = decoded[offsets[blocks == block]]
        return frames

    def stills(self, path: PathLike, view: View, seconds: Sequence[float]) -> np.ndarray:
        """(n, H, W, 3) uint8: `read_stills`, stored as one entry."""
        path = Path(path)
        check_view(view)
        stills = np.empty((len(seconds), view.height, view.width, 3), np.uint8)
        key = _key(self._identity(path), _describe(view), [float(time) for time in seconds])
        with suppress(OSError), self._store.open(key, stills.nbytes) as (file, _):
            _read_into(file, stills)
            return stills
        stills = read_stills(path, view, seconds)
        self._store.put(key, _flat(stills))
        return stills

    def _identity(self, path: Path) -> str:
        """A key for this video as it is now. Costs one `stat` while that stays the same."""
        with file_errors(path):
            status = path.stat()
            state = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            known = self._identities.get(path)
            if known is None or known[0] != state:
                known = state, _key(str(path.resolve()), fingerprint(path))
                self._identities[path] = known
        return known[1]

    def _info(self, path: Path, identity: str) -> VideoInfo:
        info = self._infos.get(identity)
        if info is None:
            try:
                with self._store.open(identity) as (file, length):
                    info = VideoInfo(*json.loads(file.read(length)))
            except (OSError, ValueError, TypeError):
                info = probe(path)
                self._store.put(identity, json.dumps(astuple(info)).encode())
            self._infos[identity] = info
        return info


def _default_limit() -> int:
    text = os.environ.get("VIDSPAN_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return round(float(text) * 1e9)
    raise InputError(f"VIDSPAN_CACHE_GB must be a number of gigabytes, 0 or more; got {text!r}.")


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii((_VERSION, parts)).encode()).hexdigest()[:32]


def _describe(view: View) -> str:
    return f"{view.width}x{view.height} {view.fit} {view.crop}"


def _block_range(block: int, count: int) -> range:
    return range(block * BLOCK_FRAMES, min((block + 1) * BLOCK_FRAMES, count))


def _flat(frames: np.ndarray) -> memoryview:
    return frames.reshape(-1).data


def _read_rows(file: FileIO, frames: np.ndarray, rows: np.ndarray, offsets: np.ndarray) -> None:
    """Fill `frames[rows]` from a block, with one read for each run of consecutive frames.

    A memory map would do the same, but every page it touched would count as resident memory.
    """
    row_of, offset_of = rows.tolist(), offsets[rows].tolist()
    breaks = [
        i
        for i in range(1, len(row_of))
        if row_of[i] != row_of[i - 1] + 1 or offset_of[i] != offset_of[i - 1] + 1
    ]
    for first, end in pairwise([0, *breaks, len(row_of)]):
        file.seek(offset_of[first] * frames.strides[0])
        _read_into(file, frames[row_of[first] : row_of[first] + end - first])


def _read_into(file: FileIO, frames: np.ndarray) -> None:
    space = _flat(frames)
    while space:
        count = file.readinto(space)
        if not count:
            raise OSError("the entry ends early")
        space = space[count:]

"""The benchmark's rows for what the review page waits for: pictures, features and edits."""

from __future__ import annotations

import math
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import torch

from vidspan.experiments.timing.decoding import DECODING, LONG_SECONDS, USUAL, decode_all
from vidspan.experiments.timing.footage import write_scene
from vidspan.experiments.timing.job import Job, Run, anew
from vidspan.experiments.timing.samples import CLASSES, long_video, short_clip, small_model
from vidspan.files import write_csv
from vidspan.inference.classifier import load
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.review.edits import Edit
from vidspan.review.labels import id_of
from vidspan.review.opening import open_review
from vidspan.review.pictures import Pictures
from vidspan.review.suggest import suggest
from vidspan.video.cache import FrameCache
from vidspan.video.decode import probe
from vidspan.video.view import Crop

_KEY_FRAMES, _PAGE_WIDTH, _ROWS = 250, 1280, 100_000


def _seek(height: int, is_copied: bool, folder: Path, _: torch.device) -> tuple[Run, Run]:
    """To the slowest frame, with no decoder open: before the proxy is made, or after."""
    if not (video := folder / f"one keyframe at {height}.mp4").exists():
        write_scene(video, height * 16 // 9, height, frames=_KEY_FRAMES, key_frames=_KEY_FRAMES)
    cache = FrameCache(limit_bytes=None if is_copied else 0)

    def show(pictures: Pictures, number: int) -> None:
        pictures.frames(video, None, _PAGE_WIDTH, [number])

    def seek(number: int) -> None:
        with closing(Pictures(cache)) as pictures:
            show(pictures, number)

    with closing(Pictures(cache)) as first:
        show(first, 0)
        first.wait()
    return partial(seek, _KEY_FRAMES - 1), partial(decode_all, [video])


def _read(arenas: int, folder: Path, device: torch.device) -> tuple[Run, Run]:
    """`suggest` reads a recording as the page does."""
    model = load(small_model(folder, USUAL), device=device)
    video, table = long_video(folder, LONG_SECONDS), folder / f"{arenas} arenas.csv"
    info = probe(video)
    width, height = (side // math.isqrt(arenas) for side in (info.width, info.height))
    crops = [Crop(n % 2 * width, n // 2 * height, width, height) for n in range(arenas)]
    write_csv(table, ("video", "crop"), [(video.name, str(crop)) for crop in crops])
    return anew(partial(suggest, model, table)), partial(decode_all, [video])


def _edit(folder: Path, _: torch.device) -> tuple[Run, Run]:
    """Adds a segment to a video that has all the rows, and waits until that is on the disk."""
    video, path, seconds = short_clip(folder), folder / "edited.csv", count(_ROWS)
    rows = (f"{video.name},{n},{n}.5,{CLASSES[n % 2]}\n" for n in range(_ROWS))
    path.write_text("video,start,end,label\n" + "".join(rows), encoding="utf-8")
    table = open_review([video], path, ReadOptions())
    with table.opened() as (_labels, first):
        versions = [first]

    def edit() -> None:
        start = next(seconds)
        row = {"video": id_of(video), "start": start, "end": start + 0.5, "label": CLASSES[0]}
        versions.append(table.save(Edit.model_validate({"version": versions.pop(), "add": [row]})))

    return edit, partial(read_labels, path)


JOBS = (
    *(
        Job(f"review-seek-{height}p-{when}", DECODING, partial(_seek, height, when == "later"))
        for height in (720, 1080)
        for when in ("first", "later")
    ),
    *(Job(f"suggest-{n}-arenas", DECODING, partial(_read, n)) for n in (1, 4)),
    Job("review-edit", "reading the table", _edit),
)

"""Labelling many videos, and writing what happens when in each."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from vidspan.datasets.marks import refuse_whole_pictures
from vidspan.distributed import join
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.inference.batch import Batch, Jobs
from vidspan.inference.classifier import Classifier, as_classifier, at_video_fps
from vidspan.inference.follow import Follow
from vidspan.inference.listing import Videos, gather
from vidspan.inference.predict_result import PredictResult
from vidspan.inference.results.store import Finished
from vidspan.inference.results.summary import check_bin_seconds
from vidspan.inference.results.tables import TableLayout
from vidspan.inference.results.writer import Writer
from vidspan.inference.segments import Event, with_options
from vidspan.inference.shards import Shard
from vidspan.labels.readers.locate import absolute
from vidspan.labels.readers.options import ReadOptions
from vidspan.outputs import digest
from vidspan.store.folder import DESCRIPTION_FILE
from vidspan.video.clock import ASSUMED_FPS
from vidspan.video.view import CropLike, as_crops

__all__ = ["PredictResult", "predict"]


def predict(
    model: PathLike | Classifier,
    videos: Videos,
    *,
    csv: PathLike | None = None,
    timeline: PathLike | None = None,
    segments: PathLike | None = None,
    summary: PathLike | None = None,
    bin_seconds: float | None = None,
    subtitles: PathLike | None = None,
    picture: PathLike | None = None,
    min_seconds: float | None = None,
    exclusive: bool | None = None,
    threshold: float | None = None,
    smooth: float | None = None,
    crop: CropLike | Sequence[CropLike] | None = None,
    one_arena: bool = False,
    tracks: PathLike | None = None,
    subjects: int | None = None,
    shard: str | tuple[int, int] | None = None,
    overwrite: bool = False,
    video_fps: float | None = None,
    device: str | None = None,
    precision: str | None = "auto",
    read: ReadOptions | None = None,
    follow: bool = False,
    idle_seconds: float | None = None,
    on_event: Callable[[Event], object] | None = None,
) -> PredictResult:
    """Label videos, folders of them or arrays of frames, or the rows of a recordings table or
    DataFrame. A broken one is named, and the rest go on.

    `csv`, `timeline`, `segments` and `summary` are tables to write. `subtitles` and `picture` are
    folders, or files for a single video. `min_seconds`, `exclusive`, `threshold`, `smooth` (in
    seconds) and `crop` default to the model's own, and several crops are arenas. Scores are kept
    beside the results, so a second run of a model folder reads only new or changed videos. A file
    that `predict` did not write, or that was edited since, needs `overwrite`. Without it, a table
    also keeps its rows of other videos. `video_fps` is the rate at which the videos were recorded,
    whatever they state, and defaults to the one that the model was trained with.

    A model that was trained on arenas needs a crop, unless `one_arena` says that each picture
    shows just one. A model that zooms reads the folder `tracks`, or else tracks so many `subjects`,
    by default as many as in training. `shard="3/8"` takes the third of eight parts of about equal
    length.

    `follow` reads a video while it is written, until its recorder stops or it has not grown for
    `idle_seconds`, and calls `on_event` with each start and end of a segment.
    """
    given = {"segments": segments, "summary": summary, "timeline": timeline, "csv": csv}
    given |= {"subtitles": subtitles, "picture": picture}
    wanted = {option: Path(path) for option, path in given.items() if path is not None}
    if bin_seconds is not None and summary is None:
        raise InputError("--bin-seconds divides the summary. Add --summary FILE.csv.")
    check_bin_seconds(bin_seconds)
    if not follow and (idle_seconds, on_event) != (None, None):
        raise InputError("--idle-seconds and on_event are for a live video. Add --follow.")
    if follow and shard is not None:
        raise InputError("--follow reads one video, which --shard cannot divide.")
    if follow and tracks is not None:
        raise InputError("--follow tracks the video as it goes, so it takes no --tracks.")
    part = None if shard is None else Shard.parse(shard)
    live = Follow(idle_seconds, on_event) if follow else None
    crops, read = as_crops(crop), read or ReadOptions()
    video_fps = read.video_fps if video_fps is None else video_fps
    processes = join(device)
    classifier = at_video_fps(as_classifier(model, device, precision), video_fps)
    classifier = classifier.with_tracks(tracks, subjects)
    spec, zoom = classifier.spec, classifier.spec.zoom
    read = replace(read, video_fps=spec.view.video_fps)
    thresholds = [] if threshold is None else [threshold] * len(spec.classes)
    rules = with_options(spec.segment_rules, min_seconds, exclusive, smooth, thresholds)
    timed = follow or bool(wanted.keys() - {"csv"})
    timed |= {min_seconds, exclusive, threshold, smooth} != {None}
    # A loaded model may be trained further, so nothing tells whether its scores still hold.
    folder = None if isinstance(model, Classifier) else absolute(Path(model))
    identity = folder and _identity(folder)
    scoring = digest(
        version("vidspan"), identity, classifier.precision, read.video_fps, zoom and subjects
    )
    # Known before any video is tracked, so that every shard has the same columns.
    several = tracks is not None or (classifier.subjects or 1) > 1
    by_track = zoom is not None and (zoom.by_track or (zoom.subjects == 1 and several))

    with TemporaryDirectory() as name:
        scratch, rate = Path(name), video_fps or spec.sampler.fps or ASSUMED_FPS
        inputs = processes.lead(lambda: gather(videos, crops, read, rate))
        listed = [*inputs.rows, *inputs.faulty]
        layout = TableLayout.of(listed, spec.classes, rules, bin_seconds, by_track)
        batch = Batch(classifier, inputs, layout, processes, scratch, timed or spec.from_segments)

        def prepare() -> list[Jobs]:
            if not (one_arena or classifier.one_arena):
                refuse_whole_pictures(inputs.rows, spec)
            if part:
                inputs.narrow(part)
            if wanted:
                made_by = digest(identity, spec)
                batch.writer = Writer(
                    wanted, inputs, layout, made_by, batch.results, overwrite=overwrite, live=follow
                )
            for error, origin in inputs.failed:
                batch.fail(error, origin)
            for row in inputs.faulty:
                batch.results[row.key] = Finished.without_scores(row)
            if zoom and live:
                batch.divide(lambda row: live.rows(classifier, row))
            elif zoom:
                batch.divide(lambda row: classifier.rows(row, inputs.arrays.get(row.path)))
            return [] if live else batch.queue(folder, scoring, tracks if zoom else None)

        pending = processes.lead(prepare)
        if live:
            processes.lead(lambda: live.run(batch, inputs, scratch))
        else:
            batch.run(pending)
    done = [batch.results[key] for key in inputs.stems | batch.results if key in batch.results]
    return processes.agree(PredictResult.of(done, batch.failures, layout))


def _identity(model: Path) -> Sequence[object]:
    """What the scores depend on. The description includes the checksum of the weights."""
    folder = model if model.is_dir() else model.parent
    description = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    kept = sorted(description.keys() - {"segment_rules", "training"})
    return [(name, description[name]) for name in kept]

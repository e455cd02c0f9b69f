"""Whether a run looks closely at its subjects, and at how large a square."""

from __future__ import annotations

import base64
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from vidspan.errors import InputError
from vidspan.features.decisions import Decisions
from vidspan.features.subjects import Subjects, track_problems
from vidspan.labels.labelled import LabelledVideo
from vidspan.models.extractors.optical_flow import PICTURE_PIXELS
from vidspan.progress import say, track
from vidspan.store.spec import ModelSpec
from vidspan.threads import DECODERS, ahead
from vidspan.tracking import Scene, TrackingError, Tracks, find_tracks, scenes_of, tracks_of
from vidspan.tracking.videos import SHORT_SECONDS
from vidspan.training.settings import DEFAULT_SECONDS, Settings
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoError, VideoInfo
from vidspan.video.view import Zoom

# In usual body lengths. A looser square shows the subject smaller, and more of the scene.
_SIDE = 1.2
_PROBED_CLIPS, _PROBED_RECORDINGS, _MOST_ARENAS = 12, 3, 16
# So many decoded pixels for each second of `--time` take about a quarter of it to track.
_TRACKED_PIXELS = 1.2e8
_SHOWN = 10
_ZOOM: TypeAdapter[Zoom | None] = TypeAdapter(Zoom | None)


def is_required(settings: Settings, videos: Iterable[LabelledVideo]) -> bool:
    """Whether the whole picture is out of the question."""
    by_track = any(video.track is not None for video in videos)
    if settings.zoom == "off" and (by_track or settings.tracks):
        given = "Labels with a track column are" if by_track else "--tracks is"
        raise InputError(f"{given} for a model that follows its subjects, so leave out --zoom off.")
    return by_track or settings.zoom == "on"


def find_zoom(
    settings: Settings,
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    cache: FrameCache,
) -> Zoom | None:
    """What following would take, from a few of the videos. None where it is not worth trying."""
    required = is_required(settings, videos)
    if settings.zoom == "off":
        return None
    tracks_named = defaultdict[LabelledVideo, set[str | None]](set)
    for video in videos:
        row = LabelledVideo(video.path, (), crop=video.crop or settings.crop)
        tracks_named[row] |= {video.track} - {None}
    decisions, least = Decisions(cache, tracks_named), max(map(len, tracks_named.values()))
    rows = sorted(tracks_named, key=lambda row: (infos[row.path].frames, decisions.member(row)))
    if settings.tracks:
        zoom = _probed(rows, infos, settings.tracks, cache, least, required=True)
        # A corrected track must not change the pictures of all the others.
        zoom = zoom and replace(zoom, side=decisions.steady("side", zoom.side))
    else:
        what = "zoom", required, least
        if not (required or decisions.recall(what) or _is_affordable(rows, infos, settings)):
            return None
        given = rows, infos, None, cache, least, required
        zoom = _ZOOM.validate_json(decisions.settle(what, lambda: _ZOOM.dump_json(_probed(*given))))
    return zoom and replace(zoom, by_track=least > 0)


def _is_affordable(
    rows: Sequence[LabelledVideo], infos: Mapping[Path, VideoInfo], settings: Settings
) -> bool:
    """A recording is tracked whole, even if there is time to learn from only a part of it."""
    if statistics.median(math.prod(_size(row, infos)) for row in rows) <= 2 * PICTURE_PIXELS:
        return False  # The extractors see nearly every pixel as it is.
    long = (info for path in {row.path for row in rows} if not _is_short(info := infos[path]))
    seconds = sum(info.frames * info.width * info.height for info in long) / _TRACKED_PIXELS
    if seconds <= (settings.time or DEFAULT_SECONDS):
        return True
    say(
        f"Zooming is not tried, since tracking these recordings needs --time {seconds // 60 + 1:g}m"
        " or more. If the subject is small, give that, or --tracks from `vidspan track`."
    )
    return False


def _probed(
    rows: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    folder: Path | None,
    cache: FrameCache,
    least: int,
    required: bool,
) -> Zoom | None:
    """`rows` begin with the shortest. `least` is how many tracks one of them has labels for."""
    clips = [row for row in rows if _is_short(infos[row.path])]
    scenes = list[Scene]()
    # Even with a folder of tracks, `predict` may be left to find the subject of a new clip.
    for crop, _ in Counter(row.crop for row in clips).most_common(_MOST_ARENAS):
        scenes += scenes_of([row.path for row in clips if row.crop == crop], crop, cache=cache)

    def probe(row: LabelledVideo) -> Tracks | VideoError:
        rate = infos[row.path].video_fps
        try:
            if not folder:
                return tracks_of(row.path, row.crop, scenes=scenes, video_fps=rate, cache=cache)
            tracks = find_tracks(folder, row.path, rate).within(row.crop)
            return tracks if tracks.tracks else TrackingError(row.path, "no track is in its crop.")
        except VideoError as error:
            return error

    some = rows[:_PROBED_RECORDINGS]
    if 2 * len(clips) > len(rows):
        some = clips[:: math.ceil(len(clips) / _PROBED_CLIPS)]
    results = [*track(ahead(probe, some, DECODERS), "Looking for a subject", len(some))]
    found = {row: each for row, each in zip(some, results, strict=True) if isinstance(each, Tracks)}
    if not found:
        if required:
            raise InputError(f"No subject can be followed. {results[0]}")
        return None
    sides, areas = [], []
    for row, tracks in found.items():
        side, size = _SIDE * max(each.length for each in tracks.tracks), _size(row, infos)
        sides.append(side / math.hypot(*size))
        # Which of several a label means, only a track column could tell.
        areas.append(side**2 / math.prod(size) if len(tracks.tracks) == 1 else math.inf)
    if not required and 2 * sum(area < 0.5 for area in areas) <= len(some):
        return None
    count = max(statistics.median_low(len(each.tracks) for each in found.values()), least)
    points = next(iter(found.values())).keypoint_names
    shared = tuple(p for p in points if all(p in each.keypoint_names for each in found.values()))
    stored = tuple(base64.b64encode(scene.to_bytes()).decode() for scene in scenes)
    return Zoom(round(min(statistics.median(sides), 1), 4), count, False, shared, stored)


def check_tracks(videos: Sequence[LabelledVideo], subjects: Subjects, folder: Path | None) -> None:
    """Labels that went to the wrong subject would teach the model nonsense."""
    assert subjects.zoom
    if subjects.zoom.by_track and folder is None:
        say(
            f"The labels' tracks are taken to be those of `vidspan track --subjects "
            f"{subjects.zoom.subjects}`. If they were made on others, give --tracks."
        )
    elif folder is None:
        return
    if lines := [f"{row.key}: {problem}" for row, problem in track_problems(videos, subjects)]:
        more = [f"And {len(lines) - _SHOWN} more."] * (len(lines) > _SHOWN)
        raise InputError("\n".join(["Some tracks cannot be used.", *lines[:_SHOWN], *more]))


def settle(spec: ModelSpec, parts: Collection[str]) -> ModelSpec:
    """With as much of its zoom as a model of these parts needs."""
    if spec.zoom is None or not any(spec.view_of(name).follows for name in parts):
        return replace(spec, zoom=None)
    return spec if "track" in parts else replace(spec, zoom=replace(spec.zoom, keypoints=()))


def of_zoom(spec: ModelSpec, parts: Collection[str]) -> str:
    """What a run that could zoom has chosen."""
    if spec.zoom is None:
        return "It looks at the whole picture, since following the subject did no better."
    whom = "each track" if spec.zoom.by_track else "the subject"
    if spec.zoom.subjects > 1 and not spec.zoom.by_track:
        whom = f"the first of {spec.zoom.subjects} subjects, since the labels name no track"
    if all(spec.view_of(name).follows for name in parts):
        return f"It follows {whom}, and does not look at the whole picture."
    return f"It follows {whom}, and looks at the whole picture too."


def _size(row: LabelledVideo, infos: Mapping[Path, VideoInfo]) -> tuple[int, int]:
    shape = row.crop or infos[row.path]
    return shape.width, shape.height


def _is_short(info: VideoInfo) -> bool:
    return info.seconds <= SHORT_SECONDS

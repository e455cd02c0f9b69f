"""Tracks from a pose tracker's keypoints, and SLEAP's two kinds of file."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from vidspan.errors import InputError, MissingLibraryError
from vidspan.tracking.model import Track, Tracks
from vidspan.video.clock import ASSUMED_FPS

MAX_VALUES = 200_000_000
"""Frames × tracks × points."""

_SLEAP_LIKELY = 0.2
"""SLEAP's own default threshold."""
_AXES = ("track", "frame", "node", "xy")


def from_keypoints(
    path: Path,
    points: np.ndarray,
    names: Sequence[str],
    parts: Sequence[str],
    size: Sequence[int] = (0, 0),
) -> Tracks:
    """`points` is (tracks, frames, parts, 2). A track without any is left out."""
    points = np.where(np.isfinite(points).all(3, keepdims=True), points, np.float32(np.nan))
    tracks = [
        Track.filled(name, _boxes(each), each)
        for name, each in zip(names, points, strict=True)
        if np.isfinite(each).any()
    ]
    if not tracks:
        raise InputError(f"{path} has no point that is likely enough to use.")
    if len({track.name for track in tracks}) < len(tracks):
        raise InputError(f"{path} has two tracks of one name. Rename one.")
    seconds = np.arange(points.shape[1]) / ASSUMED_FPS
    return Tracks(size[0], size[1], seconds, (*tracks,), (), (*parts,))


def _boxes(points: np.ndarray) -> np.ndarray:
    """A point that goes missing must not move the centre, so it keeps its place on the body."""
    found = np.isfinite(points[..., 0])
    usual = points[:, found.sum(0) >= 0.7 * found.sum(0).max()]
    whole = np.flatnonzero(np.isfinite(usual).all((1, 2)))
    offsets = np.zeros_like(usual)
    if len(whole):
        known = (usual[whole] - usual[whole].mean(1, keepdims=True)).reshape(len(whole), -1)
        columns = [np.interp(np.arange(len(usual)), whole, column) for column in known.T]
        offsets[:] = np.stack(columns, 1).reshape(usual.shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Of frames without a point.
        centres = np.nanmean(usual - offsets, 1)
        body = np.concatenate([points, centres[:, None] + offsets], 1)
        return np.concatenate([centres, np.nanmax(body, 1) - np.nanmin(body, 1)], 1)


def read_sleap(path: Path, video: Path | None) -> Tracks:
    with _opened(path) as file:
        if "tracks" in file and "node_names" in file:
            return _analysis(path, file)
        if "videos_json" not in file:
            raise _pickled(path)
        names = _video_names(file)
        wanted = [
            n for n, name in enumerate(names) if len(names) == 1 or (video and name == video.name)
        ]
        if len(wanted) != 1:
            raise InputError(
                f"{path} is of {len(names)} videos. Export this one's analysis .h5 from SLEAP."
            )
        frames = int(file["frames"]["frame_idx"].max(initial=0)) + 1
        per_instance = max(len(file["points"]), len(file["pred_points"])) / max(
            1, len(file["instances"])
        )
        _check_size(path, frames * max(1, len(file["tracks_json"])) * per_instance)
        return _project(path, wanted[0])


def videos_named_in(path: Path) -> list[str]:
    """The file names of the videos that a SLEAP file is of. None for any other file."""
    with suppress(InputError), _opened(path) as file:
        return _video_names(file)
    return []


def _video_names(file: Any) -> list[str]:
    if "video_path" in file:
        return [PureWindowsPath(file["video_path"][()].decode()).name]
    named = (
        json.loads(each)["backend"].get("filename", "") for each in file.get("videos_json", ())
    )
    return [PureWindowsPath(str(name)).name for name in named]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if "DLC_" in path.name or "DeepCut_" in path.name:
        raise _pickled(path)
    try:
        import h5py
        import sleap_io  # noqa: F401
    except ImportError:
        raise MissingLibraryError(
            f"Reading {path} needs sleap-io. Run: pip install 'vidspan[sleap]'"
        ) from None

    def leads_elsewhere(name: str, link: Any) -> bool | None:
        item = file[name] if isinstance(link, h5py.HardLink) else None
        is_stored_elsewhere = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        return True if is_stored_elsewhere or isinstance(link, h5py.ExternalLink) else None

    try:
        with h5py.File(path, "r") as file:
            if file.visititems_links(leads_elsewhere):
                raise InputError(f"{path} refers to other files, which SLEAP's own never do.")
            yield file
    except InputError:
        raise
    except Exception as error:  # A damaged file can raise nearly anything in either library.
        raise InputError(f"{path} cannot be read as a SLEAP file ({error}).") from None


def _pickled(path: Path) -> InputError:
    return InputError(
        f"{path} is not from SLEAP. DeepLabCut's .h5 holds pickles, which can run code, so it is "
        "not read. Save a CSV with deeplabcut.analyze_videos_converth5_to_csv(FOLDER), or run "
        "analyze_videos with save_as_csv=True."
    )


def _check_size(path: Path, values: float) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"{path} has more than {MAX_VALUES:,} frames × tracks × points. If its tracks are in "
            "many pieces, join them in SLEAP."
        )


def _analysis(path: Path, file: Any) -> Tracks:
    """sleap-io refuses the files of SLEAP's earlier versions, which have no scores."""
    _check_size(path, file["tracks"].size / 2)
    usual = (
        '["track", "xy", "node", "frame"]'
        if file.attrs.get("transpose", True)
        else '["frame", "node", "xy", "track"]'
    )
    axes = json.loads(file["tracks"].attrs.get("dims", usual))
    points = file["tracks"][()].astype(np.float32).transpose([*map(axes.index, _AXES)])
    if "point_scores" in file:
        axes.remove("xy")
        scores = file["point_scores"][()].transpose([*map(axes.index, _AXES[:3])])
        # A point that a person placed has no score.
        points[scores < _SLEAP_LIKELY] = np.nan
    names, parts = (
        [each.decode() for each in file[key][()]] for key in ("track_names", "node_names")
    )
    return from_keypoints(path, points, names or _untracked(path, len(points)), parts)


def _project(path: Path, number: int) -> Tracks:
    import sleap_io

    # An absolute path is never taken for an address.
    labels = sleap_io.load_slp(str(path.absolute()), open_videos=False)
    video, names = labels.videos[number], [track.name for track in labels.tracks]
    frames = [frame for frame in labels.labeled_frames if frame.video is video]
    count, height, width = (video.backend_metadata.get("shape") or (0, 0, 0))[:3]
    count = max(count, *(frame.frame_idx + 1 for frame in frames), 1)
    parts, rows = (
        labels.skeletons[0].node_names,
        {id(track): n for n, track in enumerate(labels.tracks)},
    )
    names = names or _untracked(
        path, max((len(frame.predicted_instances) for frame in frames), default=0)
    )
    _check_size(path, count * len(names) * len(parts))
    points = np.full((len(names), count, len(parts), 2), np.nan, np.float32)
    for frame in frames:
        # What a person placed comes last, and replaces the prediction.
        for each in (*frame.predicted_instances, *frame.user_instances):
            if each.track is not None or not rows:
                places = each.numpy()
                if isinstance(each, sleap_io.PredictedInstance):
                    places[each.points["score"] < _SLEAP_LIKELY] = np.nan
                points[rows.get(id(each.track), 0), frame.frame_idx] = places
    return from_keypoints(path, points, names, parts, (width, height))


def _untracked(path: Path, animals: int) -> list[str]:
    if animals > 1:
        raise InputError(f"{path} has several animals but no tracks. Run SLEAP's tracker on it.")
    return ["1"]

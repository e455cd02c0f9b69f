"""The forms in which a `Classifier` takes one video."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, cast

from vidspan.errors import InputError
from vidspan.inference.source import Video, as_labelled
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers.recordings import read_recordings
from vidspan.notebook import is_data_frame
from vidspan.video.clock import ASSUMED_FPS
from vidspan.video.frames import FrameArray, Frames, is_frames
from vidspan.video.view import CropLike, as_crop

if TYPE_CHECKING:
    from pandas import DataFrame

Given: TypeAlias = "Video | FrameArray | DataFrame"


def one_video(
    video: Given, crop: CropLike | None, fps: float | None, model_fps: float | None
) -> tuple[LabelledVideo, Frames | None]:
    """Its row, and any frames that stand in for its file."""
    frames = None
    if is_frames(video):
        frames = Frames(cast(FrameArray, video), (model_fps or ASSUMED_FPS) if fps is None else fps)
        row = as_labelled(frames.path)
    elif fps is not None:
        raise InputError("`fps` is the rate of an array of frames. A file has its own.")
    elif is_data_frame(video):
        row, *others = read_recordings(video)
        if others:
            raise InputError(
                f"This takes one recording, and the table has {1 + len(others)}. Choose one, as in "
                "table.iloc[[0]], or call vidspan.predict(model, table)."
            )
        if row.fault:
            raise InputError(f"{row.origin}: {row.fault}")
    else:
        row = as_labelled(cast(Video, video))
    return row if crop is None else replace(row, crop=as_crop(crop)), frames

"""What a run takes over from the model that `--init` names, and keeps for a later one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from vidspan.datasets.marks import learnt_by, video_look
from vidspan.datasets.signatures import read_signature
from vidspan.labels.labelled import Key, LabelledVideo
from vidspan.store.records import TrainingRecord
from vidspan.threads import DECODERS, ahead
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoError, VideoInfo

# More would make `model.json` slow to read.
_MOST_LOOKS = 20_000


def read_looks(
    videos: Iterable[LabelledVideo], infos: Mapping[Path, VideoInfo], cache: FrameCache
) -> dict[Key, str]:
    """The search for leaks has left most of their stills in the cache."""

    def read(video: LabelledVideo) -> tuple[Key, str]:
        try:
            signature = read_signature(video.path, infos[video.path], cache, video.crop)
        except VideoError:
            return video.key, ""  # Training names it when it reads the frames.
        return video.key, video_look(signature)

    return dict(ahead(read, islice(videos, _MOST_LOOKS), DECODERS))


def already_learnt(
    earlier: TrainingRecord,
    videos: Sequence[LabelledVideo],
    looks: Mapping[Key, str],
    warn: Callable[[str], None],
) -> set[Key]:
    """By the `earlier` record of training."""
    if not earlier.trained_on:
        warn(
            "The model of --init does not record its training videos. If any of them are among "
            "these, the score is too high."
        )
    if learnt := learnt_by(earlier, videos, looks):
        advice = " For a score, add videos that it has not seen." * (len(learnt) == len(videos))
        warn(
            f"The model of --init has learnt {len(learnt)} of these {len(videos)} videos, or "
            f"copies of them, so they are trained on and never held out.{advice}"
        )
    return learnt

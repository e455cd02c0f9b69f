"""The jobs whose floor is starting Python or decoding the videos."""

from __future__ import annotations

import copy
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import av
import torch

from vidspan.experiments.timing import samples
from vidspan.experiments.timing.footage import FPS
from vidspan.experiments.timing.job import CannotTimeError, Job, Run, anew
from vidspan.inference.classifier import load
from vidspan.inference.predict import predict
from vidspan.models.table import USUAL_ENCODER
from vidspan.tracking import tracks_of
from vidspan.training.check import check

USUAL = ("flow", USUAL_ENCODER)
"""What `train` keeps on most videos. The motion network stays only where it helps."""
_ZOOMED = ("track", "flow@subject", f"{USUAL_ENCODER}@subject")
LONG_SECONDS, _CLIPS = 64, 8
DECODING = "decoding"


def _cold(paths: Sequence[str], folder: Path, device: torch.device) -> tuple[Run, Run]:
    model, clip = samples.small_model(folder, paths), samples.short_clip(folder)
    arguments = "-m", "vidspan", "predict", str(model), str(clip), "--device", str(device)
    return anew(partial(_python, *arguments)), partial(_python, "-c", "import torch")


def _long(paths: Sequence[str], fps: float, folder: Path, device: torch.device) -> tuple[Run, Run]:
    model = load(samples.small_model(folder, paths, fps), device=device)
    video = samples.long_video(folder, LONG_SECONDS)
    # A copy remembers no tracks.
    return anew(lambda: predict(copy.copy(model), video)), partial(decode_all, [video])


def _second(folder: Path, device: torch.device) -> tuple[Run, Run]:
    """The first model, which is the baseline, leaves its vectors in the store."""
    models = (load(samples.small_model(folder, USUAL, seed=n), device=device) for n in (0, 1))
    first, second = (partial(predict, m, samples.long_video(folder, LONG_SECONDS)) for m in models)
    return second, anew(first)


def _track(folder: Path, _: torch.device) -> tuple[Run, Run]:
    video = samples.long_video(folder, LONG_SECONDS)
    return anew(partial(tracks_of, video)), partial(decode_all, [video])


def _check(folder: Path, _: torch.device) -> tuple[Run, Run]:
    table = samples.labelled_clips(folder, _CLIPS)
    return anew(partial(check, table)), partial(decode_all, sorted(table.parent.glob("*.mp4")))


def decode_all(videos: Sequence[Path]) -> None:
    """As `ffmpeg -i VIDEO -f null -` does, on all cores."""
    for video in videos:
        with av.open(f"file:{video}") as container:
            container.streams.video[0].thread_type = "AUTO"
            deque(container.decode(video=0), maxlen=0)


def _python(*arguments: str) -> None:
    done = subprocess.run([sys.executable, *arguments], capture_output=True, check=False)
    if done.returncode:
        raise CannotTimeError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])


JOBS = (
    Job("predict-cold", "import torch", partial(_cold, ("motion", "flow"))),
    Job("predict-cold-encoder", "import torch", partial(_cold, USUAL)),
    Job("predict-720p-default", DECODING, partial(_long, USUAL, samples.USUAL_FPS)),
    Job("predict-720p-every-frame", DECODING, partial(_long, ("motion", *USUAL), FPS)),
    Job("predict-720p-tracked", DECODING, partial(_long, _ZOOMED, samples.USUAL_FPS)),
    Job("predict-second-model", "the first model", _second),
    Job("track", DECODING, _track),
    Job("check", DECODING, _check),
)

"""The jobs whose floor is starting Python or decoding the videos."""

from __future__ import annotations

import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import av
import numpy as np
import torch

from vidspan.engines.backend import Backend, can_compile
from vidspan.engines.loading import read_model
from vidspan.experiments.timing import samples
from vidspan.experiments.timing.footage import FPS, SCENE_SECONDS
from vidspan.experiments.timing.job import CannotTimeError, Job, Run, scratch, stopping_after
from vidspan.inference.classifier import load
from vidspan.inference.predict import predict
from vidspan.models.table import USUAL_ENCODER, USUAL_PATHS
from vidspan.training.check import check
from vidspan.training.train import train
from vidspan.video.decode import read_stills

_DEFAULT = (*USUAL_PATHS, USUAL_ENCODER)
_LONG_SECONDS, _CLIPS, _ENCODED_FRAMES = 32, 8, 8
DECODING = "decoding"


def _cold(paths: Sequence[str], folder: Path, device: torch.device) -> tuple[Run, Run]:
    model, clip = samples.small_model(folder, paths), samples.short_clip(folder)
    arguments = "-m", "vidspan", "predict", str(model), str(clip), "--device", str(device)
    return partial(_python, *arguments), partial(_python, "-c", "import torch")


def _long(paths: Sequence[str], fps: float, folder: Path, device: torch.device) -> tuple[Run, Run]:
    model = load(samples.small_model(folder, paths, fps), device=device)
    video = samples.long_video(folder, _LONG_SECONDS)
    return partial(predict, model, video), partial(decode_all, [video])


def _encoder(folder: Path, device: torch.device) -> tuple[Run, Run]:
    if not can_compile(device):
        raise CannotTimeError("int8 runs on x86-64 processors, through OpenVINO")
    net, spec = read_model(samples.small_model(folder, _DEFAULT))
    encoder = net.costly_path
    times = [*np.linspace(0, SCENE_SECONDS, _ENCODED_FRAMES)]
    runs = read_stills(samples.short_clip(folder), spec.view, times)[:, None]
    rounded = Backend(device, "int8", True).encoder(encoder, spec, net.int8_ranges)
    exact = Backend(device, "float32", True).encoder(encoder, spec)
    return partial(rounded, runs), partial(exact, runs)


def _from_nothing(
    work: Callable[[Path, Path, torch.device], object], folder: Path, device: torch.device
) -> tuple[Run, Run]:
    """`work` gets an empty cache each time, so that nothing about the videos is known yet."""
    table = samples.labelled_clips(folder, _CLIPS)
    videos = sorted(table.parent.glob("*.mp4"))

    def run() -> None:
        with scratch() as empty:
            work(table, empty / "model", device)

    return run, partial(decode_all, videos)


def _start_training(table: Path, out: Path, device: torch.device) -> None:
    """Without the frozen paths, whose features take a share of the budget before any step."""
    with stopping_after(0):
        train(table, out, pretrained=False, paths="motion", device=str(device))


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
    Job("predict-cold", "import torch", partial(_cold, USUAL_PATHS)),
    Job("predict-cold-encoder", "import torch", partial(_cold, _DEFAULT)),
    Job("predict-720p-encoder", DECODING, partial(_long, ("motion", USUAL_ENCODER), FPS)),
    Job("predict-720p-default", DECODING, partial(_long, _DEFAULT, FPS)),
    Job("predict-720p-skipping", DECODING, partial(_long, _DEFAULT, FPS / 5)),
    Job("encoder-int8", "the encoder in float32", _encoder),
    Job("check", DECODING, partial(_from_nothing, lambda table, *_: check(table))),
    Job("train-start", DECODING, partial(_from_nothing, _start_training)),
)

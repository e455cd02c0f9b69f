"""Models with random weights and generated videos, which the benchmark's jobs share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.engines.loading import write_model
from vidspan.experiments.timing.footage import FPS, SCENE_SECONDS, write_loop, write_scene
from vidspan.files import write_csv
from vidspan.models.table import PARTS
from vidspan.models.zoo import create_model
from vidspan.store.spec import ModelSpec
from vidspan.training.data.frame_size import MOTION_PIXELS, sides
from vidspan.training.plan import key_step_at
from vidspan.video.decode import read_stills
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

CLASSES = ("a", "b")

_SHORT, _LONG = (320, 180), (1280, 720)


def short_clip(folder: Path) -> Path:
    if not (path := folder / "short.mp4").exists():
        write_scene(path, *_SHORT)
    return path


def long_video(folder: Path, seconds: int) -> Path:
    """720p."""
    if not (scene := folder / "scene.mp4").exists():
        write_scene(scene, *_LONG)
    if not (path := folder / f"{seconds}s.mp4").exists():
        write_loop(path, scene, seconds)
    return path


def labelled_clips(folder: Path, count: int) -> Path:
    """A label table of 720p clips that all differ, in a folder that holds nothing else."""
    if not (table := folder / f"{count} clips" / "labels.csv").exists():
        table.parent.mkdir()
        rows = [(f"clip{n}.mp4", CLASSES[n % len(CLASSES)]) for n in range(count)]
        for seed, (name, _) in enumerate(rows, 1):
            write_scene(table.parent / name, *_LONG, seed=seed)
        write_csv(table, ("video", "label"), rows)
    return table


def small_model(folder: Path, paths: Sequence[str], fps: float = FPS) -> Path:
    """Laid out as `train` would for segment labels on these videos, with any encoder in int8."""
    if (out := folder / f"{' '.join(paths)} at {fps:g}").exists():
        return out
    ratio = _LONG[0] / _LONG[1]
    motion = sides(MOTION_PIXELS, ratio, 4)
    frozen = (PARTS[name] for name in paths if PARTS[name].frozen)
    view = View(*max([motion, *(sides(p.picture_pixels, ratio, p.side_multiple) for p in frozen)]))
    options: dict[str, Any] = {"paths": [*paths], "motion_size": [*motion[::-1]]}
    if any(PARTS[name].costly for name in paths):
        options |= {"subject": True, "key_frames": [step := key_step_at(fps), 32 // step]}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        net = create_model("small33", len(CLASSES), **options).eval()
    spec = ModelSpec(CLASSES, view, Sampler(fps=fps), multi_label=True, from_segments=True)
    if net.costly_path is not None:
        stills = read_stills(short_clip(folder), view, [*np.linspace(0, SCENE_SECONDS, 3)])
        net.int8_ranges = measure_ranges(net.costly_path, [to_clip(stills[:, None], spec)])
        spec = replace(spec, int8=True)
    write_model(out, net, spec)
    return out

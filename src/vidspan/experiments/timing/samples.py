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
from vidspan.experiments.timing.footage import SCENE_SECONDS, write_loop, write_scene
from vidspan.features.subjects import number_count
from vidspan.files import write_csv
from vidspan.models.extractors.encoder import Keys
from vidspan.models.heads.temporal import TemporalHead
from vidspan.models.small import SmallNet
from vidspan.models.table import extractor_class
from vidspan.models.zoo import create_model
from vidspan.store.spec import ModelSpec
from vidspan.training.data.frame_size import MOTION_PIXELS, sides
from vidspan.training.plan import key_step_at
from vidspan.video.decode import read_stills
from vidspan.video.sampling import Sampler
from vidspan.video.view import View, Zoom

SQUARE_SHARE = 0.75
CLASSES = ("a", "b")
USUAL_FPS = 10
"""What `train` chooses for such video, unless bouts are shorter than 0.4 s."""

_SHORT, _LONG = (320, 180), (1280, 720)


def short_clip(folder: Path) -> Path:
    if not (path := folder / "short.mp4").exists():
        write_scene(path, *_SHORT)
    return path


def long_video(folder: Path, seconds: int) -> Path:
    """720p, of one subject under a fixed camera."""
    if not (scene := folder / "scene.mp4").exists():
        write_scene(scene, *_LONG, one_subject=True)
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


def small_model(folder: Path, paths: Sequence[str], fps: float = USUAL_FPS, seed: int = 0) -> Path:
    """Laid out as `train` would for segment labels on these videos, with any encoder in int8.

    It has a temporal head of about 25 s. Models that differ in `seed` have the same extractors.
    """
    if (out := folder / f"{' '.join(paths)} at {fps:g}, {seed}").exists():
        return out
    ratio, zoom = _LONG[0] / _LONG[1], Zoom(0.25)
    view, views, parts = View(*sides(MOTION_PIXELS, ratio, 4)), {}, dict[str, Any]()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        net = create_model("small33", len(CLASSES), paths=[p for p in paths if p == "motion"])
        for name in (name for name in paths if name != "motion"):
            kind, follows = extractor_class(name), "@" in name or name == "track"
            area = (kind.picture_pixels or MOTION_PIXELS) * (SQUARE_SHARE if follows else 1)
            size = sides(area, 1 if follows else ratio, kind.side_multiple)
            views[name], parts[name] = View(*size, follows=follows), _part(kind, follows, fps, zoom)
        assert isinstance(net, SmallNet)
        torch.manual_seed(seed)
        net.add_paths(parts, None)
        inputs, dilations = sum(part.channels for part in parts.values()), [4, 8, 16, 32]
        head = TemporalHead(inputs, len(CLASSES), dilations, features=192, channels=48, members=4)
        net.add_temporal(head, [*parts])
    spec = ModelSpec(CLASSES, view, Sampler(fps=fps), multi_label=True, from_segments=True)
    follows = any(each.follows for each in views.values())
    spec = replace(spec, zoom=zoom if follows else None).with_views(views)
    if net.costly_path is not None:
        seen = replace(views[paths[-1]], follows=False)
        stills = read_stills(short_clip(folder), seen, [*np.linspace(0, SCENE_SECONDS, 3)])
        net.int8_ranges = measure_ranges(net.costly_path, [to_clip(stills[:, None], spec)])
        spec = replace(spec, int8=True)
    write_model(out, net.eval(), spec)
    return out


def _part(kind: Any, follows: bool, fps: float, zoom: Zoom) -> Any:
    if kind.reads_track:
        return kind(33, channels=number_count(zoom))
    if not kind.pretrained:
        return kind(33, **kind.usual_options)
    encoder = kind().twin(follows, True)
    encoder.keys = Keys(step := key_step_at(fps), 32 // step)
    encoder.subject = None if follows else torch.zeros(encoder.num_features)
    return encoder

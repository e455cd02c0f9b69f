"""What training draws, from made-up videos in which each frame's pixels hold its number."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.models.zoo import create_model
from vidspan.training.data import augment
from vidspan.training.data import frame_size as picture
from vidspan.training.data.batches import Batches
from vidspan.training.data.frames import decode_ahead
from vidspan.training.data.sections import cut_sections, in_fair_order
from vidspan.training.data.task import Task
from vidspan.training.loop.budget import Budget
from vidspan.training.plan import choose_fps, make_plan
from vidspan.training.settings import Settings
from vidspan.training.start import choose_start
from vidspan.video.decode import probe
from vidspan.video.encode import write_video
from vidspan.video.view import View


def _infos(videos, seconds, fps=10, width=32, height=24):
    info = SimpleNamespace(
        bits=None,
        video_fps=None,
        seconds=seconds,
        fps=fps,
        frames=round(seconds * fps),
        width=width,
        height=height,
    )
    return {video.path: info for video in videos}


def _recording(segments, scored=None):
    labels = tuple(sorted({label for *_, label in segments}))
    own = tuple(Segment(*each) for each in segments)
    return LabelledVideo(Path("long.mp4"), labels, segments=own, scored=scored)


class Numbered:
    def __init__(self, limit_bytes=10**12):
        self.cache, self.sections = SimpleNamespace(limit_bytes=limit_bytes), []

    def read(self, section, view, indices):
        self.sections.append(section)
        frames = np.zeros((len(indices), 8, 8, 3), np.uint8)
        numbers = section.start + indices.clip(0, section.frames - 1)
        frames[..., 0], frames[..., 1] = (part[:, None, None] for part in divmod(numbers, 256))
        return frames


def _numbers(batch):
    return batch.frames[:, :, 0, 0, 0].long() * 256 + batch.frames[:, :, 0, 0, 1]


def _batches(videos, seconds, **given):
    settings = Settings(**{"span": 9, "size": 8, "fps": 10, "augment": (), **given})
    task, infos = Task.of(videos, settings.balance), _infos(videos, seconds)
    plan = make_plan(settings, choose_start(settings), task, videos, infos)
    sections = cut_sections(videos, infos, 10, plan.sampler.frames)
    geometry = create_model("small9", 2, width=0.1).geometry
    return Batches(sections, plan, task, geometry, Numbered())


def test_each_window_gets_the_label_of_its_centre_and_unscored_time_is_never_read():
    video = _recording([(12, 14, "a"), (13, 18, "b"), (50, 60, "a")], scored=((10, 40),))
    batches = _batches([video], 100)
    for step in range(10):
        batch = batches.make(step)
        numbers = _numbers(batch)
        assert numbers.min() >= 100 and numbers.max() < 400
        centres = numbers[:, ::2]
        for column, (first, stop) in enumerate([(120, 140), (130, 180)]):
            targets = batch.targets[..., column]
            assert targets[(centres > first) & (centres < stop - 1)].sub(1).abs().lt(1e-4).all()
            assert targets[(centres < first - 1) | (centres > stop)].lt(1e-4).all()


def test_a_rare_behaviour_is_drawn_far_more_often_than_it_lasts():
    common = [(start, start + 20, "common") for start in range(0, 900, 45)]
    video = _recording([*common, (930, 932, "rare"), (960, 962, "rare")])

    def share(balance):
        batches = _batches([video], 1000, balance=balance)
        return np.mean([batches.make(n).targets[..., 1].amax(1).gt(0).numpy() for n in range(20)])

    assert share(False) < 0.04 and share(True) > 0.2


@pytest.mark.parametrize(("balance", "rare"), [(True, 24), (False, 6)])
def test_an_epoch_of_unbalanced_classes(balance, rare):
    videos = [LabelledVideo(Path(f"{n}.mp4"), ("ab"[n < 6],)) for n in range(48)]
    batches = _batches(videos, 2, balance=balance)
    targets = torch.cat([batches.make(step).targets for step in range(batches.steps_per_epoch)])
    assert targets.sum(0).tolist() == pytest.approx([48 - rare, rare], abs=3 * balance)


def test_default_augmentation_keeps_direction_order_and_speed():
    videos = [LabelledVideo(Path(f"{n}.mp4"), ("ab"[n % 2],)) for n in range(4)]
    settings = Settings(size=8)
    task, infos = Task.of(videos, True), _infos(videos, 2)
    names = make_plan(settings, choose_start(settings), task, videos, infos).recipe.augment
    assert not {"flip", "reverse", "speed"} & set(names)
    frames = np.zeros((2, 32, 48, 3), np.uint8)
    frames[0, 14:18, 10:14] = frames[1, 14:18, 34:38] = 255
    for seed in range(30):
        clip = augment.change_picture(frames.copy(), names, None, np.random.default_rng(seed))
        before, after = clip.float().sum((1, 3)).argmax(1)
        assert 18 < after - before < 30


def test_when_the_cache_is_too_small_every_class_is_still_decoded():
    common = [(start, start + 20, "common") for start in range(0, 9000, 45)]
    video = _recording([*common, (9500, 9502, "rare")])
    sections = in_fair_order(cut_sections([video], _infos([video], 10_000), 10, 48), 0)
    assert sum(section.frames for section in sections) == 100_000
    ticks = iter(range(10**6))
    budget = type("Ticking", (Budget,), {"sync": lambda _: next(ticks)})(200, 0)
    frames = Numbered(limit_bytes=0)
    kept, _ = decode_ahead(frames, (sections, []), View(256, 128), budget, may_drop=True)
    assert kept < len(sections) / 10 and len(frames.sections) < len(sections) / 10
    assert Counter(label for section in sections[:kept] for label in section.labels)["rare"] == 1


@pytest.mark.parametrize(
    ("native", "seconds", "event_seconds", "expected"),
    [(25, 3, None, 25), (60, 1, None, 30), (30, 9, None, 10), (30, 600, None, 5),
     (25, 3, 0.15, 25), (30, 3600, 1, 10), (30, 3600, 5, 10), (4, 3600, 5, 4)],
)  # fmt: skip
def test_the_rate_follows_the_videos_and_their_events(native, seconds, event_seconds, expected):
    videos = [LabelledVideo(Path(f"{n}.mp4"), ("ab"[n],)) for n in range(2)]
    if event_seconds:
        videos = [_recording([(1, 1 + event_seconds, "a")])]
    assert choose_fps(videos, _infos(videos, seconds, native), Task.of(videos, True)) == expected


def test_a_small_subject_gets_a_larger_picture(tmp_path):
    def width(side):
        frames = np.zeros((10, 240, 320, 3), np.uint8)
        for number, frame in enumerate(frames):
            frame[50 : 50 + side, 4 * number : 4 * number + side] = 255
        write_video(path := tmp_path / f"{side}.mp4", frames, 10)
        videos, view = [LabelledVideo(path, ("a",))], View(320, 240)
        subject = picture.subject_size(videos, {path: probe(path)}, view)
        return picture.motion_view(view, subject, 10**6).width

    assert width(150) <= 48 and width(20) >= 120

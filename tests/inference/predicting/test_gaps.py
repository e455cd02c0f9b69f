"""A recording that paused has the scores of its pieces, as if each were a video of its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vidspan
from vidspan.video.decode import read_frames
from vidspan.video.sampling import Sampler

# 2 s, a pause of 3 s, and 1.2 s more.
NUMBERS = [*range(50), *range(125, 155)]
SCORED = [(0, 2), (5, 6.2)]
MODELS = [
    ("small9", Sampler(fps=25)),
    ("small9", Sampler()),
    ("small_video", Sampler(fps=25)),
    ("v3d_dw18", Sampler("clip", fps=25, frames=6, test_clips=2)),
]


@pytest.fixture(autouse=True)
def paused(_in_a_lab, recording, footage):
    path = Path("paused.mkv")
    path.write_bytes(recording(footage(80), "matroska", 25, NUMBERS))
    return path


def marks(table):
    return [(float(row["start"]), float(row["end"])) for row in table if row["label"] == "[scored]"]


@pytest.mark.parametrize(("name", "sampler"), MODELS[:3])
def test_no_window_sees_the_frozen_picture(make_model, paused, name, sampler):
    model = make_model(name, sampler)
    frames = np.stack([*read_frames(paused, model.spec.view, None)])
    first, second = (model.timeline(each, fps=25) for each in (frames[:50], frames[50:]))
    timeline = model.timeline(paused)
    assert timeline.seconds == pytest.approx(np.r_[first.seconds, second.seconds + 5])
    assert timeline.logits == pytest.approx(np.r_[first.logits, second.logits], abs=1e-4)
    if model.net.pooling == "mean":
        assert model.logits(paused) == pytest.approx(timeline.logits.mean(0), abs=1e-4)
    part = model.timeline(paused, start_seconds=1.5, end_seconds=5.5)
    assert part.logits == pytest.approx(timeline.within([(1.5, 5.5)]).logits, abs=1e-4)
    with pytest.raises(vidspan.InputError, match="outside its gaps"):
        model.timeline(paused, start_seconds=3, end_seconds=4)


@pytest.mark.parametrize(("name", "sampler"), MODELS)
def test_tables_leave_a_gap_unscored_live_or_not(
    make_model, paused, rows, assert_same, name, sampler
):
    model, found = make_model(name, sampler, smoothing_seconds=0.1), []
    for live in {}, {"follow": True, "idle_seconds": 0}:
        result = vidspan.predict(model, paused, segments="s.csv", summary="t.csv", **live)
        found.append(result.segments[paused])
        assert marks(rows("s.csv")) == SCORED
        assert all(one.end_seconds <= 2 or one.start_seconds >= 5 for one in found[-1])
        assert {row["scored_seconds"] for row in rows("t.csv")} == {"3.2"}
    assert_same(*found)


def test_arenas_and_an_ordinary_mp4_have_their_gaps(model, recording, footage, rows, assert_same):
    Path("two.mp4").write_bytes(recording(footage(80, 32), "mp4", 25, NUMBERS))
    crops = ["0,0,16,16", "16,0,16,16"]
    (whole,) = vidspan.predict(model, "two.mp4", crop=crops, segments="s.csv").segments.values()
    live = vidspan.predict(
        model, "two.mp4", crop=crops, segments="l.csv", follow=True, idle_seconds=0
    )
    assert marks(rows("s.csv")) == marks(rows("l.csv")) == SCORED * 2
    assert_same(*live.segments.values(), whole)


@pytest.mark.parametrize(
    ("video_fps", "lead", "scored"),
    [(None, 25, [(1, 3), (6, 7.2)]), (12.5, 0, [(0, 4), (10, 12.4)])],
)
def test_a_live_video_has_the_files_clock(
    model, recording, footage, rows, assert_same, video_fps, lead, scored
):
    """Its sound may begin first, and a model remembers the rate that it was given."""
    numbers = [number + lead for number in NUMBERS]
    Path("v.mkv").write_bytes(recording(footage(80), "matroska", 25, numbers, sound_from=0))
    spec = replace(model.spec, view=replace(model.spec.view, video_fps=video_fps))
    model = vidspan.Classifier(model.net, spec, "cpu", "float32")
    whole = vidspan.predict(model, "v.mkv", segments="s.csv")
    live = vidspan.predict(model, "v.mkv", segments="l.csv", follow=True, idle_seconds=0)
    assert marks(rows("s.csv")) == marks(rows("l.csv")) == scored
    assert_same(*live.segments.values(), *whole.segments.values())
    assert model.timeline("v.mkv").gaps[-1] == (scored[0][1], scored[1][0])


def test_predict_says_how_a_video_is_read(cli, folder, paused):
    said = cli("predict", folder, paused, "day1.mp4", "--video-fps", 12.5).err
    assert said.count("plays at --video-fps 12.5") == said.count("paused.mkv: has a gap") == 1

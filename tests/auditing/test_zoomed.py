"""A probe changes the subject's view and the track's numbers as it would in a changed file."""

from dataclasses import replace

import numpy as np
import pytest

import vidspan
from tests.models.zoomed import zoomed_model
from tests.subjects import pair
from vidspan.auditing import picture_edits
from vidspan.auditing.model import AuditedModel
from vidspan.auditing.probes import picture_probes
from vidspan.evaluation.excerpts import decode
from vidspan.labels.labelled import LabelledVideo
from vidspan.tracking import MOVEMENT, Track, write_tracks
from vidspan.video.decode import read_frames
from vidspan.video.encode import write_video
from vidspan.video.view import View


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Its frames and tracks at the model's rate, on whole pixels."""
    made = pair(tmp_path_factory.mktemp("scene") / "pair.mp4", seconds=4, seed=1)
    frames = np.stack([*read_frames(made.video, View(160, 120), 10)])
    stored = made.tracks.seconds.searchsorted((np.arange(len(frames)) + 0.5) / 10) - 1
    return frames, made.tracks, [each.boxes[stored].round() for each in made.tracks.tracks]


def film(path, frames, like, boxes):
    write_video(path, np.ascontiguousarray(frames), 10, lossless=True)
    tracks = tuple(Track.filled(str(n), each) for n, each in enumerate(boxes, 1))
    seconds = np.arange(len(frames)) / 10
    write_tracks(path.with_suffix(".csv"), replace(like, seconds=seconds, tracks=tracks))
    return LabelledVideo(path, ("a",), track="2")


@pytest.fixture
def model(tmp_path):
    net, spec = zoomed_model(["flow", "flow@subject", "track"], numbers=len(MOVEMENT), subjects=2)
    spec = spec.with_views({"flow": View(40, 30)})
    return vidspan.Classifier(net, spec, "cpu", "float32").with_tracks(tmp_path)


def test_an_edit_scores_as_the_edited_file_does(model, scene, tmp_path):
    (frames, like, boxes), audited = scene, AuditedModel(model._model, False, None, model._subjects)
    (excerpt,) = audited.excerpts(film(tmp_path / "a.mp4", frames, like, boxes), False)
    footage, order = decode(excerpt, halves=False), np.r_[30:10:-1, [5] * 10, 0:10]
    probes = {probe.name: probe for probe in picture_probes([excerpt])}
    flipped = [each[order] * (-1, 1, 1, 1) + (160, 0, 0, 0) for each in boxes]
    edited = film(tmp_path / "b.mp4", frames[order], like, [each[order] for each in boxes])
    mirrored = film(tmp_path / "c.mp4", frames[order, :, ::-1], like, flipped)
    expected = [model.timeline(each).logits for each in (edited, mirrored)]
    for shown, wanted in zip((footage, probes["mirror"].footage(footage)), expected, strict=True):
        answer = audited.open(shown, True)(order)
        assert abs(answer.timeline.logits - wanted).max() < 0.1 * abs(np.subtract(*expected)).max()

    (following,) = (view for view in footage.views if view.follows)
    shifted, swapped = (
        probes[n].footage(footage).views[following] for n in ("shift", "background")
    )
    assert (shifted == footage.views[following]).all()
    is_same = (swapped == footage.views[following]).all((0, 3))
    assert is_same[16:26, 16:26].all() and not is_same[:4, :4].any()


@pytest.mark.parametrize("how", [{"degrees": 15}, {"shift": (0.1, -0.1)}, {"scale": 0.8}])
def test_points_move_as_the_picture_does(how):
    pictures = np.zeros((1, 40, 60, 3), np.uint8)
    pictures[0, 10:14, 40:44] = 255
    weights = picture_edits.warped(pictures, **how)[0, ..., 0]
    found = [np.average(each + 0.5, weights=weights) for each in np.indices((40, 60))[::-1]]
    moved = picture_edits.warped_points(np.array([42, 12]), (60, 40), **how)
    assert found == pytest.approx(moved, abs=0.1)


def test_the_audit_scores_each_track_as_evaluate_does(model, scene, tmp_path):
    film(tmp_path / "a.mp4", *scene)
    rows = "video,track,start,end,label,split\na.mp4,1,0,2,a,test\na.mp4,2,1,3,b,test"
    (labels := tmp_path / "labels.csv").write_text(rows)
    result = vidspan.audit(model, labels, tmp_path / "report.html")
    expected = vidspan.evaluate(model, labels).frame_map
    assert result.probes["original"].score == pytest.approx(expected, abs=0.02)
    assert "background" in result.probes and result.videos == 2

"""A model that follows its subjects."""

from pathlib import Path

import pytest

import vidspan
from tests.models.zoomed import zoomed_model
from tests.subjects import pair
from vidspan.engines.loading import write_model
from vidspan.inference.segments import ended_in
from vidspan.labels.readers import read_labels
from vidspan.tracking import write_tracks
from vidspan.tracking.movement import MOVEMENT


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return pair(tmp_path_factory.mktemp("scene") / "pair.mp4", seconds=4, seed=1)


@pytest.fixture(scope="module")
def zoomed(tmp_path_factory):
    made = zoomed_model(["flow@subject", "track"], numbers=len(MOVEMENT), subjects=2)
    write_model(path := tmp_path_factory.mktemp("zoomed"), *made)
    return path


def test_every_output_has_a_row_for_each_track(cli, zoomed, scene, rows):
    tables = [f"--{name}={name}.csv" for name in ("csv", "timeline", "segments", "summary")]
    done = cli(
        "predict", zoomed, scene.video, *tables, "--subtitles=out", "--threshold=0", "--json"
    )
    for output in done.json(), *(rows(table.partition("=")[2]) for table in tables):
        assert {row["track"] for row in output} == {"1", "2"}
    for answer in done.json():
        expected = vidspan.load(zoomed).predict(scene.video, track=answer["track"])
        assert answer["scores"] == pytest.approx(expected.scores, abs=1e-5)
        assert f"track {answer['track']}: a" in Path(f"out/pair.{answer['track']}.vtt").read_text()
    assert {row.track for row in read_labels("segments.csv")} == {"1", "2"}


def test_given_tracks_are_used_and_read_again_once_corrected(zoomed, scene, rows):
    tracks, scores = scene.tracks.renamed("1", "Ada"), []
    for each in tracks, tracks.swapped("Ada", "2", 0):
        write_tracks(Path("tracks/pair.csv"), each)
        result = vidspan.predict(zoomed, [scene.video, "day1.mp4"], tracks="tracks", csv="out.csv")
        scores.append({answer.track: answer.scores["a"] for answer in result.predictions})
        assert [*result.failed] == [Path("day1.mp4")] and rows("out.csv")[2]["label"] == "[failed]"
    assert scores[0]["Ada"] != scores[0]["2"]
    assert scores[1] == pytest.approx({"Ada": scores[0]["2"], "2": scores[0]["Ada"]}, abs=1e-6)


def test_a_live_video_is_tracked_as_it_goes(zoomed, scene, rows):
    events, live = [], {"follow": True, "idle_seconds": 0, "threshold": 0}
    result = vidspan.predict(zoomed, scene.video, segments="s.csv", on_event=events.append, **live)
    assert [(one.track, one.label) for one in ended_in(events)] == [
        (track, label) for track in "12" for label in "ab"
    ]
    assert {row["track"] for row in rows("s.csv")} == {"1", "2"}
    assert result.predictions[0].scores != result.predictions[1].scores
    with pytest.raises(vidspan.InputError, match="takes no --tracks"):
        vidspan.predict(zoomed, scene.video, tracks="tracks", **live)


def test_a_model_of_the_whole_picture_needs_no_tracks(model):
    (answer,) = vidspan.predict(model, "day1.mp4", tracks="tracks").predictions
    assert answer.track is None

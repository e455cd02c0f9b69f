import csv

import pytest

import vidspan
from tests.models.zoomed import zoomed_model
from tests.subjects import pair
from vidspan.labels.labelled import LabelledVideo
from vidspan.tracking import MOVEMENT, write_tracks


def test_each_track_is_scored_against_its_own_labels(tmp_path):
    scene = pair(tmp_path / "a.mp4", seconds=4, seed=1, subjects=2)
    write_tracks(tmp_path / "tracks" / "a.csv", scene.tracks)
    net, spec = zoomed_model(["flow@subject", "track"], numbers=len(MOVEMENT), subjects=2)
    model = vidspan.Classifier(net, spec, "cpu", "float32")
    names = [*scene.tracks.names, "nobody"]
    rows = (f"a.mp4,{model.classes[n % 2]},{name}\n" for n, name in enumerate(names))
    (table := tmp_path / "labels.csv").write_text("video,label,track\n" + "".join(rows))

    result = vidspan.evaluate(model, table, tracks=tmp_path / "tracks", by="track", out=tmp_path)
    assert [each.group for each in result.per_group] == names
    assert [each.name for each in result.problems] == ["a.mp4 [track nobody]"]
    with (tmp_path / "predictions.csv").open(encoding="utf-8-sig") as file:
        *scored, failed = csv.DictReader(file)
    assert "no track 'nobody'" in failed["problem"]
    tracked, name = model.with_tracks(tmp_path / "tracks"), model.classes[0]
    alone = [tracked.predict(LabelledVideo(scene.video, (), track=row["track"])) for row in scored]
    given = [float(row[f"score {name}"]) for row in scored]
    assert given == pytest.approx([each.scores[name] for each in alone], abs=1e-5)
    assert given[0] != given[1]

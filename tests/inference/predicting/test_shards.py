"""A study that is scored in parts, has broken recordings, or is moved."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import vidspan
from vidspan.engines.loading import write_model
from vidspan.inference.results import store
from vidspan.labels.readers.entries import FAILED


@pytest.fixture
def study(film, folder):
    """Videos of 60, 30, 20 and 10 frames, and a broken one."""
    Path("study/videos").mkdir(parents=True)
    shutil.copytree(folder, "study/model")
    for name, frames in {"a": 10, "b": 20, "c": 60, "d": 30}.items():
        shutil.copy(film(frames), f"study/videos/{name}.mp4")
    Path("study/videos/e.mp4").write_text("no video")
    return "study/model", "study/videos"


def test_shards_have_equal_lengths_and_together_give_the_whole(study, cli, rows):
    assert cli("predict", *study, "--segments=whole.csv").status == 1
    names = []
    for part in "1/2", "2/2":
        done = cli(
            "predict", *study, "--segments=both.csv", "--overwrite", "--json", "--shard", part
        )
        names.append([Path(each["video"]).stem for each in done.json()])
    assert names == [["c"], ["a", "b", "d"]]
    assert sorted(rows("both.csv"), key=str) == sorted(rows("whole.csv"), key=str)
    assert not [*Path().glob("*.bak")]


def test_a_shard_without_a_good_video_still_writes_its_table(study, cli, rows):
    for part, status, labels in ("5/6", 1, [FAILED]), ("6/6", 0, []):
        table = f"{part[0]}.csv"
        assert cli("predict", *study, "--segments", table, "--shard", part).status == status
        assert [row["label"] for row in rows(table)] == labels


@pytest.mark.parametrize("part", ["0/2", "3/2", "2", "a/b", "-1/2"])
def test_shards_count_from_one(folder, part):
    with pytest.raises(vidspan.InputError, match="from 1 to N"):
        vidspan.predict(folder, "day1.mp4", shard=part)


def test_a_recording_that_failed_has_a_row_until_it_is_mended(folder, rows, film):
    Path("study.csv").write_text("video,subject,end\nday1.mp4,m1,\nlost.mp4,m2,\nday3.mp4,m3,x")
    tables = {name: f"{name}.csv" for name in ("csv", "segments", "summary")}
    result = vidspan.predict(folder, "study.csv", timeline="t.csv", subtitles="vtt", **tables)
    assert {row["video"] for row in rows("t.csv")} == {"day1.mp4"}
    for table in tables.values():
        said = [{*filter(None, row.values())} for row in rows(table) if row["subject"] != "m1"]
        assert said == [{"lost.mp4", "m2", FAILED}, {"day3.mp4", "m3", FAILED}]
    assert [*result.to_pandas("summary").label[-2:]] == [FAILED] * 2

    shutil.copy(film(20), "lost.mp4")
    vidspan.predict(folder, "lost.mp4", segments="segments.csv")
    assert [r["video"] for r in rows("segments.csv") if r["label"] == FAILED] == ["day3.mp4"]
    assert not [*Path().glob("*.bak")]
    good = Path("segments.csv").read_bytes()
    Path("lost.mp4").unlink()
    vidspan.predict(folder, "study.csv", segments="segments.csv")
    assert Path("segments.csv.bak").read_bytes() == good


def test_a_study_that_was_moved_is_not_scored_again(study, rows, monkeypatch):
    vidspan.predict(*study, segments="study/results/found.csv")
    before = rows("study/results/found.csv")
    shutil.copytree("study", "disk/2027", copy_function=shutil.copy)
    shutil.rmtree("study")
    monkeypatch.setattr(store, "save", None)
    vidspan.predict("disk/2027/model", "disk/2027/videos", segments="disk/2027/results/found.csv")
    after = rows("disk/2027/results/found.csv")
    assert after == [
        row | {"video": row["video"].replace("/study/", "/disk/2027/")} for row in before
    ]


def test_the_scores_of_a_model_that_was_trained_again_are_freed(model):
    for classes in ("a", "b", "c"), ("x", "y", "z"):
        write_model(Path("model"), model.net, replace(model.spec, classes=classes))
        vidspan.predict("model", "day1.mp4", csv="out.csv")
        (file,) = Path(".vidspan").glob("*.scores")
        os.utime(file, (0, 0))

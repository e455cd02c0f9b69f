import csv

import pytest

import vidspan
from vidspan.labels.readers import read_labels
from vidspan.video.decode import probe

SMALL = ("--train", 3, "--test", 2, "--size", 16)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_moving_digits_are_videos_with_tables_that_the_readers_take(cli, tmp_path):
    result = cli("generate", "moving-digits", "--out", tmp_path, *SMALL, "--duration", 5, "--json")
    assert result.status == 0
    assert result.json()["splits"] == {"train": 3, "test": 2, "test_permuted": 2}
    labelled = read_labels(tmp_path / "labels.csv")
    timed = {video.path: video for video in read_labels(tmp_path / "segments.csv")}
    assert [video.split for video in labelled].count("test_permuted") == 2
    for video in labelled:
        info = probe(video.path)
        assert (info.frames, info.width, info.height) == (10, 16, 16)
        segments = timed[video.path].segments
        assert [(s.start_seconds, s.end_seconds) for s in segments] == [(0, 0.2), (0.2, 0.4)]
        assert {s.label for s in segments} == set(video.labels[0].split("_"))


def test_the_shell_game_table_says_how_long_the_snitch_has_been_hidden(tmp_path):
    result = vidspan.generate("shell-game", tmp_path, train=8, test=2, size=24, frames=16)
    with result.labels.open(encoding="utf-8-sig") as file:
        kinds = {(row["ending"], row["hidden_turns"] != "0") for row in csv.DictReader(file)}
    assert kinds == {("visible", False), ("hidden", True)}


def test_the_snitch_table_says_how_each_video_ends(tmp_path):
    result = vidspan.generate("snitch", tmp_path, train=8, test=2, size=24, frames=12)
    with result.labels.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["ending"] for row in rows} == {"visible", "hidden"}
    assert all(row["label"] == row["last_seen"] for row in rows if row["ending"] == "visible")
    assert [probe(video.path).frames for video in read_labels(result.labels)] == [12] * 10


def test_the_study_has_labels_for_its_arenas_and_an_effect_of_the_drug(tmp_path):
    result = vidspan.generate("study", tmp_path, size=12, frames=500)
    assert probe(tmp_path / "session4.mp4").width == 24
    recordings = tmp_path / "recordings.csv"
    summary = vidspan.summarize(
        result.labels, by="treatment", recordings=recordings, label="circle"
    )
    drug, saline = summary.rows
    assert drug["share"] > 2 * saline["share"]
    assert drug["scored_seconds"] == saline["scored_seconds"] == 2 * 19


def test_an_interrupted_set_is_completed_to_the_same_bytes(cli, tmp_path):
    command = ("generate", "moving-digits", "--out", tmp_path, *SMALL)
    cli(*command)
    whole = contents(tmp_path)
    (tmp_path / "labels.csv").unlink()
    (tmp_path / "test/00001.mp4").unlink()
    (tmp_path / "train/00000.mp4").write_bytes(b"")
    assert cli(*command).status == 0
    assert contents(tmp_path) == whole

    other = cli(*command, "--seed", 1)
    assert other.status == 2
    assert "already holds something else" in other.err
    assert contents(tmp_path) == whole


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("snich",), "snitch"),
        (("snitch", "--duration", 16), "takes no --duration"),
        (("shell-game", "--frames", 12), "--frames 16 or more"),
        (("snitch", "--mnist", "."), "takes no --mnist"),
        (("moving-digits", "--size", 33), "must be even"),
        (("moving-digits", "--train", 0), "--train is a whole number from 1"),
        (("moving-digits", "--seed", -1), "--seed is a whole number from 0"),
        (("moving-digits", "--mnist", "no such folder"), "is not a folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, tmp_path, arguments, message):
    result = cli("generate", *arguments, "--out", tmp_path / "set")
    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "set").exists()

import csv
import shutil

import pytest

import vidspan


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_has_unlabelled_stretches_of_every_recording(
    cli, squares, squares_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(squares.table.parent)
    (broken := tmp_path / "broken.mp4").write_text("no video")
    out, videos = tmp_path / "next.csv", ["a.mp4", "b.mp4", "c.mp4", broken]
    done = cli(
        "suggest", squares_model, *videos, "--out", out, "--labels=labels.csv", "--seconds=14"
    )
    assert done.status == 1 and "broken.mp4" in done.err and "14 s in all" in done.out
    rows = rows_of(out)
    assert [*rows[0]] == ["video", "start", "end", "reason"]
    assert {row["video"] for row in rows} == {video.as_posix() for video in squares.videos}
    assert all(18 <= float(row["start"]) < float(row["end"]) <= 30 for row in rows)
    assert sum(float(row["end"]) - float(row["start"]) for row in rows) == pytest.approx(14)


def test_arenas_stretches_and_columns_of_a_recordings_table(squares, squares_model, tmp_path):
    shutil.copy(squares.videos[0], tmp_path / "=new.mp4")
    (table := tmp_path / "recordings.csv").write_text(
        'video,arena,crop,start,end,subject\n=new.mp4,left,"0,0,24,32",5,12,m1\n'
        '=new.mp4,right,"8,0,24,32",20,26,m2\n'
    )
    result = vidspan.suggest(squares_model, table, tmp_path / "next.csv")
    assert result.seconds == 13
    spans = result.to_pandas().groupby(["arena", "subject"]).agg({"start": "min", "end": "max"})
    assert spans.reset_index().to_numpy().tolist() == [
        ["left", "m1", 5, 12],
        ["right", "m2", 20, 26],
    ]
    assert {row["video"] for row in rows_of(tmp_path / "next.csv")} == {"'=new.mp4"}


def test_the_labels_arenas_apply_to_a_plain_video(cli, squares, squares_model, tmp_path):
    video, labels = squares.videos[0], tmp_path / "labels.csv"
    labels.write_text(
        f'video,arena,crop,start,end,label\n{video},left,"0,0,16,32",2,5,slide\n'
        f'{video},right,"16,0,16,32",0,24,[scored]\n'
    )
    arguments = "suggest", squares_model, video, "--out", tmp_path / "next.csv", "--json"
    rows = cli(*arguments, "--labels", labels).json()
    assert sorted((row["arena"], row["start"] >= 24) for row in rows) == [("right", True)] * len(
        rows
    )
    assert sum(row["end"] - row["start"] for row in rows) == pytest.approx(6)
    assert "--labels" in cli(*arguments).err


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--seconds=0", "above 0"), ("--seconds=nan", "above 0"), ("--labels=none.csv", "none.csv")],
)
def test_bad_input_is_named(cli, squares, squares_model, tmp_path, option, cause):
    done = cli("suggest", squares_model, squares.videos[0], "--out", tmp_path / "x.csv", option)
    assert (done.status, cause in done.err, [*tmp_path.iterdir()]) == (2, True, [])


def test_labels_that_are_left_out_are_named(cli, squares, squares_model, tmp_path):
    a, b, _ = squares.videos
    (labels := tmp_path / "labels.csv").write_text(
        f'video,arena,crop,start,end,label\n{a},,,2,5,slide\n{b},left,"0,0,16,32",2,5,slide\n'
        f'{b},left,"8,0,16,32",8,11,grow\n'
    )
    for command in (
        ["suggest", squares_model, a, "--labels"],
        ["audit", squares_model, "--split=all"],
    ):
        done = cli(*command, labels, "--out", tmp_path / f"{command[0]}.html")
        assert (done.status, "b.mp4" in done.err, "row 4" in done.err) == (1, True, True)


def test_the_labels_are_never_written_over(cli, squares, squares_model, tmp_path):
    labels = shutil.copy(squares.table, tmp_path / "labels.csv")
    arguments = "suggest", squares_model, squares.videos[0], "--out", labels
    for options in [], ["--labels", labels, "--overwrite"]:
        assert cli(*arguments, *options).status == 2
    assert labels.read_bytes() == squares.table.read_bytes()


@pytest.mark.parametrize(("rows", "seconds"), [("", 6), ("{},2,5,slide", 0)])
def test_with_nothing_or_everything_labelled(cli, squares, squares_model, tmp_path, rows, seconds):
    (labels := tmp_path / "l.csv").write_text(
        f"video,start,end,label\n{rows}".format(*squares.videos)
    )
    out, options = tmp_path / "next.csv", ["--labels", labels, "--seconds=6", "--json"]
    found = cli("suggest", squares_model, squares.videos[0], "--out", out, *options).json()
    assert sum(row["end"] - row["start"] for row in found) == pytest.approx(seconds)
    assert len(rows_of(out)) == len(found)

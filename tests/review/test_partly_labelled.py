"""The table that a review writes, in the other commands."""

import vidspan


def test_check_keeps_each_labels_source(cli, squares, tmp_path):
    done = cli("check", squares.table, "--table", tmp_path / "again.csv")
    assert done.status == 0 and "source" not in done.err
    table = vidspan.check(tmp_path / "again.csv").to_pandas()
    assert table[table.source == "model"].start.tolist() == [2, 2, 2]


def test_only_the_time_that_was_looked_at_counts(cli, squares, squares_model, tmp_path):
    found = cli("evaluate", squares_model, squares.table, "--out", tmp_path, "--json").json()
    # The two bouts after the 18th second would be false alarms.
    assert (found["scored_seconds"], found["false_alarms_per_hour"]) == (54, 0)
    rows = cli("summarize", squares.table, "--out", tmp_path / "s.csv", "--json").json()["rows"]
    seen = [(row["label"], row["total_seconds"], row["scored_seconds"]) for row in rows]
    assert seen == [("grow", 3, 18), ("slide", 6, 18)] * 3


def test_a_video_that_nobody_has_looked_at_is_no_failure(cli, squares, squares_model, tmp_path):
    """A review lists each arena that was drawn. `audit` chooses its videos by the same code."""
    a, b, _ = squares.videos
    rows = ["video,start,end,label", f"{b},,,[unscored]", f"{a},2,5,slide", f"{a},0,7,[scored]"]
    (table := tmp_path / "labels.csv").write_text("\n".join(rows))
    done = cli("evaluate", squares_model, table, "--out", tmp_path / "out", "--json")
    assert (done.status, done.json()["videos"]) == (0, 1)
    assert any("[unscored]: b.mp4" in note for note in done.json()["notes"])
    table.write_text("\n".join(rows[:2]))
    done = cli("audit", squares_model, table, "--out", tmp_path / "a.html")
    assert (done.status, "[unscored]" in done.err) == (2, True)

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

import csv
import json
import statistics
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, f1_score, precision_score

import vidspan
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

FPS, FRAMES = 25, 60
STUDY = """video,arena,subject,treatment,start,end,label
a.mp4,left,m1,saline,0,20,[scored]
a.mp4,left,m1,saline,2,6,groom
a.mp4,left,m1,saline,8,12,groom
a.mp4,right,m2,drug,5,20,[scored]
a.mp4,right,m2,drug,6,9,rear
b.mp4,left,m3,drug,0,20,[scored]
b.mp4,left,m3,drug,1,2,rear
b.mp4,right,m4,saline,0,20,[scored]
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).write_text(text, "utf-8")
        return name

    return write


def pick(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def runs(on):
    """The first frame and one past the last of each run."""
    edges = np.flatnonzero(np.diff(np.r_[0, on, 0]))
    return list(zip(edges[::2], edges[1::2], strict=True))


def mask(stretches):
    on = np.zeros(FRAMES, bool)
    for start, end in stretches:
        on[start:end] = True
    return on


def table(videos):
    """From each video's stretches of frames, by label."""
    rows = [
        (f"{number}.mp4", start / FPS, end / FPS, label)
        for number, video in enumerate(videos)
        for label, stretches in video.items()
        for start, end in stretches
    ]
    return pd.DataFrame(rows, columns=["video", "start", "end", "label"])


stretch = st.sets(st.integers(0, FRAMES), min_size=2, max_size=2).map(sorted)
short = st.tuples(st.integers(0, FRAMES - 8), st.integers(1, 8)).map(lambda s: (s[0], sum(s)))
video = st.fixed_dictionaries(
    {
        "a": st.lists(short, max_size=7),
        "b": st.lists(stretch, max_size=2),
        "[scored]": st.lists(stretch, min_size=1, max_size=3),
        "[unscored]": st.lists(short, max_size=2),
    }
)


@settings(max_examples=120)
@given(st.lists(video, min_size=1, max_size=3), st.sampled_from([3, 7, 25, 99]), st.integers(0, 4))
def test_the_table_equals_a_count_by_frame(videos, width, gap):
    expected = {}
    for one in videos:
        watched = mask(one["[scored]"]) & ~mask(one["[unscored]"])
        for label in "ab":
            on = mask(one[label]) & watched
            for start, end in runs(~on):
                if start > 0 and end < FRAMES and end - start <= gap and watched[start:end].all():
                    on[start:end] = True
            for first in range(0, FRAMES, width):
                inside = slice(first, first + width)
                if watched[inside].any():
                    onsets = [start for start, _ in runs(on) if first <= start < first + width]
                    sums, firsts, waits = expected.setdefault((first, label), ([], [], []))
                    counts = len(onsets), len(runs(on[inside]))
                    sums.append((on[inside].sum(), watched[inside].sum(), *counts))
                    firsts += onsets[:1]
                    waits += [watched[first:onset].sum() for onset in onsets[:1]]
    if not expected:
        return
    options = {"bin_seconds": width / FPS, "merge_gap": gap / FPS, "label": ["a", "b"]}
    rows = vidspan.summarize(table(videos).assign(day=1), by="day", **options).rows
    assert [(round(row["bin_start"] * FPS), row["label"]) for row in rows] == sorted(expected)
    for row, key in zip(rows, sorted(expected), strict=True):
        sums, firsts, waits = expected[key]
        total, scored, count, present = np.sum(sums, axis=0)
        naive = {
            "total_seconds": total / FPS,
            "scored_seconds": scored / FPS,
            "share": total / scored,
            "count": count,
            "count_present": present,
            "mean_seconds": total / present / FPS if present else None,
            "first_seconds": min(firsts) / FPS if firsts else None,
            "latency_seconds": min(waits) / FPS if waits else None,
            "recordings": len(sums),
        }
        assert {name: row[name] for name in naive} == pytest.approx(naive, abs=1e-6)


EVENTS = {
    ("ann", "groom"): [(2.0, 9.5), (13.25, 37.0), (38.0, 39.0), (52.0, 58.0)],
    ("bob", "groom"): [(12.0, 14.0), (24.0, 25.0)],
    ("bob", "bite"): [(14.9, 14.9), (15.1, 15.1), (15.2, 15.2)],
}


def boris_project(interval):
    events = [
        [time, subject, code, "", ""]
        for (subject, code), bouts in EVENTS.items()
        for bout in bouts
        for time in set(bout)
    ]
    media = "D:/videos/cage.mp4"
    observation = {"type": "MEDIA", "file": {"1": [media]}, "events": sorted(events)}
    observation |= {"media_info": {"length": {media: 60}}, "observation time interval": interval}
    kinds = {"groom": "State event", "bite": "Point event"}
    ethogram = {code: {"code": code, "type": kind} for code, kind in kinds.items()}
    return json.dumps({"behaviors_conf": ethogram, "observations": {"one": observation}})


@pytest.mark.parametrize("bin_seconds", [None, 10, 7])
@pytest.mark.parametrize("interval", [(0, 0), (5, 55)])
def test_the_table_equals_the_time_budget_of_boris(write, interval, bin_seconds):
    """BORIS cuts each subject's events to the interval, and then to bins that start with it.

    Each piece is an occurrence. The mean is that of the pieces, and the proportion is of the bin.
    """
    path = write("study.boris", boris_project(interval))
    rows = vidspan.summarize(path, by="subject", bin_seconds=bin_seconds, from_start=True).rows
    since, until = interval[0], interval[1] or 60
    width = bin_seconds or until - since
    expected = []
    for subject in "ann", "bob":
        for low in range(since, until, width):
            high = min(low + width, until)
            for code in "bite", "groom":
                events = EVENTS.get((subject, code), [])
                pieces = [min(b, high) - max(a, low) for a, b in events if a < high and b > low]
                mean = statistics.mean(pieces) if pieces else None
                figures = sum(pieces), len(pieces), mean, sum(pieces) / (high - low)
                expected.append(pytest.approx((subject, low - since, code, *figures), abs=1e-6))
    columns = "total_seconds", "count_present", "mean_seconds", "share"
    assert pick(rows, "subject", "bin_start", "label", *columns) == expected
    assert sum(row["count"] for row in rows) == sum(map(len, EVENTS.values()))
    if not bin_seconds:
        assert pick(rows, "count") == pick(rows, "count_present")


def test_the_command_writes_a_row_for_each_animal_and_class(cli, write):
    result = cli("summarize", write("found.csv", STUDY), "--out", "s.csv", "--by", "Subject")
    assert result.status == 0
    with open("s.csv", encoding="utf-8") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:8] == [
        *("subject", "bin_start", "bin_end", "label"),
        *("total_seconds", "count", "mean_seconds", "first_seconds"),
    ]
    columns = "subject", "treatment", "label", "total_seconds", "count", "latency_seconds"
    assert pick(rows, *columns)[:4] == [
        ("m1", "saline", "groom", "8.0", "2", "2.0"),
        ("m1", "saline", "rear", "0.0", "0", ""),
        ("m2", "drug", "groom", "0.0", "0", ""),
        ("m2", "drug", "rear", "3.0", "1", "1.0"),
    ]
    assert (
        pick(rows, "subject", "total_seconds", "scored_seconds")[6:] == [("m4", "0.0", "20.0")] * 2
    )


def test_a_result_is_a_data_frame_and_displays_as_text(write):
    result = vidspan.summarize(write("found.csv", STUDY.replace("m1", "<b>")), label="dig")
    frame = result.to_pandas()
    assert list(frame)[:5] == ["video", "arena", "subject", "treatment", "bin_start"]
    assert (list(frame.video), frame.total_seconds.sum()) == (["a.mp4"] * 2 + ["b.mp4"] * 2, 0)
    assert "&lt;b&gt;" in result._repr_html_()
    assert "'dig'" in result.warnings[-1]


def test_a_video_gives_the_length_that_the_table_lacks(write, flat_video, tmp_path):
    flat_video(tmp_path / "here.mp4", [0] * 50)
    text = "video,start,end,label\nhere.mp4,1,2,a\nhere.mp4,7,8,a\ngone.mp4,1,4,a\nlost.mp4\n"
    result = vidspan.summarize(write("labels.csv", text), bin_seconds=3)
    assert pick(result.rows, "video", "bin_end", "total_seconds", "scored_seconds") == [
        *(("gone.mp4", 3, 2, 3), ("gone.mp4", 4, 1, None)),
        *(("here.mp4", 3, 1, 3), ("here.mp4", 5, 0, 2)),
        ("lost.mp4", 0, 0, None),
    ]
    missing, outside, idle = result.warnings
    assert "Nothing happened" in idle and "lost.mp4" in idle
    assert "gone.mp4 (labels.csv, row 4)" in missing
    assert outside.endswith("scored time: labels.csv, row 3.")


def test_a_recordings_table_adds_its_columns_and_times_to_boris_labels(write):
    text = "video,subject,dose,count,start,end\n"
    text += "cage.mp4,Ann,1,x,10,30\ncage.mp4,Bob,0,y,,\nnew.mp4,Cy,1,z,,\n"
    labels, recordings = write("study.boris", boris_project((0, 60))), write("rows.csv", text)
    result = vidspan.summarize(labels, by="dose", recordings=recordings, label="groom")
    columns = "dose", "subject", "own_count", "total_seconds", "scored_seconds"
    assert pick(result.rows, *columns) == [("0", "Bob", "y", 3, 60), ("1", "Ann", "x", 16.75, 20)]
    assert any("new.mp4 (rows.csv, row 4)" in warning for warning in result.warnings)


def test_a_model_s_result_has_rows_for_the_classes_that_it_never_found(film):
    net = vidspan.create_model("small9", 2, width=0.125)
    net.fc.weight.data, net.fc.bias.data = net.fc.weight * 0, torch.tensor([3.0, -3.0])
    spec = ModelSpec(("on", "off"), View(16, 16), Sampler(fps=25), multi_label=True)
    found = vidspan.predict(vidspan.Classifier(net, spec, "cpu"), film(20), min_seconds=0)
    rows = vidspan.summarize(found).rows
    assert pick(rows, "label", "total_seconds", "share") == [("on", 0.8, 1), ("off", 0, 0)]


def test_events_without_a_subject_are_not_those_of_the_only_named_one(write):
    project = write("study.boris", boris_project((0, 60)).replace('"ann"', '""'))
    rows = vidspan.summarize(project, label="groom").rows
    assert pick(rows, "subject", "count", "scored_seconds") == [("", 4, 60), ("bob", 2, 60)]
    typed = write("a.csv", "video,subject,start,end,label\na.mp4,m1,0,1,a\na.mp4,,2,3,a\n")
    assert pick(vidspan.summarize(typed).rows, "subject", "count") == [("m1", 2)]


def test_negative_values_are_sorted_and_written_as_numbers(write):
    days = "1", "-1", "10", "-2"
    rows = "".join(f"{number}.mp4,0,1,rear,{day}\n" for number, day in enumerate(days))
    vidspan.summarize(write("found.csv", f"video,start,end,label,day\n{rows}"), "out.csv", by="day")
    assert pd.read_csv("out.csv")["day"].tolist() == [-2, -1, 1, 10]


def test_a_row_that_says_time_or_frames_is_no_header(write):
    path = write("found.csv", "video,start,end,label,note\na.mp4,0,1,time,frames\n")
    assert pick(vidspan.summarize(path).rows, "label", "total_seconds") == [("time", 1)]


def test_printed_bins_show_the_count_that_the_mean_is_over(cli, write):
    path = write("found.csv", "video,start,end,label\na.mp4,55,70,rear\n")
    header, *rows = cli("summarize", path, "--bin-seconds", "60").out.splitlines()
    rows = [dict(zip(header.split(), row.split(), strict=True)) for row in rows]
    expected = [("1", "1", "5.000"), ("0", "1", "10.000")]
    assert pick(rows, "count", "count_present", "mean_seconds") == expected


def test_groups_and_classes_that_differ_only_in_case_are_joined_aloud(write):
    table = STUDY.replace("m3,drug,1,2,rear", "m3,Drug,1,2,\uff52ear ")
    result = vidspan.summarize(write("a.csv", table), by="Treat ment", label="Rear")
    assert pick(result.rows, "treatment", "label", "count") == [
        ("drug", "rear", 2),
        ("saline", "rear", 0),
    ]
    assert "'Drug' with 'drug' in treatment" in result.warnings[0]


def test_a_faulty_row_is_named_and_the_others_are_done(cli, write):
    labels = write("found.csv", STUDY + "b.mp4,,,,3,4,rear\nc.mp4,,m5,,0,9,[scored]\n")
    result = cli("summarize", labels, "--by", "treatment", "--label", "rear", "--json")
    assert result.status == 1
    assert "found.csv, row 10" in result.json()["failed"][0]
    assert "empty treatment, for lack of a value: c.mp4 m5 (found.csv, row 11)" in result.err
    rows = pick(result.json()["rows"], "treatment", "total_seconds", "recordings")
    assert rows == [("", 0, 1), ("drug", 4, 2), ("saline", 0, 2)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("found.csv --by treatmnt", "column 'treatmnt'. Did you mean 'treatment'? Choose from: v"),
        ("found.csv --bin-seconds 0", "--bin-seconds must be"),
        ("found.csv --merge-gap nan", "--merge-gap must be"),
        ("found.csv --measure mean_second", "Did you mean 'mean_seconds'"),
        ("found.csv --agreement a.csv", "Add --compare"),
        ("found.csv --plot p.xlsx", "must end in .png"),
        ("found.csv --compare s.csv", "--out s.csv is also an input"),
        ("found.csv --compare long.csv", "no scored time in common"),
        ("long.csv --bin-seconds 0.1", "Give longer bins"),
        ("clips.csv", "labels whole videos"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, write, tmp_path, arguments, message):
    write("found.csv", STUDY)
    write("clips.csv", "video,label\na.mp4,groom\n")
    write("long.csv", "video,start,end,label\nz.mp4,0,900000,groom\n")
    result = cli("summarize", *arguments.split(), "--out", "s.csv")
    assert (result.status, message in result.err) == (2, True)
    assert not (tmp_path / "s.csv").exists()


@settings(max_examples=30)
@given(video, video)
def test_agreement_equals_a_count_by_frame_and_by_bout(one, other):
    one["[scored]"].append((0, 30))
    other |= {"[scored]": [(10, FRAMES)]}
    watched = np.all([mask(v["[scored]"]) & ~mask(v["[unscored]"]) for v in (one, other)], axis=0)
    first, second = (mask(each["a"]) & watched for each in (one, other))
    result = vidspan.summarize(table([one]), compare=table([other]), label="a")
    (row,) = result.agreement.rows
    assert row["scored_seconds"] == pytest.approx(watched.sum() / FPS)
    if first.any() and second.any() and not (first & second)[watched].all():
        figures = (f(first[watched], second[watched]) for f in (f1_score, precision_score))
        assert (row["frame_f1"], row["frame_precision"]) == pytest.approx([*figures], abs=1e-6)
        kappa = cohen_kappa_score(first[watched], second[watched])
        assert row["frame_kappa"] == pytest.approx(kappa, abs=1e-6)
    ones, others = ([mask([run]) for run in runs(each)] for each in (first, second))
    matched = sum(2 * (a & b).sum() >= (a | b).sum() for a in ones for b in others)
    counts = row["bouts_in_first"], row["bouts_in_second"], row["bouts_in_both"]
    assert counts == (len(ones), len(others), matched)


def test_every_pair_of_sources_is_compared_animal_by_animal(cli, write):
    header = "video,subject,start,end,label\n"
    ann = write("ann.csv", header + "C:/a.mp4,m1,2,6,groom\nC:/a.mp4,m2,6,9,rear\n")
    bob = write("bob.csv", header + "a.mp4,m1,2,4,groom\na.mp4,m2,8,12,groom\n")
    found = write("found.csv", STUDY)
    result = cli("summarize", found, "--compare", ann, "--compare", bob, "--agreement", "a.csv")
    assert "Not compared, since not every source has it: b.mp4 left m3" in result.err
    rows = pd.read_csv("a.csv").query("label == 'groom'").to_dict("records")
    assert pick(rows, "first", "second", "seconds_in_both", "bout_f1", "scored_seconds") == [
        (found, ann, 4, 0.666667, 35),
        (found, bob, 2, 0.5, 35),
        (ann, bob, 2, 0.666667, 35),
    ]


def test_the_plot_shows_each_subject_in_its_group(write):
    labels = write("found.csv", STUDY)
    for by in ["treatment"], ["subject", "treatment"]:
        groom, _ = vidspan.summarize(labels, by=by).plot().axes
        assert [tick.get_text() for tick in groom.get_xticklabels()] == [
            "drug\nn = 2",
            "saline\nn = 2",
        ]
        dots = [[*line.get_ydata()] for line in groom.lines if line.get_marker() == "o"]
        assert (dots, [bar.get_height() for bar in groom.patches]) == ([[0, 0], [40, 0]], [0, 20])
    groom, _ = vidspan.summarize(labels, by="treatment", bin_seconds=10).plot("total_seconds").axes
    assert [[*line.get_ydata()] for line in groom.lines][3:] == [[6, 2], [0, 0], [3, 1]]


def test_the_ethogram_shows_bouts_and_the_time_that_was_not_scored(write):
    labels = write("found.csv", STUDY.replace("groom", "$\\x$").replace("drug", "$\\y$"))
    figure = vidspan.summarize(labels, by="treatment").ethogram()
    bars = [
        (round(box.y0 / 2 + box.y1 / 2), box.x0, box.x1, bool(drawn.get_hatch()))
        for drawn in figure.axes[0].collections
        for box in (path.get_extents() for path in drawn.get_paths())
    ]
    assert {row: [bar[1:] for bar in its] for row, its in groupby(bars, lambda bar: bar[0])} == {
        0: [(0, 5, True), (6, 9, False)],
        1: [(1, 2, False)],
        2: [(2, 6, False), (8, 12, False)],
    }
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_track_that_the_labels_lack_is_left_out_as_an_arena_is(write):
    labels = write("labels.csv", "video,track,start,end,label\na.mp4,1,0,2,rear\n")
    rows = write("rows.csv", "video,track,subject\na.mp4,1,ann\na.mp4,2,bob\n")
    result = vidspan.summarize(labels, recordings=rows, compare=labels)
    assert pick(result.rows, "track", "subject", "total_seconds") == [("1", "ann", 2)]
    assert pick(result.agreement.rows, "frame_f1") == [(1,)]

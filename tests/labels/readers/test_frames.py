"""Labels that count frames: in segments, a row each, and in DeepEthogram's projects."""

from fractions import Fraction

import av
import numpy as np
import pytest

HEADER = "video,start_frame,end_frame,label\n"


@pytest.fixture
def dropped(lab):
    """30 frames a second, with none from 5 to 10 s."""
    with av.open(str(lab.root / "cage.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", 30, width=16, height=16)
        for number in (*range(150), *range(300, 600)):
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            frame.pts, frame.time_base = number, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    lab.write("t.csv", HEADER + "cage.mp4,30,59,rear\ncage.mp4,300,359,groom\n")


@pytest.mark.parametrize("rate", [None, 30, 29.97])
def test_dropped_frames_do_not_shift_labels(lab, dropped, capsys, rate):
    assert lab.segments("t.csv", label_fps=rate) == {
        "cage.mp4": [(1, 2, "rear"), (15, 17, "groom")]
    }
    assert ("dropped" in capsys.readouterr().err) == bool(rate)


def test_labels_of_a_copy_with_the_gaps_filled(lab, dropped):
    found = lab.segments("t.csv", label_fps=30, columns="unit=fixed-frames")
    assert found["cage.mp4"][1] == (10, 12, "groom")
    found = lab.segments("t.csv", HEADER + "cage.mp4,540,599,x", label_fps=30)
    assert found["cage.mp4"] == [(18, 20, "x")]


def test_each_video_has_its_own_rate_unless_one_is_given(lab, capsys):
    lab.film("slow.mp4", 9, fps=15)
    lab.film("fast.mp4", 3, fps=60)
    lab.write("t.csv", HEADER + "slow.mp4,60,119,rear\nfast.mp4,60,119,rear\n")
    assert lab.segments("t.csv") == {"slow.mp4": [(4, 8, "rear")], "fast.mp4": [(1, 2, "rear")]}
    assert not capsys.readouterr().err
    assert lab.segments("t.csv", label_fps=60)["slow.mp4"] == [(1, 2, "rear")]
    assert "slow.mp4, at 15 frames" in " ".join(capsys.readouterr().err.split())


def test_missing_videos_and_frames_past_the_end_are_named(lab, capsys):
    assert "--videos" in lab.refusal("t.csv", HEADER + "a.mp4,5,14,x\nb.mp4,0,4,x\n")
    lab.film("a.mp4", 2)
    assert lab.segments("t.csv") == {"a.mp4": [(1, 3, "x")], "b.mp4": []}
    said = " ".join(capsys.readouterr().err.split())
    assert "frame 14 in t.csv, row 2, but a.mp4 has 10" in said
    assert "b.mp4: does not exist" in said
    assert lab.read("t.csv")["b.mp4"].scored == ()


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("start_frame,duration_frames", "5,10"),
        ("start_frame,duration (s)", "5,2"),
        ("start (s),end_frame", "1,14"),
        ("first_frame,last_frame", "5,14"),
    ],
)
def test_other_columns_of_frames(lab, names, cells):
    lab.film("a.mp4", 4)
    assert lab.segments("t.csv", f"video,{names},label\na.mp4,{cells},x") == {
        "a.mp4": [(1, 3, "x")]
    }


def test_one_row_a_frame(lab):
    lab.film("cage.mp4", 5, fps=25)
    rows = [
        f"cage.mp4,{n},{'rear' if n < 50 else 'groom'}" for n in (*range(25, 50), *range(75, 100))
    ]
    expected = {"cage.mp4": [(1, 2, "rear"), (3, 4, "groom")]}
    assert lab.segments("t.csv", "\n".join(["video,frame,label", *rows[::-1]])) == expected
    assert lab.read("t.csv")["cage.mp4"].scored is None
    columns = "video=1,frame=2,label=3"
    assert lab.segments("t.csv", "\n".join(rows), columns=columns) == expected


def _marks(header, row, places):
    return "\n".join([header, *(row.format(p, int(5 <= n < 10)) for n, p in enumerate(places))])


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("t.csv", _marks("video,frame,groom,stop", "cage.mp4,{},{},0", range(15))),
        ("cage.csv", _marks("Frame;groom", "{};{}.0", range(15))),
        ("cage.csv", _marks("frame,groom", "{},{}", range(1, 16))),
        ("cage_labels.csv", _marks(",groom,target", "{},{},0", range(15))),
        ("cage.tsv", _marks("time\tgroom", "{}\t{}", [n / 5 for n in range(15)])),
    ],
)
def test_a_column_for_each_class(lab, name, table):
    lab.film("cage.mp4", 3)
    assert lab.segments(name, table) == {"cage.mp4": [(1, 2, "groom")]}
    assert lab.read(name)["cage.mp4"].scored in (None, ((0, 3),))


def test_columns_that_are_no_classes_are_named(lab):
    lab.film("cage.mp4", 4)
    table = _marks("frame,groom,x", "{},{},3.5", range(15))
    assert "ignore=x" in lab.refusal("cage.csv", table)
    assert lab.read("cage.csv", columns="ignore=x")["cage.mp4"].scored == ((0, 3),)
    assert "row 17" in lab.left_out("cage.csv", table + "\n15,2,0", columns="ignore=x")


@pytest.mark.parametrize("folder", ["p", "p/DATA"])
def test_a_deepethogram_project(lab, folder):
    for name, first in ("mouse1", 5), ("mouse2", 10):
        lab.film(f"p/DATA/{name}/{name}.mp4", 4)
        rows = [f"{n},0,1,0" if first <= n < first + 5 else f"{n},1,0,0" for n in range(20)]
        rows[19] = "19,-1,-1,-1" if name == "mouse2" else rows[19]
        table = "\n".join([",background,groom,dig", *rows])
        lab.write(f"p/DATA/{name}/{name}_labels.csv", table)
        lab.write(f"p/DATA/{name}/{name}_predictions.csv", table.replace("groom", "guess"))
    lab.film("p/DATA/new/new.mp4", 1)
    lab.write(
        "p/DATA/split.yaml", "metadata:\n  split: [0.5, 0.5]\ntrain:\n- mouse1\nval: [mouse2]\n"
    )
    assert list(lab.segments(folder).values()) == [[(1, 2, "groom")], [(2, 3, "groom")]]
    found = [(video.split, video.scored) for video in lab.read(folder).values()]
    assert found == [("train", None), ("val", ((0, 3.8),))]


@pytest.mark.parametrize("row", [",1,0", "-,-,-"])
def test_a_row_without_its_frame_is_named_and_is_no_header(lab, row):
    table = _marks(f",background,groom\n{row}", "{},0,{}", range(15))
    lab.film("cage.mp4", 4)
    assert "cage.csv, row 2" in lab.left_out("cage.csv", table)


def test_rows_that_list_the_background_mark_the_scored_time(lab):
    lab.film("a.mp4", 4)
    rows = "".join(f"a.mp4,{n},{'dig' if n < 5 else ''}\n" for n in range(10))
    assert lab.read("t.csv", "video,frame,label\n" + rows)["a.mp4"].scored == ((0, 2),)


def test_samples_at_uneven_times_are_refused(lab):
    table = _marks("time,groom", "{},{}", [0, 1, 1.1, 5, 5.5, 12, 30])
    assert "not evenly spaced" in lab.refusal("cage.csv", table)


def test_deepethograms_flow_video_is_not_the_recording(lab):
    lab.film("DATA/m1/flow.mp4", 3)
    lab.film("DATA/m1/top.mp4", 3)
    lab.write("DATA/m1/labels.csv", _marks(",groom", "{},{}", range(15)))
    assert lab.segments("DATA") == {"DATA/m1/top.mp4": [(1, 2, "groom")]}

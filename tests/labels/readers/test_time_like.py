"""Times never become labels of a whole video, and `--columns` settles every doubt."""

import pytest

EXPECTED = {"a.mp4": [(1, 3, "pick"), (6, 10, "place")]}


@pytest.fixture
def lab(shared_lab):
    if not (shared_lab.root / "a.mp4").exists():
        shared_lab.film("a.mp4", 12, fps=25)
        shared_lab.film("b.mp4", 12, fps=25)
    return shared_lab


def test_a_time_and_a_duration(lab):
    table = "File,Time,Duration,Behavior\na.mp4,1,2,pick\na.mp4,6,4,place\n"
    assert lab.segments("t.csv", table) == EXPECTED


@pytest.mark.parametrize("second", ["a.mp4", "b.mp4"])
@pytest.mark.parametrize(
    ("names", "one", "two"),
    [
        ("In,Out", "1,3", "6,10"),
        ("von,bis", "1.5,3", "6,10"),
        ("t0,t1", "25,74", "150,249"),
        ("Zeit,Duration", "4,2", "6,4"),
        ("timestamp", "1", "6"),
        ("frame", "25", "150"),
        ("seconds", "1.5", "6"),
        ("Wann", "0:01", "0:06"),
        ("span", "0:01-0:03", "0:06-0:10"),
        ("segment", '"[1, 3]"', '"[6, 10]"'),
    ],
)
def test_columns_like_times_are_named(lab, names, one, two, second):
    message = lab.refusal("t.csv", f"video,{names},label\na.mp4,{one},x\n{second},{two},y\n")
    assert all(repr(name) in message for name in names.split(","))
    for columns in "times=none", f"ignore={names}":
        assert lab.read("t.csv", columns=columns)["a.mp4"].segments is None


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("duration", "12.0"),
        ("time", "0:12"),
        ("frames", "300"),
        ("seconds,n_frames", "12,300"),
        ("fps,frame_count", "25,300"),
        ("height,width", "16,32"),
        ("time,duration", "14:30,12"),
        ("timestamp", "2024-05-01 14:30:00"),
        ("mouse_id,day", "1,3"),
    ],
)
def test_a_length_or_another_fact_about_the_clip_is_no_time(lab, names, cells):
    table = f"video,label,{names}\na.mp4,x,{cells}\na.mp4,y,{cells}\nb.mp4,x,{cells}\n"
    assert lab.labels("t.csv", table) == {"a.mp4": ("x", "y"), "b.mp4": ("x",)}


def test_the_index_that_pandas_writes_is_no_time(lab):
    table = ",video,label\n0,a.mp4,x\n1,a.mp4,y\n2,b.mp4,x\n"
    assert lab.labels("t.csv", table) == {"a.mp4": ("x", "y"), "b.mp4": ("x",)}


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("File,In,Out,Behavior\na.mp4,1,3,pick\na.mp4,6,10,place", "start=In,end=Out"),
        (
            "Scores\nDatei;Von, ms;Dauer;Was\na.mp4;1000;2000;pick\na.mp4;6000;4000;place",
            "video=datei, start=Von, ms,duration=Dauer,label=Was,unit=ms",
        ),
        (
            "video,label,in_frame,out_frame\na.mp4,pick,25,74\na.mp4,place,150,249",
            {"start": "in_frame", "end": "out_frame"},
        ),
        ("a.mp4,1,3,pick\na.mp4,6,10,place", "video=1,start=2,end=3,label=4"),
        ("v,a,b,c\na.mp4,1,3,pick\na.mp4,6,10,place", "video=1,start=2,end=3,label=4"),
        ("a.mp4 pick 25 74\na.mp4 place 150 249", "video=1,start=3,end=4,label=2,unit=frames"),
    ],
)
def test_columns_settle_a_table(lab, table, columns):
    assert "--columns" in lab.refusal("t.csv", table)
    assert lab.segments("t.csv", columns=columns) == EXPECTED


def test_points_splits_groups_and_crops(lab):
    table = 'video,label,at,part,mouse,box\na.mp4,x,2,test,m1,"1,2,8,8"\n'
    columns = "point=at,split=part,group=mouse,crop=box"
    assert lab.segments("t.csv", table, columns=columns) == {"a.mp4": [(1.75, 2.25, "x")]}
    video = lab.read("t.csv", columns=columns)["a.mp4"]
    assert (video.split, video.group, str(video.crop)) == ("test", "m1", "1,2,8,8")


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("strat=In", "Did you mean 'start'?"),
        ("start=Inn,end=Out", "Did you mean 'In'?"),
        ("start=In,end=In", "both start and end"),
        ("start=In", "'end'"),
        ("duration=Out", "needs a start"),
        ("start=In,end=Out,unit=frams", "Did you mean 'frames'?"),
        ("start=In,end=Out,times=none", "cannot go with"),
        ("In,Out", "names no role"),
    ],
)
def test_a_mistake_in_columns_is_named(lab, columns, cause):
    assert cause in lab.refusal("t.csv", "video,In,Out,label\na.mp4,1,3,x\n", columns=columns)


def test_a_list_with_times(lab):
    assert "could be classes" in lab.refusal("l.txt", "a.mp4 25 74 0\na.mp4 150 249 1\n")
    columns = "video=1,start=2,end=3,label=4,unit=frames"
    assert lab.segments("l.txt", columns=columns) == {"a.mp4": [(1, 3, "0"), (6, 10, "1")]}
    assert len(lab.labels("l.txt", columns="times=none")["a.mp4"]) == 6


@pytest.mark.parametrize(
    "rows",
    [
        "a.mp4 25 74 0\nb.mp4 150 249 1",
        "a.mp4 0 25 74\nb.mp4 1 150 249",
        "a.mp4 1 3 1",
        "a.mp4 25 74 40\nb.mp4 50 99 31",
        "a.mp4 25 0\na.mp4 26 0",
        "a.mp4 1.5 3.0 0",
        "a.mp4 pick 0:01-0:03",
    ],
)
def test_a_list_whose_numbers_are_unlike_classes_is_refused(lab, rows):
    assert "--columns video=1" in lab.refusal("l.txt", rows)


def test_lists_of_several_classes_are_still_read(lab, capsys):
    assert lab.labels("l.txt", "a.mp4 0 3\na.mp4 0 2 4") == {"a.mp4": ("0", "2", "3", "4")}
    assert lab.labels("l.txt", "a.mp4 300 7") == {"a.mp4": ("7",)}
    assert lab.labels("l.txt", "a.mp4 1 5 7") == {"a.mp4": ("1", "5", "7")}
    assert "start=2" in capsys.readouterr().err


def test_times_inside_labels_are_no_classes(lab):
    charades = "video,label\na.mp4,sit 1.9 5.2;eat 0.0 2.6\nb.mp4,sit 0:01-0:03\n"
    assert "seem to hold times" in lab.refusal("t.csv", charades)
    assert lab.labels("t.csv", columns="times=none")["b.mp4"] == ("sit 0:01-0:03",)
    speeds = "".join(f"{n}.mp4,speed {n % 2}.5-2.5\n" for n in range(4))
    assert lab.labels("t.csv", "video,label\n" + speeds)["1.mp4"] == ("speed 1.5-2.5",)


def test_a_row_for_each_frame_without_its_number_is_no_label_of_the_whole_video(lab, capsys):
    lab.film("a.mp4", 8)
    table = "video,label\n" + "a.mp4,rest\n" * 30
    assert "40 rows for the 40 frames" in lab.refusal("t.csv", table + "a.mp4,dig\n" * 10)
    assert lab.labels("t.csv", columns="times=none") == {"a.mp4": ("dig", "rest")}
    assert lab.labels("t.csv", table + "a.mp4,dig\n") == {"a.mp4": ("dig", "rest")}
    assert "31 rows for a.mp4" in capsys.readouterr().err


def test_a_time_of_day_and_the_clips_length_are_no_segment(lab):
    lab.film("a.mp4", 2)
    video = lab.read("t.csv", "video,time,duration,label\na.mp4,14:05:00,2,x\n")["a.mp4"]
    assert (video.labels, video.segments) == (("x",), None)

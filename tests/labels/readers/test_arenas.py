import pytest

from vidspan.labels.labelled import user_columns, values_of
from vidspan.labels.readers import ReadOptions, read_labels, read_study

LEFT, RIGHT = "0 0 8 16", "8 0 8 16"
TABLE = f"""video,arena,crop,subject,start,end,label
a.mp4,left,{LEFT},m1,1,2,dig
a.mp4,right,{RIGHT},m2,3,4,rear
a.mp4,Left,,m1,5,6,rear
a.mp4,,,,0,9,[scored]
"""


def read(lab, text, **options):
    return read_labels(lab.write("t.csv", text), ReadOptions(**options))


def bouts(video):
    return [(each.start_seconds, each.label) for each in video.segments]


def test_each_arena_has_its_own_labels_and_columns(lab):
    left, right = videos = read(lab, TABLE)
    assert (bouts(left), bouts(right)) == ([(1, "dig"), (5, "rear")], [(3, "rear")])
    assert [(video.group, video.scored) for video in videos] == [
        ("m1", ((0, 9),)),
        ("m2", ((0, 9),)),
    ]
    assert values_of(videos, "Arena") == ["left", "right"]
    assert user_columns(videos, ["Subject"])[1] == {
        "arena": "right",
        "crop": "8,0,8,16",
        "own_subject": "m2",
    }


@pytest.mark.parametrize(
    ("row", "fault", "unscored"),
    [
        ("a.mp4,left,1 1 4 4,m1,7,8,dig", "repeated", ["left"]),
        ("a.mp4,,,,7,8,dig", "names no arena", ["left", "right"]),
        ("a.mp4,top,,m3,7,8,dig", "has no crop", []),
        (f"a.mp4,top,{LEFT},m3,7,8,dig", "repeats the crop of 'left'", []),
    ],
)
def test_a_faulty_row_is_named_and_never_becomes_background(lab, row, fault, unscored):
    *good, bad = read(lab, TABLE + row)
    assert fault in bad.fault and bad.origin == "t.csv, row 6"
    assert [bouts(video) for video in good] == [bouts(video) for video in read(lab, TABLE)]
    assert [video.arena for video in good if video.scored == ((0, 7), (8, 9))] == unscored
    assert len({video.key for video in (*good, bad)}) == 3


def test_arenas_without_crops_stay_one_picture_for_a_model(lab, capsys):
    table = lab.write("t.csv", "video,arena,label\na.mp4,open,x\na.mp4,closed,y\n")
    (video,) = read_labels(table)
    assert (video.labels, video.varying_columns) == (("x", "y"), ("arena",))
    assert "row 3" in capsys.readouterr().err
    (observation,) = read_study(table, by_name=True).observations
    assert [each.arena for each in observation.recordings] == ["open", "closed"]


def test_crops_alone_make_arenas_and_their_numbers_are_no_times(lab):
    text = f"video,crop,dose,label\na.mp4,{LEFT},5,x\na.mp4,{RIGHT},20,y\n"
    assert [(v.arena, v.labels) for v in read(lab, text)] == [
        ("0,0,8,16", ("x",)),
        ("8,0,8,16", ("y",)),
    ]
    named = read(lab, text, columns="arena=dose")
    assert [video.arena for video in named] == values_of(named, "dose") == ["5", "20"]


def test_a_column_that_varies_is_not_shown_as_empty(lab):
    text = "video,label,arena,drug\na.mp4,x,1,saline\na.mp4,x,1,water\nb.mp4,x,2,mk801\n"
    videos = read(lab, text, columns="group=arena")
    assert [row["drug"] for row in user_columns(videos)] == ["(varies)", "mk801"]
    assert values_of(videos, "arena") == ["1", "2"]


def test_one_row_a_frame_in_numbered_arenas(lab):
    lab.film("a.mp4", 1)
    rows = [
        f"a.mp4,{arena},{crop},{frame},{int(frame == 2 * arena)}\n"
        for arena, crop in enumerate((LEFT, RIGHT))
        for frame in range(5)
    ]
    videos = read(lab, "video,arena,crop,frame,dig\n" + "".join(rows))
    assert {v.arena: bouts(v) for v in videos} == {"0": [(0, "dig")], "1": [(0.4, "dig")]}

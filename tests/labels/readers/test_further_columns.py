"""The columns of a table beyond its labels: `--by COLUMN`, and the subject as the group."""

import pytest

from vidspan.errors import InputError
from vidspan.labels.labelled import values_of

TABLE = """video,start,end,label,Day,note,split,cage
a.mp4,0,1,dig,mon,slow,train,7
a.mp4,1,2,dig,,fast,train,7
b.mp4,0,1,dig,tue,slow,test,
"""
BORIS = "Observation id,Media file name,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"


def read(lab, content, **options):
    return list(lab.read("t.csv", content, **options).values())


def test_a_video_keeps_the_columns_that_have_one_value_for_it(lab):
    videos = read(lab, TABLE)
    assert dict(videos[0].columns) == {"Day": "mon", "cage": "7"}
    assert dict(videos[1].columns) == {"Day": "tue", "note": "slow"}
    assert values_of(videos, "day") == ["mon", "tue"]
    assert values_of(videos, "SPLIT") == ["train", "test"]
    assert values_of(videos, "video") == [str(lab.root / "a.mp4"), str(lab.root / "b.mp4")]


def test_the_column_of_groups_also_goes_by_its_own_name(lab):
    videos = read(lab, TABLE, columns="group=Day")
    assert values_of(videos, "group") == values_of(videos, "Day") == ["mon", "tue"]


def test_one_row_a_frame_has_further_columns_too(lab):
    rows = "".join(f"a.mp4,{n},dig,m1,{n % 2}\n" for n in range(4))
    [video] = read(lab, "video,frame,label,subject,blur\n" + rows, label_fps=2)
    assert (video.group, video.varying_columns) == ("m1", ("blur",))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("days", "Unknown column 'days'. Did you mean 'Day'"),
        ("note", "row 2: the column 'note' varies within a.mp4"),
        ("cage", "row 4: b.mp4 has no value in the column 'cage'"),
        ("group", "a.mp4 has no value in the column 'group'"),
    ],
)
def test_a_column_without_one_value_for_each_video_is_refused(lab, column, message):
    with pytest.raises(InputError, match=message):
        values_of(read(lab, TABLE), column)


@pytest.mark.parametrize(
    ("content", "columns", "groups"),
    [
        ("video,label,Subject\na.mp4,x,m1\nb.mp4,x,m2\n", None, ["m1", "m2"]),
        ("video,label,Subject\na.mp4,x,m1\nb.mp4,x,m2\n", "ignore=subject", [None, None]),
        ("video,label,subject,group\na.mp4,x,m1,g\nb.mp4,x,m2,\n", None, ["g", None]),
        ("video,label,subject\na.mp4,x,m1\nb.mp4,x,\n", None, [None, None]),
        ("video,label,subject\na.mp4,x,m1\na.mp4,y,m2\nb.mp4,x,m2\n", None, [None, None]),
        (BORIS + "a,a.mp4,m1,x,STATE,0,1\nb,b.mp4,m2,x,STATE,0,1\n", None, ["m1", "m2"]),
        (BORIS + "a,a.mp4,m1,x,STATE,0,1\na,a.mp4,m2,x,STATE,2,3\n", None, [None]),
        (BORIS + "a,a.mp4,No focal subject,x,STATE,0,1\n", None, [None]),
    ],
)
def test_the_subject_is_the_group_where_each_video_has_one(lab, content, columns, groups):
    assert [video.group for video in read(lab, content, columns=columns)] == groups

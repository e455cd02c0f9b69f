"""Saying that only part of a recording was scored."""

import math

import pytest

HEADER = "video,start,end,label\n"


@pytest.mark.parametrize(
    ("rows", "scored"),
    [
        ("", None),
        ("a.mp4,0,10,[scored]\n", ((0, 10),)),
        ("a.mp4,20,30,[scored]\na.mp4,0,10,[Scored]\na.mp4,8,12,[scored]\n", ((0, 12), (20, 30))),
        ("a.mp4,5,8,[unscored]\n", ((0, 5), (8, math.inf))),
        ("a.mp4,5,8,[unscored]\na.mp4,0,10,[scored]\n", ((0, 5), (8, 10))),
        ("a.mp4,,,[unscored]\n", ()),
        ("a.mp4,,,[scored]\n", None),
    ],
)
def test_marks_set_the_scored_time_of_their_video_and_are_no_classes(lab, rows, scored):
    videos = lab.read("t.csv", f"{HEADER}a.mp4,1,2,x\n{rows}b.mp4,1,2,x\n")
    assert videos["a.mp4"].scored == scored
    assert videos["a.mp4"].labels == ("x",)
    assert len(videos["a.mp4"].segments) == 1
    assert videos["b.mp4"].scored is None


def test_a_name_alone_is_a_video_of_background(lab):
    video = lab.read("t.csv", f"{HEADER}a.mp4,1,2,x\nb.mp4\n")["b.mp4"]
    assert (video.segments, video.scored) == ((), None)


def test_bad_marks_are_refused(lab):
    assert "row 2" in lab.refusal("t.csv", f"{HEADER}a.mp4,9,2,[scored]\n")
    assert "start and end" in lab.refusal("t.csv", "video,label\na.mp4,[scored]\n")


@pytest.mark.parametrize(
    ("typo", "right"), [("[scoerd]", "[scored]"), ("[not scored]", "[unscored]")]
)
def test_a_mistyped_mark_does_not_become_a_class(lab, typo, right):
    message = lab.refusal("t.csv", f"{HEADER}a.mp4,0,9,{typo}\n")
    assert "row 2" in message
    assert f"Did you mean {right!r}?" in message


def test_other_labels_in_brackets_are_classes(lab):
    table = f"{HEADER}a.mp4,0,9,[laugh]\na.mp4,0,9,scored\n"
    assert lab.labels("t.csv", table) == {"a.mp4": ("[laugh]", "scored")}


def test_a_recording_that_predict_could_not_score_is_named_and_has_no_scored_time(lab):
    study = lab.study("t.csv", "video,sex,start,end,label\na.mp4,m,1,2,dig\nb.mp4,f,,,[failed]\n")
    (failed,) = study.observations[1].recordings
    assert (failed.scored, failed.events, failed.columns) == ((), (), (("sex", "f"),))
    assert study.classes == ("dig",) and "could not score b.mp4" in str(*study.faults)
    assert lab.labels("t.csv", "video,label\na.mp4,dig\nb.mp4,[failed]\n") == {"a.mp4": ("dig",)}

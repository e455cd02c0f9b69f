import numpy as np
import pandas as pd
import pytest

from vidspan.errors import InputError
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.outputs import ResultFile

HEADER = "video,start,end,label\n"


def read(*sources, **options):
    warnings = []
    videos = read_labels(list(sources), ReadOptions(**options), warnings=warnings)
    return {video.name: video for video in videos}, warnings


def bouts(video):
    return [(each.start_seconds, each.end_seconds, each.label) for each in video.segments]


def test_sources_that_agree_have_no_clash_and_a_shared_segment_counts_once(lab):
    one = lab.write("one.csv", f"{HEADER}a.mp4,1,2,dig\na.mp4,0,5,[scored]\n")
    other = lab.write("other.tsv", "File\tIn\tOut\tAct\na.mp4\t1\t2\tdig\na.mp4\t7\t8\tdig\n")
    videos, warnings = read(one, other, one, columns="video=File,start=In,end=Out,label=Act")
    assert bouts(videos["a.mp4"]) == [(1, 2, "dig"), (7, 8, "dig")]
    assert (videos["a.mp4"].scored, warnings) == (None, [])


def test_sources_that_score_one_video_are_raters_named_by_what_differs(lab, monkeypatch):
    monkeypatch.chdir(lab.root)
    lab.write("ann/t.csv", f"{HEADER}../a.mp4,1,3,dig\n../b.mp4,0,1,rear\n")
    lab.write("bob/t.csv", f"{HEADER}../c.mp4,0,1,dig\n../a.mp4,1,3,rear\n")
    for sources in ["ann/t.csv", "bob/t.csv"], ["."]:
        videos, (clash,) = read(*sources)
        assert "'ann' and 'bob' on a.mp4 for 2.0 s" in clash
        assert (videos["a.mp4"].labels, videos["a.mp4"].scored) == ((), ((0, 1), (3, np.inf)))
        videos, _ = read(*sources, rater="Bob")
        assert [video.labels for video in videos.values()] == [("rear",), ("rear",), ("dig",)]


def test_a_source_supplies_no_negatives_for_a_class_that_it_lacks(lab):
    one = lab.write("one.csv", f"{HEADER}a.mp4,1,2,dig\na.mp4,3,4,rear\n")
    videos, (warning,) = read(one, lab.write("two.csv", f"{HEADER}b.mp4,1,2,dig\n"))
    assert "two.csv lacks 'rear'" in warning
    assert [video.unknown for video in videos.values()] == [(), (("rear", ((0, np.inf),)),)]
    assert [video.unknown for video in read(lab.root)[0].values()] == [(), ()]


def test_sources_of_other_classes_add_up_each_in_its_own_time(lab):
    one = lab.write("one.csv", f"{HEADER}a.mp4,1,2,dig\na.mp4,0,5,[scored]\n")
    videos, _ = read(one, lab.write("two.csv", f"{HEADER}a.mp4,1,7,rear\na.mp4,0,9,[scored]\n"))
    (video,) = videos.values()
    assert (video.labels, video.scored) == (("dig", "rear"), ((0, 9),))
    assert video.unknown == (("dig", ((5, 9),)),)


def test_two_labels_for_one_clip_do_not_make_the_data_multi_label(lab):
    lab.touch("clips/cat/a.mp4", "clips/dog/b.mp4")
    table = lab.write("t.csv", "video,label\nclips/cat/a.mp4,dog\nclips/dog/b.mp4,dog\n")
    videos, _ = read(lab.root / "clips", table)
    assert "'cat' in folder cat, but 'dog' in t.csv, row 2" in videos["a.mp4"].fault
    assert (videos["b.mp4"].labels, videos["b.mp4"].fault) == (("dog",), "")


def test_trimmed_clips_join_segments_and_each_source_keeps_its_groups(lab):
    lab.film("a.mp4", 2)
    clips = lab.write("clips.csv", "video,label,group\na.mp4,dig,g\nb.mp4,dig,m1\n")
    table = lab.write("t.csv", "video,start,end,label,subject\nb.mp4,1,2,dig,m1\n")
    videos, warnings = read(clips, table)
    assert [(bouts(v), v.group) for v in videos.values()] == [
        ([(0, 2, "dig")], "g"),
        ([(1, 2, "dig")], "m1"),
    ]
    assert "trimmed clips" in warnings[0] and "clips.csv, row 3" in warnings[1]


def test_a_tier_for_one_source_does_not_empty_another(lab):
    boris = lab.write("t.boris", lab.sample("project.boris"))
    with pytest.raises(InputError, match=r"--tier names nothing in .*t\.boris"):
        read(boris, lab.write("t.csv", f"{HEADER}a.mp4,1,2,dig\n"), tier=("gesture",))


def test_a_data_frame_reads_as_its_file_does(lab, monkeypatch):
    monkeypatch.chdir(lab.root)
    text = "video,crop,day,start,end,label\na.mp4,1 2 3 4,1,0.00001,61.5,7\nb.mp4,,2,,,\n"
    frame = pd.read_csv(table := lab.write("t.csv", text))
    typed = frame.assign(crop=[np.array([1, 2, 3, 4]), None], end=pd.to_timedelta(frame.end, "s"))

    def facts(source):
        return [(v.path, v.crop, v.columns, bouts(v)) for v in read_labels(source)]

    assert facts(frame) == facts(typed.set_index("video")) == facts(table)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"video": [None], "label": "x"}, [9]), "index 9: the video is empty"),
        (pd.DataFrame({"video": ["a"], "lable": "x"}), "Did you mean 'label'"),
        (pd.DataFrame({"video": ["a"], "label": [["x", "y"]]}), "explode"),
        (pd.DataFrame({"video": [np.zeros((2, 4, 4, 3))], "label": "x"}), "write_video"),
        (pd.DataFrame(columns=["video", "label"]), "lists no videos"),
        (pd.DataFrame(), "video,label"),
        (np.zeros((2, 4, 4, 3)), "write_video"),
        ([(np.zeros((2, 4, 4, 3)), "x")], "write_video"),
        ({"a.mp4": "x"}, "from a dict"),
        ([], "empty"),
    ],
)
def test_what_is_no_labels_is_refused_with_advice(given, message):
    with pytest.raises(InputError, match=message):
        read_labels(given)


def test_each_table_of_predict_knows_all_the_models_classes(lab):
    for name, label in ("a", "dig"), ("b", "rear"):
        text = f"video,start,end,label\n{name}.mp4,1,2,{label}\n"
        file = ResultFile(lab.root / f"{name}.csv", False, kind="predict --segments")
        file.write(
            lambda path, text=text: path.write_text(text), contents={"classes": ["dig", "rear"]}
        )
    empty = lab.write("c.csv", "video,start,end,label\n")
    videos = read_labels([lab.root / "a.csv", lab.root / "b.csv", empty])
    assert [video.unknown for video in videos] == [(), ()]

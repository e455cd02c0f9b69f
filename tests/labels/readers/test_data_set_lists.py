"""The label files of MMAction2, SlowFast, UCF101, Kinetics and THUMOS."""

import math

import pytest


def test_path_and_labels(lab):
    found = lab.labels("l.txt", lab.sample("list.txt"))
    assert found == {"golf/-a.mp4": ("0", "3"), "my clips/b 2.mp4": ("1", "12")}


@pytest.mark.parametrize("row", ["a.mp4 7", "a.mp4\t7", "a.mp4,7", "a 7", '"a.mp4" 7\r\n'])
def test_spellings_of_a_list(lab, row):
    lab.touch("a.mp4")
    assert lab.labels("train.csv", row) == {"a.mp4": ("7",)}


def test_a_count_of_frames_is_no_label(lab):
    lab.touch("a/img_00001.jpg", "a/img_00002.jpg")
    assert lab.labels("l.txt", "a 2 1\n") == {"a": ("1",)}


def test_a_count_of_frames_below_the_label_is_no_start(lab):
    lab.touch("a/img_00001.jpg", "a/img_00002.jpg")
    assert lab.labels("val_rawframes.txt", "a 2 31\n") == {"a": ("31",)}


def test_a_bad_line_is_named(lab):
    assert "l.txt, row 3" in lab.left_out("l.txt", "a.mp4 1\n\nb.mp4 1.5\n")


def test_ucf101_lists_take_classes_from_folders_and_groups_from_names(lab):
    lab.touch("UCF/Push/v_PUsh_g08_c01.avi", "UCF/Push/v_PUsh_g01_c02.avi")
    lab.write("lists/classInd.txt", "1 Push\r\n")
    lab.write("lists/trainlist01.txt", "Push/v_PUsh_g08_c01.avi 1\r\n")
    lab.write("lists/testlist01.txt", "Push/v_PUsh_g01_c02.avi\r\n")
    videos = lab.read("lists", videos=lab.root / "UCF")
    assert {name: (v.labels, v.split, v.group) for name, v in videos.items()} == {
        "UCF/Push/v_PUsh_g01_c02.avi": (("Push",), "test", "PUsh_g01"),
        "UCF/Push/v_PUsh_g08_c01.avi": (("Push",), "train", "PUsh_g08"),
    }
    assert "no videos" in lab.refusal("lists/classInd.txt")

    lab.write("lists/trainlist02.txt", "Push/v_PUsh_g01_c02.avi 1\r\n")
    message = lab.refusal("lists")
    assert "only one split" in message
    assert "a folder of their own" in message


def test_kinetics_clips_are_found_under_their_usual_names(lab):
    lab.touch("petting_animal_(not_cat)/-aaaaaaaaaa_000004_000014.mp4", "bbbbbbbbbbb.mkv")
    videos = lab.read("k.csv", lab.sample("kinetics.csv"))
    assert [(v.path.exists(), v.labels, v.split, v.group, v.segments) for v in videos.values()] == [
        (True, ("yawning",), "train", "bbbbbbbbbbb", None),
        (True, ("petting animal (not cat)",), "val", "-aaaaaaaaaa", None),
    ]


def test_kinetics_without_labels(lab):
    table = "youtube_id,time_start,time_end,split\n-a,4,14,test\n"
    assert lab.labels("k.csv", table) == {"-a_000004_000014": ()}


def test_an_uncut_kinetics_video_is_left_out(lab):
    lab.film("bbbbbbbbbbb.mp4", 15)
    assert "uncut" in lab.left_out("k.csv", lab.sample("kinetics.csv"))


def test_thumos_files_are_classes_and_ambiguous_is_unscored(lab):
    lab.write("t/Diving_val.txt", lab.sample("Diving_val.txt"))
    lab.write("t/Ambiguous_val.txt", "video_validation_0000001  5.0 6.0\n")
    lab.write("t/Diving_test.txt", "video_test_0000002  1 2\n")
    assert lab.segments("t") == {
        "t/video_test_0000002": [(1, 2, "Diving")],
        "t/video_validation_0000001": [(1.5, 4, "Diving"), (7, 9.2, "Diving")],
    }
    assert [(video.split, video.scored) for video in lab.read("t").values()] == [
        ("test", None),
        ("train", ((0, 5), (6, math.inf))),
    ]


def test_multithumos_takes_names_from_the_class_list(lab):
    assert lab.segments("m.json", lab.sample("multithumos.json")) == {
        "video_test_0000002": [],
        "video_validation_0000001": [(1.5, 4, "2"), (2, 2, "1")],
    }
    lab.write("class_list.txt", "1 Run\n2 Jump\n")
    videos = lab.read("m.json").values()
    assert [(v.split, v.labels) for v in videos] == [("test", ()), ("train", ("Jump", "Run"))]


def test_activitynet_leaves_out_test_videos_whose_labels_are_withheld(lab):
    lab.touch("v_run1.mp4", "v_run2.mp4")
    assert lab.segments("a.json", lab.sample("activitynet.json")) == {
        "v_run1.mp4": [(1, 3, "pick")]
    }
    assert lab.read("a.json")["v_run1.mp4"].split == "train"


def test_a_subset_may_have_spaces_around_it(lab):
    text = lab.sample("activitynet.json").replace("training", " Training ")
    assert lab.read("a.json", text)["run1"].split == "train"


def test_thumos_validation_videos_stay_so_beside_training_videos(lab):
    lab.write("t/Diving_train.txt", "a 1.0 2.0\n")
    lab.write("t/Diving_val.txt", "b 1.0 2.0\n")
    assert [video.split for video in lab.read("t").values()] == ["train", "val"]


def test_ucf101_videos_with_other_classes_than_their_folders_keep_them(lab):
    text = "Dive/v_Dive_g01_c01.avi 0\nDive/v_Dive_g02_c01.avi 1\n"
    assert list(lab.labels("l.txt", text).values()) == [("0",), ("1",)]

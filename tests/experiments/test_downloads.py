import json

import pytest

from vidspan.errors import InputError
from vidspan.experiments.downloads.cater import cell_distance, read_cater
from vidspan.experiments.downloads.diving48 import read_diving48
from vidspan.experiments.downloads.multithumos import read_multithumos


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


CATER = {
    "all_actions/lists/localize/train.txt": "CATER_new_000001.avi 35\noutput/images/b.avi 0\n",
    "all_actions/lists/localize/val.txt": "c 7\n",
    "all_actions/lists/localize_4x4/train.txt": "CATER_new_000001.avi 15\n",
    "all_actions/lists/actions_present/train.txt": "CATER_new_000001.avi 1,2\n",
    "all_actions/videos/CATER_new_000001.avi": "",
    "all_actions/videos/b.mp4": "",
    "__MACOSX/videos/b.mp4": "",
}
DIVING = {
    "Diving48_vocab.json": [["Back", "15som", "05Twis", "FREE"], ["Inward", "Dive", "No", "PIKE"]],
    "Diving48_V2_train.json": [{"vid_name": "-mmq_PT-u8k_00155", "label": 1}],
    "Diving48_V2_test.json": [{"vid_name": "8qRmKunCjtY_00016", "label": 0}],
    "rgb/-mmq_PT-u8k_00155.mp4": "",
    "rgb/8qRmKunCjtY_00016.mp4": "",
}
THUMOS = {
    "multithumos/class_list.txt": "1 Run\r\n2 Jump\r\n",
    "multithumos/annotations/Run.txt": (
        "video_validation_0000051 0.5 2.0\nvideo_test_0000004 1.0 1.0\n"
    ),
    "multithumos/annotations/Jump.txt": "video_validation_0000051 1.0 3.5\n",
    "validation/video_validation_0000051.mp4": "",
    "validation/video_validation_0000001.mp4": "",
    "TH14_test_set_mp4/video_test_0000004.mp4": "",
}


def test_cater(tmp_path):
    videos = read_cater(write(tmp_path, CATER))
    assert [(v.path.relative_to(tmp_path).as_posix(), v.labels, v.split) for v in videos] == [
        ("all_actions/videos/CATER_new_000001.avi", ("35",), "train"),
        ("all_actions/videos/b.mp4", ("0",), "train"),
        ("c", ("7",), "test"),
    ]
    assert len({video.group for video in videos}) == 3


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"all_actions/lists/localize/val.txt": "c 1\nd 36\n"}, "val.txt, row 2: 'd 36'"),
        ({"all_actions/lists/localize/val.txt": "7\n"}, "val.txt, row 1"),
        ({"all_actions/lists/localize/val.txt": "b.avi 1\n"}, "also in train.txt, row 2"),
        ({"max2action/lists/localize/train.txt": "a 1\n"}, "could be .*all_actions.* or .*max2"),
    ],
)
def test_cater_mistakes(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_cater(write(tmp_path, CATER | files))


def test_cell_distance():
    assert [cell_distance(*cells) for cells in [(0, 35), (5, 6), (8, 8), (20, 14)]] == [10, 6, 0, 1]


def test_diving48(tmp_path):
    videos = read_diving48(write(tmp_path, DIVING))
    assert [(v.labels, v.split, v.group) for v in videos] == [
        (("Inward_Dive_No_PIKE",), "train", "-mmq_PT-u8k"),
        (("Back_15som_05Twis_FREE",), "test", "8qRmKunCjtY"),
    ]
    assert videos[0].path == tmp_path / "rgb" / "-mmq_PT-u8k_00155.mp4"


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ([{"vid_name": "a", "label": 2}], "entry 1 needs a vid_name and a label from 0 to 1"),
        ([{"vid_name": "a", "label": -1}], "entry 1"),
        (["a"], "entry 1"),
        ({"a": 1}, "no list"),
        ("[{", "not valid JSON"),
    ],
)
def test_diving48_mistakes(tmp_path, test, message):
    with pytest.raises(InputError, match=message):
        read_diving48(write(tmp_path, DIVING | {"Diving48_V2_test.json": test}))


def test_a_folder_of_something_else(tmp_path):
    with pytest.raises(InputError, match=r"no localize/train\.txt in or below"):
        read_cater(write(tmp_path, DIVING))


@pytest.mark.parametrize("converted", [False, True])
def test_multithumos(tmp_path, converted):
    files = THUMOS
    if converted:
        files = {name: text for name, text in THUMOS.items() if "annotations" not in name}
        files["multithumos/multithumos.json"] = {
            "video_validation_0000051": {"subset": "training", "actions": [[1, 0, 2], [2, 1, 3]]},
            "video_test_0000004": {"subset": "testing", "actions": [[1, 1, 1]]},
        }
    videos = read_multithumos(write(tmp_path, files))
    assert {v.path.relative_to(tmp_path).as_posix(): (v.labels, v.split) for v in videos} == {
        "validation/video_validation_0000051.mp4": (("Jump", "Run"), "train"),
        "TH14_test_set_mp4/video_test_0000004.mp4": (("Run",), "test"),
    }
    assert all(video.segments is None for video in videos)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"multithumos/class_list.txt": "1 Run\n2 Jump\n3 Sit\n"}, "has no Sit.txt"),
        ({"multithumos/annotations/Run_val.txt": "a 1.0 2.0\n"}, "Run_val.txt is not a class"),
        ({"multithumos/annotations/Jump.txt": "holiday 1.0 2.0\n"}, "holiday is neither"),
        ({"multithumos/annotations/Jump.txt": "video_test_1 1.0 2.0\nx\n"}, "Jump.txt, row 2"),
        ({"multithumos/annotations/Jump.txt": "<html>\n"}, "Jump.txt"),
    ],
)
def test_multithumos_mistakes(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_multithumos(write(tmp_path, THUMOS | files))

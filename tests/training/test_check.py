import shutil
import socket
from dataclasses import astuple

import numpy as np
import pytest
from PIL import Image

import vidspan
from vidspan.video.encode import write_video


@pytest.fixture
def folders(tmp_path, flat_video):
    root = tmp_path / "data"
    flat_video(root / "train" / "cat" / "a b.MP4", [1] * 10)
    flat_video(root / "train" / "dog" / "-видео.mp4", [2] * 20, size=(24, 32))
    flat_video(root / "test" / "dog" / "c.mp4", [3] * 90, fps=30)
    for name in "._c.mp4", ".DS_Store", "Thumbs.db":
        (root / "test" / "dog" / name).write_bytes(b"\0clutter")
    return root


def test_a_clean_data_set(cli, folders):
    done = cli("check", folders, "--json")
    assert done.status == 0
    assert done.json() == {
        "videos": 3,
        "classes": ["cat", "dog"],
        "splits": {"train": 2, "test": 1},
        "segments": 0,
        "problems": [],
        "class_counts": {"cat": 1, "dog": 2},
        "multi_label": False,
        "seconds": {"shortest": 1, "median": 2, "longest": 3, "total": 6},
        "sizes": {"32x24": 2, "24x32": 1},
        "frame_rates": {"10": 2, "30": 1},
        "leaks": [],
        "warnings": [],
        "class_bouts": {},
        "class_seconds": {"cat": 1, "dog": 5},
    }
    text = cli("check", folders).out
    assert text.startswith("3 videos, 2 classes, one label a video\n")
    assert text.endswith("No problems found.\n")


def test_broken_videos_give_status_1_and_duplicates_only_a_warning(cli, folders):
    good = folders / "test" / "dog" / "c.mp4"
    shutil.copy(good, good.with_name("copy.mp4"))
    assert cli("check", folders).status == 0
    good.with_name("empty.mp4").touch()
    good.with_name("cut.mp4").write_bytes(good.read_bytes()[:-200])
    done = cli("check", folders, "--json")
    assert done.status == 1
    assert [(each["path"], each["blocking"]) for each in done.json()["problems"]] == [
        (str(good.with_name("cut.mp4")), True),
        (str(good.with_name("empty.mp4")), True),
        (str(good.with_name("copy.mp4")), False),
    ]
    assert cli("check", folders).out.endswith("2 errors, 1 warning.\n")


def test_every_reversed_segment_is_listed_with_its_row(cli, tmp_path, flat_video):
    flat_video(tmp_path / "a.mp4", range(30))
    table = tmp_path / "labels.csv"
    table.write_text("video,start,end,label\na.mp4,2,1,x\na.mp4,0,1,x\na.mp4,2.5,2,y\n")
    done = cli("check", table, "--json")
    problems = sorted(each["problem"] for each in done.json()["problems"])
    assert (done.status, done.json()["segments"]) == (1, 1)
    assert all("is reversed" in text for text in problems)
    assert [text[-7:] for text in problems] == [" row 2)", " row 4)"]


def test_one_video_under_any_name(cli, tmp_path, flat_video):
    video = flat_video(tmp_path / "a.mp4", range(15)).rename(tmp_path / "a.download")
    facts = {"frames": 15, "width": 32, "height": 24, "seconds": 1.5, "fps": 10, "notes": []}
    assert cli("check", video, "--json").json() == facts


def test_a_folder_of_frames_is_one_video(tmp_path):
    for number in 1, 2, 10:
        Image.new("RGB", (8, 6)).save(tmp_path / f"{number}.png")
    assert vidspan.check(tmp_path).frames == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--crop 20,0,20,10", "reaches outside the 32x24 picture"),
        ("--crop 1,2,3", "four whole numbers"),
        ("--sheet a.gif", "must end in .png"),
        ("--size 64", "Add --sheet"),
    ],
)
def test_bad_options(cli, tmp_path, flat_video, options, message):
    done = cli("check", flat_video(tmp_path / "a.mp4", [0]), *options.split())
    assert done.status == 2
    assert message in done.err


def test_an_address_in_a_label_file_or_a_playlist_is_never_opened(cli, tmp_path, flat_video):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp4"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n"
        (tmp_path / "list.mp4").write_text(playlist)
        flat_video(tmp_path / "good.mp4", [0])
        for name in address, "list.mp4":
            (tmp_path / "labels.csv").write_text(f"video,label\n{name},x\ngood.mp4,y\n")
            assert cli("check", tmp_path / "labels.csv").status in (1, 2)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_labels_stay_text_in_the_terminal(cli, tmp_path, flat_video):
    flat_video(tmp_path / "a.mp4", [0])
    (tmp_path / "labels.csv").write_text("video,label\na.mp4,[bold]:cat:\x1b[2Jx\n")
    done = cli("check", tmp_path / "labels.csv")
    assert "[bold]:cat:\\x1b[2Jx" in done.out + done.err
    assert "\x1b" not in done.out + done.err


def test_the_contact_sheet_shows_the_model_only_its_crop(cli, tmp_path):
    picture = np.zeros((32, 64, 3), np.uint8)
    picture[:, :32, 1], picture[:, 32:, 2] = 255, 255
    write_video(tmp_path / "data" / "$x$ 猫" / "a.mp4", [picture] * 5, 10, lossless=True)
    (tmp_path / "data" / "broken").mkdir()
    (tmp_path / "data" / "broken" / "a.mp4").touch()

    def green_and_blue(*options):
        assert cli("check", tmp_path / "data", "--sheet", tmp_path / "a.png", *options).status == 1
        with Image.open(tmp_path / "a.png") as sheet:
            beside_the_overview = np.asarray(sheet)[-100:, 360:]
        return [(beside_the_overview == c).all(2).any() for c in ((0, 255, 0), (0, 0, 255))]

    assert green_and_blue() == [True, True]
    assert green_and_blue("--crop", "32,0,32,32") == [False, True]


SEGMENTS = """video,start,end,label,group
a.mp4,0:00.5,1,rear,m1
a.mp4,0.75,1.5,rear,m1
a.mp4,0,1.8,[scored],m1
b.mp4,1,2,=groom,m2
b.mp4,0.2,0.4,[unscored],m2
c.mp4,,,,m2
d.mp4,,,[unscored],m2
"""


@pytest.mark.parametrize("text", [SEGMENTS, "file;class\na.mp4;x\na.mp4;y\nb.mp4;x\nc.mp4;\n"])
def test_the_table_reads_back_as_the_same_labels(cli, flat_video, tmp_path, text):
    from vidspan.labels.readers import read_labels

    def facts(table):
        return [
            (v.path, v.labels, v.group, v.scored, [astuple(s)[:3] for s in v.segments or ()])
            for v in read_labels(table)
        ]

    for level, name in enumerate("abcd"):
        flat_video(tmp_path / f"{name}.mp4", range(level, 200, 10))
    (tmp_path / "labels.csv").write_text(text)
    for table in tmp_path / "read.csv", tmp_path / "elsewhere" / "read.csv":
        done = cli("check", tmp_path / "labels.csv", "--table", table)
        assert facts(table) == facts(tmp_path / "labels.csv")
    if text == SEGMENTS:
        assert "a.mp4,0.5,1.0,rear,m1" in (tmp_path / "read.csv").read_text().splitlines()
        assert ["rear", "1", "2", "1.0"] in [line.split() for line in done.out.splitlines()]

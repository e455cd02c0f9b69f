"""Finding videos: in class folders, from a label file's names, and never on the network."""

import json
import socket
import sys

import pytest

from vidspan.files import write_csv


def test_class_folders(lab, capsys):
    lab.touch("d/cat/a.mp4", "d/train/may/-b.avi")
    lab.touch("e/cat/a.mp4", "e/train/b.mp4", "e/train/frames/1.png", "e/train/frames/2.png")
    assert lab.labels("e") == {
        "e/cat/a.mp4": ("cat",),
        "e/train/b.mp4": ("train",),
        "e/train/frames": ("train",),
    }
    lab.touch("d/Validation/cat/c.mp4")
    assert {name: v.split for name, v in lab.read("d").items()} == {
        "d/Validation/cat/c.mp4": "val",
        "d/train/may/-b.avi": "train",
    }
    assert "outside the split folders" in capsys.readouterr().err


def test_clutter_in_class_folders_is_ignored_and_strays_are_named(lab, capsys):
    lab.touch("cat/a.MP4", "cat/._a.MP4", "cat/Thumbs.db", "cat/x.doc", "dog/may/-b.avi")
    assert lab.labels(".") == {"cat/a.MP4": ("cat",), "dog/may/-b.avi": ("dog",)}
    assert capsys.readouterr().err.strip().endswith("x.doc.")


def test_videos_are_searched_for_only_below_the_given_folder(lab):
    lab.touch("films/may/a.mp4")
    assert list(lab.read("t.csv", "video,label\na,x\n")) == ["a"]
    assert list(lab.read("t.csv", videos=lab.root / "films")) == ["films/may/a.mp4"]
    assert "--videos" in lab.refusal("t.csv", videos=lab.root / "flims")


def test_a_name_that_fits_two_videos_is_refused(lab):
    lab.touch("a.mp4", "a.avi", "may/b.mp4", "june/b.mp4")
    assert "could be" in lab.refusal("t.csv", "video,label\na,x\n")
    assert "--videos" in lab.refusal("t.csv", "video,label\nb.mp4,x\n", videos=lab.root)


def test_two_videos_never_become_one(lab):
    lab.touch("a.mp4")
    table = "video,label\nC:\\may\\a.mp4,x\nC:\\june\\a.mp4,y\n"
    assert "would both be" in lab.refusal("t.csv", table)


def test_another_folders_video_is_not_taken_for_a_missing_one(lab):
    lab.touch("june/a.mp4")
    assert list(lab.read("t.csv", "video,label\nmay/a.mp4,x\n", videos=lab.root)) == ["may/a.mp4"]


def test_a_network_share_is_not_asked(lab):
    assert list(lab.read("t.csv", "video,label\n\\\\localhost\\s\\a.mp4,x\n")) == [
        "localhost/s/a.mp4"
    ]


@pytest.fixture
def address():
    """Of a local port, which fails the test if anything has connected to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    "scheme", ["http://", "tcp://", "rtsp://", "cache:http://", "concat:http://"]
)
def test_an_address_in_a_label_file_is_a_missing_video(lab, cli, address, scheme, monkeypatch):
    monkeypatch.chdir(lab.root)
    url = f"{scheme}{address}/a.mp4"
    files = {
        "t.csv": f"video,label\n{url},x\n",
        "l.txt": f"{url} 0\n",
        "b.csv": lab.sample("boris_tabular.csv")
        .replace("films/c.mp4", url)
        .replace("60.0,", "NA,"),
        "e.eaf": lab.sample("elan.eaf").replace("file:///D:/talks/front%201.mp4", url),
        "v.csv": lab.sample("via_segments.csv").replace("a.mp4", url),
        "s.json": lab.sample("label_studio_webhook.json").replace('"a.mp4"', json.dumps(url)),
    }
    for name, text in files.items():
        lab.write(name, text)
        result = cli("check", name, "--tier", "*", "--decode", "--json")
        problems = [one["problem"] for one in result.json()["problems"] if address in one["path"]]
        assert result.status == 1
        assert problems[0].startswith("missing")


@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://{}/a.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile http://{}/a.mp4\n",
    ],
)
@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
def test_a_listed_playlist_is_not_followed(lab, cli, address, playlist, name):
    lab.write(name, playlist.format(address))
    result = cli("check", lab.write("t.csv", f"video,label\n{name},x\n"), "--decode")
    assert result.status == 1
    assert "is not a video" in result.out


def test_an_xml_entity_is_not_fetched(lab, address):
    text = f'<!DOCTYPE a [<!ENTITY e SYSTEM "http://{address}/">]><a>&e;</a>'
    assert "DOCTYPE" in lab.refusal("t.eaf", text)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems have only Unicode names.")
def test_a_name_that_is_not_utf8_reads_back_from_our_tables(lab):
    name, label = "d\udce9/caf\udce9.mp4", "\udce9t\udce9"
    lab.touch(name)
    rows = [[name, label]]
    write_csv(lab.root / "t.csv", ["video", "label"], rows)
    assert lab.labels("t.csv") == {name: (label,)}


def test_the_lock_file_of_an_open_workbook_is_not_read(lab):
    lab.write("~$labels.xlsx", "someone")
    lab.write("labels.csv", "video,label\na.mp4,x\n")
    assert lab.labels(".") == {"a.mp4": ("x",)}

import av
import numpy as np
import pandas as pd
import pytest
from PIL import ImageColor

import vidspan
from vidspan.plots import class_colours
from vidspan.reports.lettering import lettered

LEVELS = [*range(20, 220, 10)]
LABELS = "video,start,end,label\na.mp4,0.5,1,rear\na.mp4,1.5,1.7,rear\na.mp4,0,0.3,a/b\n"


@pytest.fixture
def folder(tmp_path, monkeypatch, flat_video):
    monkeypatch.chdir(tmp_path)
    flat_video(tmp_path / "a.mp4", LEVELS, size=(64, 18))
    (tmp_path / "labels.csv").write_text(LABELS)
    return tmp_path


def frames_of(path):
    with av.open(str(path)) as file:
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)], int)


def shows(pixels, colour):
    return (np.abs(pixels - ImageColor.getrgb(colour)).max(axis=-1) < 25).sum((-1, -2)) > 60


def test_every_frame_has_its_label_in_a_file_that_players_take(cli, folder):
    assert cli("render", "labels.csv", "--out", "out").status == 0
    frames, data = frames_of("out/a.mp4"), (folder / "out/a.mp4").read_bytes()
    assert frames[:, 100, 400, 1] == pytest.approx(LEVELS, abs=4)
    colour = class_colours(["rear", "a/b"])["rear"]
    assert [*np.flatnonzero(shows(frames[:, :180], colour))] == [5, 6, 7, 8, 9, 15, 16]
    playhead = (frames[:, 225].min(axis=-1) > 200).argmax(axis=1)
    assert (np.diff(playhead) > 0).all()
    with av.open("out/a.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.height % 2) == ("h264", "yuv420p", 0)
    assert data.index(b"moov") < data.index(b"mdat")


def test_a_reel_has_the_frames_of_its_bouts(folder):
    result = vidspan.render("labels.csv", "out", bouts=True)
    assert [file.name for file in result.files] == ["a_b.mp4", "rear.mp4"]
    assert frames_of("out/rear.mp4")[:, 100, 400, 1] == pytest.approx(
        LEVELS[5:10] + LEVELS[15:17], abs=4
    )
    assert ([*result.to_pandas().frames], len(result.plot().axes)) == ([3, 7], 2)


def test_a_track_is_drawn_where_it_is(folder):
    frames = np.arange(len(LEVELS))
    columns = {"frame": frames, "seconds": frames / 10, "track": "1", "x": 10 + 2 * frames, "y": 9}
    pd.DataFrame(columns | {"width": 6, "height": 6, "seen": 1}).to_csv("a.csv", index=False)
    vidspan.render("a.mp4", "out", tracks=".")
    row = frames_of("out/a.mp4")[:, 105]
    yellow = row[..., 0] - row[..., 2] > 60
    assert yellow.argmax(axis=1) == pytest.approx(70 + 20 * frames, abs=3)


def test_an_input_is_never_replaced_and_a_missing_video_is_named(cli, folder):
    before = (folder / "a.mp4").read_bytes()
    assert cli("render", "labels.csv", "--out", ".", "--overwrite").status == 2
    assert (folder / "a.mp4").read_bytes() == before
    (folder / "labels.csv").write_text(f"{LABELS}gone.mp4,0,1,rear\n")
    for flags in (), ("--bouts",):
        result = cli("render", "labels.csv", "--out", "out", "--json", *flags)
        assert (result.status, "gone.mp4" in result.json()["failed"][0]) == (1, True)


def test_names_in_any_script_can_be_told_apart():
    pictures = {lettered(name, 14, "white", "black").tobytes() for name in ("理毛", "直立", "λψ")}
    assert len(pictures) == 3

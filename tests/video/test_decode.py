import pickle
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from vidspan.errors import InputError
from vidspan.video import seek
from vidspan.video.decode import (
    VideoError,
    VideoInfo,
    count_frames,
    probe,
    read_frames,
    read_stills,
)
from vidspan.video.names import is_ignored, is_video
from vidspan.video.view import View

VIEW = View(64, 48)
OPEN_GOP = {"x264-params": "open-gop=1:b-adapt=0:bframes=3", "g": "22"}
FORMATS = {
    "h264.mp4": {},
    "open_gop.mp4": {"options": OPEN_GOP},
    "intra_refresh.mp4": {"options": {"intra-refresh": "1"}},
    "interlaced.m2ts": {"options": {"x264-params": "interlaced=1"}},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "h264.mkv": {},
    "h264.ts": {},
    "h264.flv": {},
    "no_timestamps.h264": {},
    "raw_hevc.265": {"codec": "libx265"},
    "raw.mjpeg": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "reordered_h264.avi": {},
    "open_gop_h264.avi": {"options": OPEN_GOP},
    "reordered_mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "wmv2.wmv": {"codec": "wmv2"},
    "hevc.mov": {"codec": "libx265"},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "live_vp8.webm": {"codec": "libvpx", "muxer": {"live": "1"}},
    "animation.gif": {"codec": "gif", "pix_fmt": "rgb8"},
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_reads_in_order_and_seeks_to_the_same_pixels(make_video, numbers, name):
    path = make_video(name, 130, **FORMATS[name])
    assert probe(path) == probe(path, decode=True) == VideoInfo(130, 64, 48, 5.2)
    frames = np.stack(list(read_frames(path, VIEW, None)))
    assert numbers(frames) == list(range(130))
    for start in (1, 20, 21, 22, 43, 79, 80, 110, 120, 129):
        part = list(read_frames(path, VIEW, None, start=start, stop=start + 5))
        np.testing.assert_array_equal(part, frames[start : start + 5])
    stills = read_stills(path, VIEW, [4.5, 0.0, 99, 0.04, -1, 4.5])
    np.testing.assert_array_equal(stills, frames[[112, 0, 129, 1, 0, 112]])


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "reordered_h264.avi"])
def test_a_late_start_neither_decodes_nor_demuxes_what_comes_before(make_video, monkeypatch, name):
    path = make_video(name, 250, **FORMATS[name])
    seen, packets = [], seek.packets
    monkeypatch.setattr(
        seek, "packets", lambda *args: (seen.append(0) or p for p in packets(*args))
    )
    assert len(list(read_frames(path, VIEW, None, start=205, stop=210))) == 5
    assert len(seen) < 60


@pytest.mark.parametrize("name", ["exact.mp4", "milliseconds.mkv"])
@pytest.mark.parametrize("ratio", ["1", "1/2", "1/4", "2/5", "3/2", "1/1000"])
def test_frames_are_those_on_screen_even_with_rounded_timestamps(make_video, numbers, name, ratio):
    stored, ratio = Fraction(30000, 1001), Fraction(ratio)
    path = make_video(name, 61, fps=stored)
    middles = [(k + Fraction(1, 2)) / ratio for k in range(200)]
    expected = [int(middle) for middle in middles if middle < 61] or [60]
    assert numbers(read_frames(path, VIEW, float(stored * ratio))) == expected
    assert count_frames(probe(path), float(stored * ratio)) == len(expected)


def test_a_variable_rate_and_a_late_first_frame(make_video, numbers):
    times = [8000 + time for time in (0, 40, 80, 500, 540, 1300, 1340, 1380)]
    path = make_video("variable.mkv", 8, times_ms=times)
    assert probe(path).seconds == pytest.approx(1.42)
    expected = [sum(time <= 8050 + 100 * k for time in times) - 1 for k in range(14)]
    frames = list(read_frames(path, VIEW, 10))
    assert numbers(frames) == expected
    assert not np.shares_memory(frames[2], frames[3])


def test_frames_hidden_by_an_edit_list_are_left_out(make_video, remux, numbers, tmp_path):
    path = remux(make_video(frames=100), tmp_path / "trimmed.mp4", shift=-5)
    assert probe(path, decode=True) == VideoInfo(95, 64, 48, 3.8) and not probe(path).notes
    assert numbers(read_frames(path, VIEW, None)) == list(range(5, 100))
    assert numbers(read_frames(path, VIEW, None, start=90)) == list(range(95, 100))


def test_threaded_decoding_gives_the_same_frames(make_video, numbers):
    for name in ("large.mp4", "large.avi"):
        path = make_video(name, 50, size=(448, 336))
        assert numbers(read_frames(path, VIEW, None)) == list(range(50))
        assert numbers(read_frames(path, VIEW, None, start=45)) == list(range(45, 50))


@pytest.mark.parametrize(
    ("name", "settings"),
    [("faststart.mp4", {"muxer": {"movflags": "faststart"}})]
    + [
        (name, FORMATS[name])
        for name in FORMATS
        if name in ("h264.mp4", "fragmented.mp4")
        or name.endswith(("mkv", "webm", "4.avi", "ts", "gif"))
    ],
)
def test_a_truncated_file_is_refused_by_name(make_video, name, settings):
    path = make_video(name, 60, **settings)
    whole = path.read_bytes()
    for share in (0, 0.01, 0.3, 0.6, 0.8):
        path.write_bytes(whole[: int(len(whole) * share)])
        with pytest.raises(VideoError, match=name):
            probe(path)
        with pytest.raises(VideoError, match=name):
            list(read_frames(path, VIEW, 5))


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "hevc.mov", "reordered_mpeg4.avi"])
def test_damage_in_the_middle_is_an_error(make_video, name):
    path = make_video(name, 60, **FORMATS[name])
    with av.open(path) as container:
        keyframe = [packet for packet in container.demux() if packet.is_keyframe][1]
    data = bytearray(path.read_bytes())
    data[keyframe.pos + keyframe.size // 2 : keyframe.pos + keyframe.size + 20] = bytes(
        keyframe.size - keyframe.size // 2 + 20
    )
    path.write_bytes(data)
    with pytest.raises(VideoError, match="damaged"):
        probe(path, decode=True)
    with pytest.raises(VideoError, match="damaged"):
        list(read_frames(path, VIEW, 5))


@pytest.mark.parametrize("lost", [3, 30, 59])
def test_blocks_that_the_demuxer_steps_over_are_not_taken_for_a_pause(make_video, lost):
    path = make_video("video.webm", 60, codec="libvpx-vp9")
    with av.open(path) as container:
        position = list(container.demux())[lost].pos
    data = bytearray(path.read_bytes())
    data[position - 3 : position + 5] = bytes(8)
    path.write_bytes(data)
    with pytest.raises(VideoError, match="damaged"):
        probe(path)


def test_what_is_not_a_video_is_refused(tmp_path):
    (tmp_path / "text.mp4").write_text("not a video")
    with av.open(tmp_path / "sound.mp4", "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        sound.sample_rate = 8000
        container.mux(stream.encode(sound) + stream.encode(None))
    problems = {
        "text.mp4": "not a video",
        "sound.mp4": "no video stream",
        "absent.mp4": "does not exist",
        "nul\0.mp4": "cannot be read",
        "": "numbered frames",
    }
    for name, problem in problems.items():
        with pytest.raises(VideoError, match=problem):
            probe(tmp_path / name)


def test_a_playlist_or_a_protocol_cannot_pull_in_another_file(make_video, tmp_path):
    real = make_video("real.ts")
    playlists = {
        "concat.mp4": "ffconcat version 1.0\nfile real.ts\n",
        "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1.2,\nreal.ts\n#EXT-X-ENDLIST\n",
    }
    for name, text in playlists.items():
        (tmp_path / name).write_text(text)
        with av.open(tmp_path / name) as container:  # FFmpeg on its own follows them.
            assert next(container.decode(video=0)).width == 64
        with pytest.raises(VideoError, match="not a video"):
            probe(tmp_path / name)
    with pytest.raises(VideoError):
        probe(f"concat:{real}")


def test_awkward_names(make_video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("-dash.mp4", "видео 动作.MP4", "100%d.mp4"):
        make_video(name, 3)
        assert is_video(name) and probe(name).frames == 3


@pytest.mark.parametrize("name", ["video.avi", "video.mkv", "video.mp4"])
def test_metadata_need_not_be_utf8(make_video, name):
    def prepare(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = "cafe noir"

    path = make_video(name, 3, prepare=prepare)
    assert b"cafe noir" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe noir", "café noir".encode("latin-1")))
    assert probe(path, decode=True).frames == 3


@pytest.mark.parametrize(("width", "height"), [(9000, 8000), (16000, 16000), (20000, 16)])
def test_huge_frames_are_refused_from_the_header(tmp_path, width, height):
    path = tmp_path / "huge.y4m"
    path.write_bytes(f"YUV4MPEG2 W{width} H{height} F25:1 Cmono\nFRAME\n".encode())
    with pytest.raises(VideoError, match="too large"):
        probe(path)


def test_8k_is_within_the_limit(tmp_path):
    path = tmp_path / "8k.y4m"
    path.write_bytes(b"YUV4MPEG2 W8192 H4320 F25:1 Cmono\nFRAME\n" + bytes(8192 * 4320))
    assert probe(path) == VideoInfo(1, 8192, 4320, 0.04)


def test_a_folder_of_numbered_frames(tmp_path):
    for number in range(1, 13):
        Image.new("RGB", (8, 6), (number, 0, 0)).save(tmp_path / f"img_{number}.PNG")
        Image.new("RGB", (8, 6)).save(tmp_path / f"flow_x_{number}.png")
    for clutter in ("._img_3.PNG", "Thumbs.db", "notes.txt"):
        (tmp_path / clutter).write_text("x")
    assert is_video(tmp_path) and not is_video(tmp_path.parent)
    assert probe(tmp_path, decode=True) == VideoInfo(12, 8, 6, 0.48)
    assert [f[0, 0, 0] for f in read_frames(tmp_path, View(8, 6), None)] == list(range(1, 13))
    assert [f[0, 0, 0] for f in read_frames(tmp_path, View(8, 6), 5)] == [3, 8]

    broken = tmp_path / "img_5.PNG"
    broken.write_bytes(broken.read_bytes()[:45])
    with pytest.raises(VideoError, match="img_5"):
        probe(tmp_path, decode=True)


def test_a_class_folder_with_thumbnails_is_not_a_video(tmp_path):
    for name in ("clip1.mp4", "clip1.jpg", "clip2.mp4", "clip2.jpg"):
        (tmp_path / name).touch()
    assert not is_video(tmp_path)


def test_clutter_is_ignored():
    for name in ("a/.hidden.mp4", "a/._clip.mp4", "a/Thumbs.db", "__MACOSX"):
        assert is_ignored(name) and not is_video(name)
    assert not is_ignored("notes.txt") and not is_video("notes.txt")


def test_the_error_survives_a_trip_between_processes():
    error = pickle.loads(pickle.dumps(VideoError("a.mp4", "is empty.")))
    assert (error.path.name, error.problem, str(error)) == (
        "a.mp4",
        "is empty.",
        "a.mp4: is empty.",
    )


@pytest.mark.parametrize("fps", [0, -1, float("nan"), float("inf")])
def test_a_bad_rate_is_refused(fps):
    with pytest.raises(InputError, match="frame rate"):
        count_frames(VideoInfo(10, 8, 8, 1.0), fps)


def test_frames_are_turned_as_their_exif_says(tmp_path):
    picture = Image.fromarray(np.uint8([[10, 20, 30], [40, 50, 60]]))
    exif = picture.getexif()
    exif[274] = 6  # The orientation: a quarter turn clockwise.
    picture.save(tmp_path / "1.png", exif=exif)
    [frame] = read_frames(tmp_path, View(2, 3), None)
    assert frame[..., 0].tolist() == [[40, 10], [50, 20], [60, 30]]

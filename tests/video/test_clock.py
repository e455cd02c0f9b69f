"""Gaps, late starts, joins, and videos that state no rate."""

import re

import av
import numpy as np
import pytest
from PIL import Image

from vidspan.video.cache import FrameCache
from vidspan.video.decode import (
    VideoError,
    VideoInfo,
    frame_starts,
    probe,
    read_frames,
    read_stills,
)
from vidspan.video.names import is_video
from vidspan.video.view import View

VIEW = View(64, 48)
MJPEG = {"codec": "mjpeg", "pix_fmt": "yuvj420p"}
OPEN_GOP = {"x264-params": "open-gop=1:b-adapt=0:bframes=3", "g": "22"}
WRAP_FRAMES = 2**33 // 3600


@pytest.mark.parametrize(
    ("name", "settings"),
    [(name, {}) for name in ("a.ts", "a.mts", "a.mp4", "a.mkv", "a.flv")]
    + [("a.avi", {"codec": "mpeg4"}), ("a.mpg", {"codec": "mpeg4"})],
)
def test_a_recording_with_a_gap_keeps_its_clock_and_names_it(make_video, name, settings):
    frames = np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), np.uint8)
    times = [40 * n + 20_000 * (n >= 25) for n in range(60)]
    path = make_video(name, frames, times_ms=times, **settings)
    np.testing.assert_allclose(frame_starts(path), np.divide(times, 1000), atol=1e-3)
    assert probe(path).seconds == pytest.approx(22.4, abs=0.04)
    (note,) = probe(path).notes
    assert "gap with no frames from 1 to 21 s" in note
    np.testing.assert_allclose(probe(path).gaps, [(1, 21)], atol=2e-3)
    assert probe(path).fps == pytest.approx(25, rel=0.02)
    np.testing.assert_allclose(probe(path, video_fps=10).gaps, [(2.5, 52.5)])
    stored = np.stack(list(read_frames(path, VIEW, None)))
    np.testing.assert_array_equal(read_stills(path, VIEW, [0.5, 11, 21.5]), stored[[12, 24, 37]])


def test_many_gaps_are_one_note_and_dropped_frames_are_none(make_video):
    times = np.cumsum([40 + 1000 * (n // 10) * (n % 10 == 0) for n in range(60)]).tolist()
    (note,) = probe(make_video("gaps.mkv", 60, times_ms=times)).notes
    assert note.count("from") == 3 and "2 more" in note
    assert not probe(make_video("dropped.mkv", 6, times_ms=[0, 40, 80, 200, 240, 280])).notes
    assert not probe(make_video("time_lapse.ts", 6, times_ms=range(0, 120_000, 20_000))).notes


def test_a_variable_rate_is_no_gap(make_video):
    rng = np.random.default_rng(0)
    pauses = 17 * np.exp(rng.uniform(0, 7, 200)).astype(int)
    screen = np.where(rng.random(200) < 0.8, 17, pauses)
    assert screen.max() > 10_000
    assert not probe(make_video("screen.mkv", 200, times_ms=np.cumsum(screen).tolist())).gaps
    # A webcam slows down at dusk, and is then unplugged for a minute.
    webcam = [0, *[33] * 80, *[200] * 20, 600, *[200] * 10, 60_000, *[200] * 7]
    path = make_video("webcam.mkv", 120, times_ms=np.cumsum(webcam).tolist())
    np.testing.assert_allclose(probe(path).gaps, [(9.44, 69.24)])


def with_sound(path, picture_starts, codec):
    """Two seconds of picture, which turns white after the first, beside sound that starts at 0."""
    with av.open(path, "w") as container:
        video = container.add_stream(codec, 25, width=64, height=48)
        audio = container.add_stream("mp2" if codec != "libx264" else "aac", 48000, layout="mono")
        for number in range(round(25 * (picture_starts + 2))):
            sound = av.AudioFrame.from_ndarray(np.zeros((1, 1920), np.int16), layout="mono")
            sound.sample_rate, sound.pts = 48000, 1920 * number
            container.mux(audio.encode(sound))
            if (shown := number - round(25 * picture_starts)) >= 0:
                frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 255 * (shown >= 25), "u1"))
                frame.pts = number
                container.mux(video.encode(frame))
        container.mux(video.encode(None) + audio.encode(None))
    return path


@pytest.mark.parametrize("late", [0, 0.2, 2, 12])
@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts", "a.flv", "a.mpg"])
def test_zero_is_where_a_players_clock_starts(tmp_path, name, late):
    path = with_sound(tmp_path / name, late, "mpeg2video" if name == "a.mpg" else "libx264")
    white = [frame.mean() > 127 for frame in read_frames(path, VIEW, 5)]
    assert white == [False] * round(5 * (late + 1)) + [True] * 5
    info = FrameCache(tmp_path / "cache").info(path)
    assert vars(FrameCache(tmp_path / "cache").info(path)) == vars(info)
    assert info.fps == pytest.approx(25)
    np.testing.assert_allclose(info.gaps, [(0, late)] * (late > 1), atol=0.03)


@pytest.mark.parametrize("options", [{}, OPEN_GOP, {"bf": "0"}])
@pytest.mark.parametrize("end", [0.7, 0.74, 0.8])
def test_bytes_lost_from_a_transport_stream_are_a_gap(make_video, numbers, options, end):
    path = make_video("a.ts", 250, options=options)
    packets = np.fromfile(path, np.uint8).reshape(-1, 188)
    video = np.flatnonzero((packets[:, 1] & 31 == 1) & (packets[:, 2] == 0))
    first, last = video.searchsorted([len(packets) // 5, int(len(packets) * end)])
    # The stream's counter has four bits, so it cannot show a loss of a multiple of 16 packets.
    last += (last - first) % 16 == 0
    np.delete(packets, np.s_[video[first] : video[last]], 0).tofile(path)
    info = probe(path, decode=True)
    assert info.seconds == pytest.approx(10) and "gap" in info.notes[0]
    assert numbers(read_frames(path, VIEW, None)) == (frame_starts(path) * 25).round().tolist()


@pytest.mark.parametrize("name", ["cut.ts", "cut.mkv", "cut.mp4"])
def test_a_start_between_keyframes_keeps_its_clock(make_video, remux, numbers, tmp_path, name):
    whole = make_video("whole.ts", 60, options={"bf": "0"})
    path = remux(whole, tmp_path / name, skip=range(7))
    assert numbers(read_frames(path, VIEW, None)) == list(range(20, 60))
    assert numbers(read_frames(path, VIEW, 25)) == [20] * 13 + list(range(20, 60))
    assert "no frames from 0 to 0.52 s" in probe(path).notes[0]


def test_frames_that_need_an_earlier_keyframe_are_left_out(make_video, remux, numbers, tmp_path):
    path = remux(make_video("whole.ts", 60, options=OPEN_GOP), tmp_path / "cut.ts", skip=range(7))
    assert numbers(read_frames(path, VIEW, None)) == list(range(22, 60))


@pytest.mark.parametrize("gap_ms", [0, 30_000])
def test_a_clock_that_wraps_around_runs_on(make_video, remux, tmp_path, gap_ms):
    times = [40 * n + gap_ms * (n >= 20) for n in range(60)]
    path = remux(make_video("a.ts", 60, times_ms=times), tmp_path / "b.ts", shift=WRAP_FRAMES - 40)
    np.testing.assert_allclose(frame_starts(path), np.divide(times, 1000), atol=1e-3)
    assert len(probe(path).notes) == bool(gap_ms)


@pytest.mark.parametrize("shifts", [(0, 0), (25_000, 0), (0, 250_000), (WRAP_FRAMES - 5, 0)])
def test_joined_recordings_play_one_after_the_other(make_video, remux, numbers, tmp_path, shifts):
    parts = make_video("a.ts", 30), make_video("b.ts", 90, size=(128, 96))
    path, copy = tmp_path / "joined.ts", tmp_path / "part.ts"
    shifted = zip(parts, shifts, strict=True)
    path.write_bytes(b"".join(remux(part, copy, shift=n).read_bytes() for part, n in shifted))
    assert probe(path).seconds == pytest.approx(4.8)
    assert "jumps at 1.2 s" in probe(path).notes[0]
    assert numbers(read_frames(path, VIEW, 25)) == [*range(30), *range(90)]
    assert numbers(read_frames(path, VIEW, 25, start=100)) == list(range(70, 90))


@pytest.mark.parametrize("name", ["a.mts", "a.ts"])
@pytest.mark.parametrize("padding", [b"\0" * 7, b"\0" * 6144, b"\0" * 300_000, b"\xff" * 70_000])
def test_padding_after_a_transport_stream(make_video, numbers, name, padding):
    path = make_video(name, 30)
    path.write_bytes(path.read_bytes() + padding)
    assert probe(path) == VideoInfo(30, 64, 48, 1.2) and not probe(path).notes
    assert numbers(read_frames(path, VIEW, None)) == list(range(30))


def without_timing(h264):
    """x264 always states its rate. This takes it out of each sequence parameter set."""

    def strip(found):
        bits = "".join(f"{byte:08b}" for byte in found[1].replace(b"\0\0\3", b"\0\0"))
        bits = re.sub(f"1{1:032b}{60:032b}.", "0", bits).rstrip("0")
        bits += "0" * (-len(bits) % 8)
        return b"\0\0\1\x67" + int(bits, 2).to_bytes(len(bits) // 8)

    return re.sub(rb"(?s)\x00\x00\x01\x67(.*?)(?=\x00\x00\x00?\x01)", strip, h264)


@pytest.fixture(params=["a.mjpeg", "a.MJPG", "multipart.mjpg", "a.264", "a.265", "frames", "a.tif"])
def rateless(request, make_video, tmp_path):
    """Fifty frames, in each kind of video that states no rate."""
    path = tmp_path / request.param
    if path.suffix == ".264":
        path.write_bytes(without_timing(make_video("b.h264", 50, fps=30).read_bytes()))
    elif path.suffix == ".265":
        options = {"x265-params": "log-level=none:pools=none:vui-timing-info=0"}
        make_video(path.name, 50, codec="libx265", options=options)
    else:
        with av.open(make_video("b.avi", 50, **MJPEG)) as source:
            packets = [packet for packet in source.demux() if packet.size]
            images = [Image.fromarray(p.decode()[0].to_ndarray(format="rgb24")) for p in packets]
        if path.suffix == ".tif":
            images[0].save(path, save_all=True, append_images=images[1:])
        elif path.suffix:
            part = b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" * (path.stem == "multipart")
            path.write_bytes(b"".join(part + bytes(packet) for packet in packets))
        else:
            path.mkdir()
            for number, image in enumerate(images):
                image.save(path / f"{number}.bmp")
    return path


def test_an_assumed_rate_is_said_and_can_be_set(rateless, numbers):
    assert is_video(rateless) and probe(rateless) == VideoInfo(50, 64, 48, 2.0)
    assert "25 a second is assumed" in probe(rateless).notes[0]
    assert numbers(read_frames(rateless, VIEW, None)) == list(range(50))
    slow = probe(rateless, video_fps=10)
    assert slow == VideoInfo(50, 64, 48, 5.0) and "--video-fps 10" in slow.notes[0]
    assert numbers(read_frames(rateless, View(64, 48, video_fps=10), 2, start=7)) == [37, 42, 47]
    assert probe(rateless).seconds == 2


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.264", "a.h265", "a.hevc", "avi.mjpeg"])
def test_a_stated_rate_holds_unless_another_is_given(make_video, numbers, tmp_path, name):
    made = {"a.h265": "b.hevc", "avi.mjpeg": "b.avi"}.get(name, name)
    settings = MJPEG if "mjpeg" in name else {"codec": "libx265" if "hevc" in made else "libx264"}
    path = make_video(made, 30, fps=30, **settings).rename(tmp_path / name)
    for fps, noted in (None, False), (30, False), (10, True):
        info = probe(path, video_fps=fps)
        assert is_video(path) and info.seconds == pytest.approx(30 / (fps or 30), 1e-3)
        assert ["states 30 frames" in note for note in info.notes] == [True] * noted
    cache, slow = FrameCache(tmp_path / "cache"), View(64, 48, video_fps=10)
    for view, expected in (VIEW, [3, 9]), (slow, [1, 3]):
        assert numbers(cache.read(path, view, 5, np.arange(2))) == expected


@pytest.mark.parametrize(
    ("steps", "counted"), [([40, 40, 120, 40], [1, 1, 3, 1]), ([2, 2, 2, 150], [1, 1, 1, 1])]
)
def test_a_given_rate_keeps_dropped_frames_and_evens_out_bursts(make_video, steps, counted):
    steps, counted = [0, *steps, *steps[:2] * 4], [0, *counted, *counted[:2] * 4]
    path = make_video("a.mkv", len(steps), times_ms=np.cumsum(steps).tolist())
    np.testing.assert_allclose(frame_starts(path, 10), np.cumsum(counted) / 10)


def test_a_photograph_is_no_video(tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "photo.jpg")
    with pytest.raises(VideoError, match="not a video"):
        probe(tmp_path / "photo.jpg")

"""Frames that are not read are not decoded, and those that are read stay exactly the same."""

import numpy as np
import pytest

from vidspan.video import seek, skipping
from vidspan.video.decode import VideoError, read_frames, read_indices
from vidspan.video.view import View

VIEW = View(64, 48)
UNEVEN = np.cumsum(np.random.default_rng(0).choice([20, 40, 90], 90)).tolist()
B_FRAMES = {"bf": "3", "b_strategy": "0"}
VIDEOS = {
    "b_frames": {"options": B_FRAMES},
    "variable_rate": {"name": "v.mkv", "options": B_FRAMES, "times_ms": UNEVEN},
    "open_gop": {"name": "v.ts", "options": B_FRAMES | {"x264-params": "open-gop=1"}},
    "threaded": {"options": B_FRAMES, "size": (416, 304)},
    "hevc": {"codec": "libx265"},
    "interlaced": {"options": B_FRAMES | {"flags": "+ildct"}},
    "mpeg2": {"name": "v.ts", "codec": "mpeg2video", "options": {"bf": "2"}},
    "mjpeg": {"name": "v.avi", "codec": "mjpeg", "pix_fmt": "yuvj420p"},
}
LAYERS = "log-level=none:pools=none:temporal-layers=3"
WHOLE = {
    "untimed": {"name": "v.avi", "options": B_FRAMES},
    "hevc_layers": {"codec": "libx265", "options": {"x265-params": LAYERS}},
}


@pytest.fixture
def decoded(monkeypatch):
    """The frames that have come out of a decoder."""
    frames, number = [], seek._frame_number
    monkeypatch.setattr(seek, "_frame_number", lambda *given: frames.append(0) or number(*given))
    return frames


@pytest.mark.parametrize("name", [*VIDEOS, *WHOLE])
def test_the_frames_read_are_those_of_decoding_everything(name, make_video, decoded, monkeypatch):
    path = make_video(frames=90, **(VIDEOS | WHOLE)[name])
    every = np.stack(list(read_frames(path, VIEW, None)))
    for picked in [*range(0, 90, 3)], [*range(1, 90, 2)], [5, 5, 6, 41, 42, 42, 87]:
        assert np.array_equal(list(read_indices(path, VIEW, None, picked)), every[picked])

    decoded.clear()
    slower = list(read_frames(path, VIEW, 5))
    count = len(decoded)
    decoded.clear()
    monkeypatch.setattr(seek, "can_skip", lambda _: False)
    assert np.array_equal(slower, list(read_frames(path, VIEW, 5)))
    assert (count < 0.8 * len(decoded)) == (name in VIDEOS)


@pytest.mark.parametrize("name", ["b_frames", "threaded", "hevc", "mjpeg"])
def test_an_iterator_is_not_asked_ahead_of_its_frames(name, make_video, decoded):
    path = make_video(frames=90, **VIDEOS[name])
    every, asked = np.stack(list(read_frames(path, VIEW, None))), []
    decoded.clear()
    frames = read_indices(path, VIEW, None, iter(asked.pop, None))
    for number in 0, 1, 1, 2, 41, 42, 43, 87:
        asked.append(number)
        assert np.array_equal(next(frames), every[number])
    assert len(decoded) < 80


def test_a_wanted_frame_that_is_passed_over_is_decoded_after_all(make_video, numbers, monkeypatch):
    path = make_video(frames=60, options=B_FRAMES)
    monkeypatch.setattr(seek, "pass_over", _too_eager)
    assert numbers(read_indices(path, VIEW, None, range(0, 60, 3))) == [*range(0, 60, 3)]


def _too_eager(decoder, spare):
    return skipping.pass_over(decoder, spare or decoder.skip_frame == "NONREF")


def test_damage_is_still_found(make_video):
    path = make_video(frames=90, options=B_FRAMES | {"qp": "10"})
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    with pytest.raises(VideoError, match="damaged"):
        list(read_frames(path, VIEW, 5))

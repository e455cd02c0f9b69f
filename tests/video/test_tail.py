"""What holds on every system. Following a recorder is tested with `predict`."""

from threading import Event

import av
import numpy as np
import pytest

from vidspan.video.decode import read_frames
from vidspan.video.fit import Fitter, Orientation
from vidspan.video.growing import GrowingVideo
from vidspan.video.info import VideoError
from vidspan.video.tail import Tail
from vidspan.video.view import View


def test_a_file_that_is_followed_can_be_renamed(tmp_path):
    (path := tmp_path / "клетка 1.ts").write_bytes(b"a\r\n\x1ab")
    tail = Tail(path, 0, Event())
    moved = path.rename(tmp_path / "old.ts")
    assert (tail.read(9), tail.where()) == (b"a\r\n\x1ab", moved)
    tail.close()
    with pytest.raises(VideoError, match="does not exist"):
        Tail(path, 0, Event())


@pytest.mark.parametrize(
    ("name", "codec", "pixels"), [("a.mp4", "libx264", "yuv420p"), ("a.mkv", "ffv1", "gray16le")]
)
def test_a_file_that_must_be_finished_first_gives_its_usual_frames(tmp_path, name, codec, pixels):
    with av.open(tmp_path / name, "w") as file:
        stream = file.add_stream(codec, 30, width=16, height=16, pix_fmt=pixels)
        for number in range(20):
            picture = np.full((16, 16), number * (200 if codec == "ffv1" else 3000), np.uint16)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray16le")))
        file.mux(stream.encode(None))
    tail, view = Tail(tmp_path / name, 0, Event()), View(16, 16)
    with GrowingVideo(tail, view) as video:
        found = [shot.seen for shot in video.read(Fitter(view, 16, 16, Orientation()), 25)]
    tail.close()
    np.testing.assert_array_equal(found, [*read_frames(tmp_path / name, view, 25)])

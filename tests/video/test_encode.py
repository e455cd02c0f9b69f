import av
import numpy as np
import pytest

from vidspan.errors import InputError
from vidspan.video.encode import write_video

NOISE = np.random.default_rng(0).integers(0, 256, (10, 17, 33, 3), np.uint8)


def decoded(path):
    with av.open(path) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode()])


def test_lossless_keeps_every_value_even_from_a_reused_array(tmp_path):
    def frames():
        canvas = np.empty_like(NOISE[0])
        for frame in NOISE:
            canvas[:] = frame
            yield canvas

    write_video(tmp_path / "a.mp4", frames(), 25, lossless=True)
    np.testing.assert_array_equal(decoded(tmp_path / "a.mp4"), NOISE)


def test_the_default_is_what_players_open(tmp_path):
    path = tmp_path / "new" / "a.mp4"
    write_video(path, np.full((5, 17, 33, 3), (200, 40, 90), np.uint8), 30000 / 1001)
    with av.open(path) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.profile, codec.pix_fmt) == ("h264", "High", "yuv420p")
        assert stream.average_rate * 1001 == 30000
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    np.testing.assert_allclose(decoded(path), np.full((5, 18, 34, 3), (200, 40, 90)), atol=3)


@pytest.mark.parametrize("zoom", [1, 16])
def test_the_same_frames_give_the_same_bytes(tmp_path, zoom):
    for name in "abc":
        write_video(tmp_path / f"{name}.mp4", NOISE.repeat(zoom, 1).repeat(zoom, 2), 25)
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize("frames", [[], [NOISE[0], NOISE[1, :8]], [*NOISE, NOISE[0] / 255]])
def test_a_failure_leaves_the_old_file(tmp_path, frames):
    path = tmp_path / "a.mp4"
    path.write_text("old")
    with pytest.raises(InputError):
        write_video(path, frames, 25)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from vidspan.review import pictures, proxy
from vidspan.review.pictures import Pictures
from vidspan.video.cache import FrameCache


def level(shown, path, number):
    return np.mean(Image.open(io.BytesIO(shown.frames(path, None, 31, [number])[4:])))


@pytest.fixture
def copied(sparse_keys, tmp_path, monkeypatch):
    """Frames count as far from the 40th after a keyframe on."""
    monkeypatch.setattr(proxy, "_SOON_PIXELS", 40 * 32 * 32 // proxy.DECODERS)
    path, cache = shutil.copy(sparse_keys, tmp_path / "a.mp4"), FrameCache(tmp_path / "cache")
    level(first := Pictures(cache), path, 200)
    first.wait()
    first.close()
    return path, Pictures(cache)


def test_far_frames_come_from_the_proxy_and_are_the_right_ones(copied, monkeypatch):
    (path, shown), decoded, read = copied, [], pictures._Decoder.read
    monkeypatch.setattr(pictures._Decoder, "read", lambda d, n: decoded.append(n) or read(d, n))
    numbers = [299, 79, 159, 128, 41, 5]
    levels = [level(shown, path, number) for number in numbers]
    assert levels == pytest.approx([number // 2 for number in numbers], abs=2)
    assert decoded == [5]


def test_a_proxy_is_not_trusted_when_damaged_or_of_another_video(copied, flat_video, tmp_path):
    path, shown = copied
    for entry in (tmp_path / "cache").glob("*/*"):
        entry.write_bytes(b"\0" * 9 + entry.read_bytes()[9:])
    assert level(shown, path, 79) == pytest.approx(39, abs=2)
    shown.close()  # Windows replaces no file that is open.
    flat_video(path, [200] * 160, size=(32, 32))
    assert level(shown, path, 79) == pytest.approx(200, abs=2)
    shown.close()

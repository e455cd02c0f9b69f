from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.errors import InputError
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoError, probe, read_frames
from vidspan.video.frames import Frames
from vidspan.video.view import Crop, Following, Squares, View

NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def first_frame(path, view):
    return next(read_frames(path, view, None))


def assert_close(actual, expected, within):
    np.testing.assert_allclose(actual.astype(float), expected, atol=within)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirror", [False, True])
def test_a_crop_is_of_the_upright_picture(make_video, turns, mirror):
    path = make_video(
        frames=[NOISE],
        codec="libx264rgb",
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirror),
    )
    shown = np.rot90(NOISE, turns)[:, :: -1 if mirror else 1]
    assert (probe(path).height, probe(path).width) == shown.shape[:2]
    cropped = first_frame(path, View(11, 20, crop=Crop(3, 7, 11, 20)))
    np.testing.assert_array_equal(cropped, shown[7:27, 3:14])


@pytest.mark.parametrize("turns", range(4))
def test_a_view_follows_its_squares_and_shows_nothing_outside_the_arena(make_video, turns):
    path = make_video(
        frames=[NOISE] * 3,
        codec="libx264rgb",
        prepare=lambda stream: stream.set_display_rotation(90 * turns),
    )
    arena, rows = Crop(4, 6, 40, 36), np.array([[20, 21, 12], [5, 7, 12], [42, 30, 12]])
    shown = np.zeros((80, 80, 3), np.uint8)
    shown[16:52, 14:54] = np.rot90(NOISE, turns)[6:42, 4:44]
    for each in rows, rows[::-1]:
        view = Following(12, 12, crop=arena, follows=True, squares=Squares(each))
        expected = [shown[y + 4 : y + 16, x + 4 : x + 16] for x, y, _ in each]
        np.testing.assert_array_equal(FrameCache().read(path, view, None, np.arange(3)), expected)


def test_wide_pixels_are_made_square(make_video):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = make_video(frames=[NOISE], codec="libx264rgb", prepare=prepare)
    assert (probe(path).width, probe(path).height) == (128, 48)
    right_half = first_frame(path, View(32, 48, "stretch", Crop(64, 0, 64, 48)))
    np.testing.assert_array_equal(right_half, NOISE[:, 32:])


def fit_frame(rgb, view):
    return next(Frames([rgb], 25).read(view, None, [0]))


def test_downscaling_averages_areas(make_video):
    dull = NOISE // 2 + 64
    means = dull.reshape(12, 4, 16, 4, 3).mean((1, 3))
    fitted = fit_frame(dull, View(16, 12))
    assert_close(fitted, means, 2)
    path = make_video(frames=[dull], codec="libx264rgb")
    assert_close(first_frame(path, View(16, 12)), means, 2)


def test_pad_and_fill():
    padded = np.pad(NOISE, ((8, 8), (0, 0), (0, 0)))
    np.testing.assert_array_equal(fit_frame(NOISE, View(64, 64, "pad")), padded)
    np.testing.assert_array_equal(fit_frame(NOISE, View(48, 48, "fill")), NOISE[:, 8:56])


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuvj420p", "yuv444p", "yuv420p10le"])
def test_colours_survive_a_crop(make_video, pix_fmt):
    path = make_video(frames=[np.full((48, 64, 3), (200, 40, 90), np.uint8)], pix_fmt=pix_fmt)
    for crop in (None, Crop(5, 3, 21, 21)):
        assert_close(first_frame(path, View(8, 8, "stretch", crop))[4, 4], [200, 40, 90], 3)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.tuples(*[st.integers(1, 70)] * 4), st.sampled_from(["pad", "stretch", "fill"]))
def test_any_size_fits_any_view(sides, fit):
    height, width, out_height, out_width = sides
    fitted = fit_frame(np.full((height, width, 3), 99, np.uint8), View(out_width, out_height, fit))
    assert fitted.shape == (out_height, out_width, 3)
    assert_close(fitted[(out_height - 1) // 2, (out_width - 1) // 2], 99, 2)


def test_a_crop_outside_the_picture_is_refused(make_video):
    view = View(8, 8, crop=Crop(60, 0, 5, 5))
    with pytest.raises(VideoError, match=r"video\.mp4.*outside the 64×48"):
        first_frame(make_video(frames=1), view)
    with pytest.raises(InputError, match="outside"):
        fit_frame(NOISE, view)
    with pytest.raises(InputError, match="uint8"):
        fit_frame(NOISE / 255, View(8, 8))


def pq(nits):
    power = (nits / 10000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(nits):
    luma = nits @ [0.2627, 0.6780, 0.0593] / 1000
    scene = nits / 1000 * luma[..., None] ** (-0.2 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


@pytest.mark.parametrize(("transfer", "curve"), [(16, pq), (18, hlg)])
def test_hdr_looks_like_the_same_scene_in_sdr(make_video, transfer, curve):
    """The scene is carried into HDR as BT.2408 and BT.2087 prescribe."""
    colours = np.array([[30] * 3, [128] * 3, [200, 90, 70], [80, 160, 210], [255] * 3, [450] * 3])
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    signal = curve(203 * (colours / 255) ** 2.4 @ np.transpose(to_bt2020))
    picture = (signal * 65535).astype(np.uint16)[None].repeat(16, 0).repeat(16, 1)

    def prepare(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    path = make_video(frames=[picture], pix_fmt="yuv444p10le", options={"qp": "0"}, prepare=prepare)
    seen = first_frame(path, View(48, 4, crop=Crop(0, 0, 96, 8)))[2, 4::8]
    assert_close(seen[:4], colours[:4], 5)
    assert 230 < seen[4, 0] < seen[5, 0]

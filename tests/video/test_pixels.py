"""Deep frames, TIFF stacks, and the colours of untagged HD video."""

import struct

import av
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from vidspan.video.cache import FrameCache
from vidspan.video.decode import (
    VideoError,
    VideoInfo,
    for_data_set,
    notes_in,
    probe,
    read_frames,
)
from vidspan.video.encode import write_video
from vidspan.video.names import is_video
from vidspan.video.view import Crop, View

VIEW, LEGACY = View(16, 12), View(16, 12, colours="legacy")


def read(path, view=VIEW):
    return np.stack(list(read_frames(path, view, None)))


def scene(colour=False):
    """A square on grey that is bright in one frame only, so a scale for each frame would show."""
    frames = np.full((7, 12, 16, 3), (20, 30, 40) if colour else 30, np.uint8)
    frames[:, 2:6, 2:6] = 50
    frames[3, 2:6, 2:6] = 240
    return frames


def save_stack(path, frames, **options):
    first, *rest = (Image.fromarray(frame) for frame in frames)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize(
    "kind", ["png", "tif", "pgm", "rgb png", "rgb tif", "stack", "lzw stack", "mkv", "rgb mkv"]
)
def test_deep_frames_have_one_scale_that_suits_their_values(make_video, tmp_path, kind, bits):
    colour, suffix = kind.startswith("rgb"), kind.split()[-1]
    expected = scene(colour)
    deep = (expected if colour else expected[..., 0]).astype(np.uint16) << bits - 8
    if suffix == "stack":
        path = save_stack(
            tmp_path / "a.tif", deep, compression="tiff_lzw" * ("lzw" in kind) or None
        )
    elif suffix == "mkv":
        path = make_video("a.mkv", deep, codec="ffv1", pix_fmt="gbrp16le" if colour else "gray16le")
    else:
        path, codec = tmp_path, {"tif": "tiff"}.get(suffix, suffix)
        layout = ("rgb48" if colour else "gray16") + ("le" if suffix == "tif" else "be")
        make_video(f"%d.{suffix}", deep, codec=codec, pix_fmt=layout)
    np.testing.assert_allclose(read(path), expected, atol=bits == 16)
    assert any(f"{bits} bits" in note for note in probe(path).notes) == (bits < 16)
    if suffix != "stack":
        np.testing.assert_allclose(read(path, LEGACY), expected >> 16 - bits, atol=suffix == "mkv")


def test_a_data_set_has_one_depth(make_video, tmp_path):
    deep = scene()[..., 0].astype(np.uint16) << 4
    bright = save_stack(tmp_path / "bright.tif", deep)
    dark = make_video("dark.mkv", deep[:3], codec="ffv1", pix_fmt="gray16le")
    ordinary = make_video("ordinary.mkv", scene(), codec="libx264rgb")
    shares = save_stack(tmp_path / "shares.tif", (scene()[..., 0] / 256).astype("f4"))
    paths, cache = (dark, bright, ordinary, shares), FrameCache(tmp_path / "cache")
    view = for_data_set(VIEW, map(cache.info, paths))
    assert view.bits == 12 and cache.read(dark, VIEW, None, np.arange(3)).max() == 200
    for path in paths:
        np.testing.assert_array_equal(cache.read(path, view, None, np.arange(3)), scene()[:3])
    assert "12 bits" in notes_in(view, dark, probe(dark))[-1]
    assert "bright parts are lost" in notes_in(View(8, 8, bits=10), bright, probe(bright))[-1]


@pytest.mark.parametrize(
    ("dtype", "white"), [("f4", 1), ("f4", 4096), ("i4", 2**20), (">u2", 4096)]
)
def test_other_kinds_of_number(tmp_path, dtype, white):
    path = save_stack(tmp_path / "a.tif", (scene()[..., 0] / 256 * white).astype(dtype))
    np.testing.assert_array_equal(read(path), scene())


@pytest.mark.parametrize(
    ("description", "fps"),
    [
        ("ImageJ=1.54f\nimages=7\nframes=7\nfinterval=0.1\nfps=7\n", 10),
        ("ImageJ=1.54f\nimages=7\nslices=7\ntunit=ms\nfinterval=20\n", 50),
        ("ImageJ=1.54f\nimages=7\nchannels=7\nfinterval=2\ntunit=min\n", 1 / 120),
        ('<OME><Pixels SizeT="7" TimeIncrement="500" TimeIncrementUnit="ms"/></OME>', 2),
    ],
)
def test_a_stack_plays_at_the_rate_that_it_states(tmp_path, description, fps):
    path = save_stack(tmp_path / "a.TIFF", scene(True), description=description)
    assert probe(path).fps == pytest.approx(fps) and not probe(path).notes
    np.testing.assert_array_equal(read(path), scene(True))


def test_an_imagej_stack_that_lists_only_its_first_page(tmp_path):
    path, frames = tmp_path / "a.tif", scene()[..., 0]
    Image.fromarray(frames[0]).save(path, description="ImageJ=1.54f\nimages=7\n")
    whole = path.read_bytes() + frames[1:].tobytes()
    path.write_bytes(whole)
    assert is_video(path)
    np.testing.assert_array_equal(read(path), scene())
    path.write_bytes(whole[:-1])
    with pytest.raises(VideoError, match="truncated"):
        probe(path)


@pytest.mark.parametrize(
    ("shape", "kind", "metadata"),
    [
        ((3, 2), "imagej", {"axes": "TCYX"}),
        ((3, 2), "imagej", {"axes": "TZYX"}),
        ((6,), "imagej", {"axes": "CYX", "mode": "composite"}),
        ((6,), "ome", {"axes": "CYX"}),
        ((3, 2), "ome", {"axes": "TCYX"}),
        ((3, 2), "ome", {"axes": "ZCYX"}),
        ((3, 2), "shaped", {}),
    ],
)
def test_channels_are_not_taken_for_moments(tmp_path, shape, kind, metadata):
    planes, path = scene()[:6, ..., 0].reshape(*shape, 12, 16), tmp_path / "a.tif"
    tifffile.imwrite(path, planes, metadata=metadata, photometric="minisblack", **{kind: True})
    assert is_video(path)
    with pytest.raises(VideoError, match="hyperstack"):
        probe(path)


@pytest.mark.parametrize(
    "options",
    [
        {"ome": True, "metadata": {"axes": "TYXS"}},
        {"imagej": True, "metadata": {"axes": "TYXS", "fps": 7}},
        {"bigtiff": True, "byteorder": ">", "compression": "zlib", "tile": (16, 16)},
        {"planarconfig": "separate"},
        {"append": True},
    ],
)
def test_stacks_as_programs_write_them(tmp_path, options):
    path, frames = tmp_path / "a.tif", scene(True)
    stored = frames.transpose(0, 3, 1, 2) if "planarconfig" in options else frames
    for part in stored if "append" in options else [stored]:
        tifffile.imwrite(path, part, photometric="rgb", **options)
    np.testing.assert_array_equal(read(path), frames)
    assert probe(path).fps == pytest.approx(25) and "assumed" in probe(path).notes[0]
    assert probe(path, video_fps=2).seconds == 3.5


@pytest.mark.parametrize(
    ("mode", "turn"), [*zip(["1", "P", "CMYK", "LA", "RGBA", "L", "RGB"], range(2, 9), strict=True)]
)
def test_a_stack_looks_as_pillow_shows_it(tmp_path, mode, turn):
    path = tmp_path / "a.tif"
    noise = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    image = Image.fromarray(noise).convert(mode)
    image.save(path, save_all=True, append_images=[image], tiffinfo={274: turn})
    image.getexif()[274] = turn
    shown = ImageOps.exif_transpose(image).convert("RGB")
    np.testing.assert_array_equal(read(path, View(*shown.size))[0], shown)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_broken_stack_is_refused(tmp_path):
    path = save_stack(tmp_path / "a.tif", scene())
    whole = path.read_bytes()
    (first,) = struct.unpack_from("<I", whole, 4)
    link = first + 2 + 12 * struct.unpack_from("<H", whole, first)[0]
    circle = whole[:link] + whole[4:8] + whole[link + 4 :]
    for data in (circle, *(whole[:end] for end in range(1, len(whole) - 16, 61))):
        path.write_bytes(data)
        with pytest.raises(VideoError, match=r"a\.tif"):
            probe(path)


def test_a_folder_of_stacks_is_many_videos_and_one_of_single_tiffs_is_one(tmp_path):
    stacks, singles = tmp_path / "stacks", tmp_path / "singles"
    stacks.mkdir(), singles.mkdir()
    for number, frame in enumerate(scene()):
        save_stack(stacks / f"clip{number}.tif", scene())
        save_stack(singles / f"{number}.tif", [frame, frame[::4, ::4]])  # With a thumbnail.
    assert not is_video(stacks) and all(map(is_video, stacks.iterdir()))
    assert is_video(singles) and not any(map(is_video, singles.iterdir()))
    assert probe(singles) == probe(stacks / "clip1.tif") == VideoInfo(7, 16, 12, 0.28)
    with pytest.raises(VideoError, match="one picture"):
        probe(singles / "1.tif")
    save_stack(singles / "3.tif", scene())
    with pytest.raises(VideoError, match=r"3\.tif is a stack"):
        read(singles)


GREEN = (30, 200, 60)


def green_video(path, width, height, luma, tag=None):
    """`luma` is the red and blue weights of the matrix, applied here by the standards' formula."""
    red, green, blue = np.divide(GREEN, 255)
    y = luma[0] * red + (1 - sum(luma)) * green + luma[1] * blue
    levels = (
        16 + 219 * y,
        128 + 112 * (blue - y) / (1 - luma[1]),
        128 + 112 * (red - y) / (1 - luma[0]),
    )
    planes = np.repeat(np.round(levels), np.array([4, 1, 1]) * width * height // 4)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast", "qp": "0"})
        encoder = stream.codec_context
        encoder.width, encoder.height = width, height
        if tag:
            encoder.colorspace = tag
        frame = av.VideoFrame.from_ndarray(planes.astype(np.uint8).reshape(-1, width), "yuv420p")
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


BT601, BT709 = (0.299, 0.114), (0.2126, 0.0722)


@pytest.mark.parametrize("crop", [None, Crop(10, 10, 64, 48)])
@pytest.mark.parametrize(
    ("size", "luma", "tag"),
    [
        ((1280, 720), BT709, None),
        ((720, 1280), BT709, None),
        ((1280, 534), BT709, None),
        ((720, 576), BT601, None),
        ((1280, 720), BT601, 6),
        ((320, 240), BT709, 1),
    ],
)
def test_colours_are_as_players_take_them(tmp_path, size, luma, tag, crop):
    path, cache = green_video(tmp_path / "a.mp4", *size, luma, tag), FrameCache(tmp_path / "cache")
    auto, legacy = (
        cache.read(path, View(8, 8, "stretch", crop, colours), None, np.array([0]))[0, 4, 4]
        for colours in ("auto", "legacy")
    )
    np.testing.assert_allclose(auto, GREEN, atol=2)
    with av.open(path) as container:
        plain = next(container.decode()).to_ndarray(format="rgb24")[4, 4]
    np.testing.assert_allclose(legacy, plain, atol=2)
    assert (abs(int(legacy[1]) - GREEN[1]) > 10) == (luma == BT709 and not tag)


def test_written_hd_reads_back_in_its_colours(tmp_path):
    write_video(tmp_path / "a.mp4", np.full((1, 720, 1280, 3), GREEN, np.uint8), 25)
    for view in VIEW, LEGACY:
        np.testing.assert_allclose(read(tmp_path / "a.mp4", view)[0, 6, 8], GREEN, atol=3)

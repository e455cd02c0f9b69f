"""What camcorders, phones and security recorders write, and no encoder at hand does."""

import re
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from vidspan.video.decode import frame_starts, probe, read_frames, read_indices
from vidspan.video.names import is_video
from vidspan.video.view import Crop, View


def ue(number):
    return f"{number + 1:b}".zfill(2 * (number + 1).bit_length() - 1)


def unit(header, bits):
    bits += "1" + "0" * (-(len(bits) + 1) % 8)
    payload = int(bits, 2).to_bytes(len(bits) // 8)
    return b"\0\0\0\1" + bytes([header]) + re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\0\0\3", payload)


def picture(number, field):
    """An uncompressed 16×32 frame, or its field 0 or 1. Its grey tells its number."""
    starts = number % 16 == 0 and not field
    bits = ue(0) + ue(7) + ue(0) + f"{number % 16:04b}" + ("0" if field is None else f"1{field}")
    bits += (ue(number // 16) + "00" if starts else "0") + ue(0)
    for _ in range(2 if field is None else 1):
        bits += ue(25)
        bits += "0" * (-len(bits) % 8) + f"{16 + 2 * number:08b}" * 256 + "10000000" * 128
    if not starts:
        return unit(0x61, bits)
    # High profile with one scaling list, 16 frame numbers, no reordering, and 50 fields a second.
    sequence = f"{100:08b}{30:016b}" + ue(0) + ue(1) + ue(0) * 2 + "011" + ue(3) + ue(0) * 15
    sequence += "0" * 7 + ue(0) + ue(2) + ue(1) + "0" + ue(0) * 2 + "00101"
    sequence += f"00001{1:032b}{50:032b}10000"
    parameters = ue(0) * 2 + "00" + ue(0) * 3 + "000" + ue(0) * 3 + "000"
    return unit(0x67, sequence) + unit(0x68, parameters) + unit(0x65, bits)


@pytest.mark.parametrize("whole", [(), range(0, 100, 3)], ids=["fields", "fields and frames"])
@pytest.mark.parametrize("name", ["a.264", "a.mts", "a.mp4", "a.mkv", "a.avi"])
def test_two_fields_are_one_frame(tmp_path, name, whole):
    parts = [(n, field) for n in range(100) for field in ([None] if n in whole else [0, 1])]
    raw, path = tmp_path / "a.264", tmp_path / name
    raw.write_bytes(b"".join(picture(*part) for part in parts))
    if path != raw:
        with av.open(raw) as source, av.open(path, "w") as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            stream.time_base = Fraction(1, 50)
            for (number, field), packet in zip(parts, source.demux(), strict=False):
                packet.time_base, packet.duration = Fraction(1, 50), 2 if field is None else 1
                packet.pts = packet.dts = 2 * number + (field or 0)
                packet.stream = stream
                target.mux(packet)
    info, view = probe(path), View(16, 32)
    assert (info.frames, info.seconds, info.notes) == (100, pytest.approx(4, abs=0.021), ())
    np.testing.assert_allclose(frame_starts(path), np.arange(100) / 25)
    for numbers in range(100), [3, 98]:
        greys = [frame.mean() * 219 / 255 / 2 for frame in read_indices(path, view, None, numbers)]
        np.testing.assert_allclose(greys, numbers, atol=0.3)


def test_a_dahua_recording(make_video, numbers, tmp_path):
    with av.open(make_video("a.264", 200, fps=20, options={"bf": "0"})) as source:
        packets = [(bytes(each), each.is_keyframe) for each in source.demux() if each.size]
    path = tmp_path / "ch1.dav"
    with path.open("wb") as file:
        for number, (data, is_key) in enumerate(packets):
            facts = bytes([0x80, 0, 64 // 8, 48 // 8, 0x81, 0, 2, 20]) * is_key
            date, length = 24 << 26 | 1 << 22 | 1 << 17 | number // 20, 32 + len(facts + data)
            head = 0xFC + is_key, number, length, date, 50 * number, len(facts)
            file.write(b"DHAV" + struct.pack("<B3xIIIHBx", *head) + facts + data)
            file.write(b"dhav" + struct.pack("<I", length))
    info, view = probe(path), View(64, 48)
    assert is_video(path) and (info.frames, info.seconds, info.notes) == (200, 10, ())
    assert numbers(read_frames(path, view, 20)) == list(range(200))
    assert numbers(read_frames(path, view, 20, start=190)) == list(range(190, 200))


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_has_the_same_colours_at_any_size(make_video, transfer):
    def tag(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    bars = np.random.default_rng(0).integers(40, 180, (1, 4, 3), np.uint8).repeat(16, 1)
    path = make_video(frames=[bars.repeat(48, 0)], pix_fmt="yuv420p10le", prepare=tag)
    (small,) = read_frames(path, View(32, 24), None)
    for view in View(64, 48), View(32, 48, "stretch"), View(64, 20, crop=Crop(0, 2, 64, 20)):
        (found,) = read_frames(path, view, None)
        middles = found[10, view.width // 8 :: view.width // 4]
        np.testing.assert_allclose(middles, small[10, 4::8].astype(int), atol=6)

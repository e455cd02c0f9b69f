"""Field-coded H.264, as 50i camcorders record it, in which a frame is two packets.

FFmpeg knows which packets are fields, but tells only by decoding them. The names in comments are
those of ITU-T H.264, section 7.3.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import av

_SLICES, _SEQUENCE_PARAMETERS = (1, 5), 7
# The profiles whose parameters say nothing of chroma, depth and scaling.
_PLAIN_PROFILES = (66, 77, 88)
_START_CODE = re.compile(b"\0\0\1")
# Enough for a slice's header, or for parameters with all their scaling lists.
_SLICE_BYTES, _PARAMETER_BYTES = 16, 1024


def whole_frames(stream: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[list[av.Packet]]:
    """The packets of each frame: one, or a pair of fields."""
    if stream.codec_context.name != "h264":
        yield from ([packet] for packet in packets)
        return
    headers = _Headers(stream.codec_context.extradata or b"")
    waiting: list[av.Packet] = []
    partner = None
    for packet in packets:
        field = headers.field_in(packet)
        if waiting and field == partner:
            yield [waiting.pop(), packet]
            continue
        if waiting:
            yield [waiting.pop()]
        if field:
            waiting, partner = [packet], (field[0], not field[1])
        else:
            yield [packet]
    if waiting:
        yield waiting


class _Bits:
    """Reading past the end raises `ValueError`."""

    def __init__(self, unit: memoryview) -> None:
        payload = bytes(unit[1:]).replace(b"\0\0\3", b"\0\0")
        self._rest = f"{int.from_bytes(payload):0{8 * len(payload)}b}"

    def take(self, count: int) -> int:
        taken, self._rest = self._rest[:count], self._rest[count:]
        return int(taken, 2)

    def number(self) -> int:
        """An Exp-Golomb code."""
        return self.take(2 * self._rest.index("1") + 1) - 1

    def skip_numbers(self, count: int) -> None:
        for _ in range(count):
            self.number()


class _Headers:
    """Follows a stream's parameters, which say how to read its slices."""

    def __init__(self, extradata: bytes) -> None:
        self._number_bits: int | None = None
        """The length of frame_num, if the stream may have fields."""
        self._length_bytes = 0
        """What stands before each unit in MP4 and Matroska. Elsewhere it is a start code."""
        if extradata[:1] == b"\1" and len(extradata) > 8:
            self._length_bytes = extradata[4] % 4 + 1
            extradata = b"\0\0\1" + extradata[8:]
        self._first_field(_units(memoryview(extradata), 0))

    def field_in(self, packet: av.Packet) -> tuple[int, bool] | None:
        """Its frame_num, and whether it is the bottom field. None for a whole frame."""
        if self._length_bytes and not self._number_bits:  # The container's header has settled it.
            return None
        return self._first_field(_units(memoryview(packet), self._length_bytes))

    def _first_field(self, units: Iterable[memoryview]) -> tuple[int, bool] | None:
        with suppress(ValueError):  # Damage is for the decoder to report.
            for unit in units:
                if (kind := unit[0] % 32) == _SEQUENCE_PARAMETERS:
                    self._number_bits = _number_bits(_Bits(unit[:_PARAMETER_BYTES]))
                elif kind in _SLICES:
                    if not self._number_bits:
                        break
                    bits = _Bits(unit[:_SLICE_BYTES])
                    bits.skip_numbers(3)  # first_mb_in_slice to pic_parameter_set_id
                    frame, is_field = bits.take(self._number_bits), bits.take(1)
                    return (frame, bool(bits.take(1))) if is_field else None
        return None


def _units(data: memoryview, length_bytes: int) -> Iterator[memoryview]:
    """The data from the start of each NAL unit on."""
    if not length_bytes:
        yield from filter(None, (data[found.end() :] for found in _START_CODE.finditer(data)))
    while 0 < length_bytes < len(data):
        yield data[length_bytes:]
        data = data[length_bytes + int.from_bytes(data[:length_bytes]) :]


def _number_bits(bits: _Bits) -> int | None:
    """From a sequence parameter set: the length of frame_num, or None if it has only frames."""
    profile = bits.take(24) >> 16
    bits.number()  # seq_parameter_set_id
    if profile not in _PLAIN_PROFILES:
        is_444 = bits.number() == 3
        if is_444 and bits.take(1):  # separate_colour_plane_flag, which FFmpeg cannot decode
            return None
        bits.skip_numbers(2)  # The bit depths.
        if bits.take(2) & 1:  # seq_scaling_matrix_present_flag
            for size in [16] * 6 + [64] * (6 if is_444 else 2):
                scale = 8 * bits.take(1)
                for _ in range(size):
                    code = bits.number() if scale else 0
                    scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
    length = bits.number() + 4
    if (order := bits.number()) == 0:  # pic_order_cnt_type
        bits.number()
    elif order == 1:
        bits.take(1)
        bits.skip_numbers(2)
        bits.skip_numbers(bits.number())
    bits.number()  # max_num_ref_frames
    bits.take(1)
    bits.skip_numbers(2)  # The width and the height.
    return None if bits.take(1) else length  # frame_mbs_only_flag

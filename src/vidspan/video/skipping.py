"""Leaving undecoded the frames that are not wanted, and that no other frame depends on."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator

import av

# In HEVC's record in an MP4 or Matroska file, this byte says how many temporal layers there are.
_LAYERS_BYTE = 21


class Wanted:
    """Frame numbers that never decrease. A decoder, which runs ahead, can ask what is to come.

    Unless they are `planned`, each is taken only when its frame is due, and any later one may come.
    """

    def __init__(self, numbers: Iterable[int], planned: bool) -> None:
        self._rest, self._planned = iter(numbers), planned
        self._due: deque[int] = deque()
        self._known: set[int] = set()
        self.skipped = False
        """Whether a decoder has been told to pass over any frame."""
        self.may_skip = True

    def __iter__(self) -> Iterator[int]:
        while self._due or self._take():
            yield self._due[0]
            self._known.discard(self._due.popleft())

    def __contains__(self, number: int) -> bool:
        if not self._planned:
            return number >= self._due[0]
        while (not self._due or self._due[-1] < number) and self._take():
            pass
        return number in self._known or (bool(self._due) and number == self._due[0])

    def _take(self) -> bool:
        if (number := next(self._rest, None)) is not None:
            self._due.append(number)
            self._known.add(number)
        return number is not None


def can_skip(decoder: av.VideoCodecContext) -> bool:
    if decoder.name == "hevc":
        # A frame that its own layer does not depend on may still serve a higher one.
        record = decoder.extradata or b""
        return len(record) > _LAYERS_BYTE and record[0] == 1 and record[_LAYERS_BYTE] >> 3 & 7 == 1
    return decoder.name in ("h264", "mpeg2video", "mjpeg", "prores", "dnxhd")


def pass_over(decoder: av.VideoCodecContext, spare: bool) -> bool:
    """Prepares for a packet whose frame may be `spare`. True if it need not be decoded at all."""
    if decoder.codec.intra_only:
        return spare
    decoder.skip_frame = "NONREF" if spare else "DEFAULT"
    return False

"""Users' names as pictures of text, in whichever of the machine's fonts has their letters."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from vidspan import progress


@lru_cache(maxsize=1024)
def lettered(text: str, size: int, ink: str, ground: str) -> Image.Image:
    """One line, with a margin."""
    path, text = _font_for(text)
    font, margin = ImageFont.truetype(path, size), size // 3
    picture = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, size * 3 // 2), ground)
    ImageDraw.Draw(picture).text((margin, size * 1.1), text, ink, font, anchor="ls")
    return picture


@lru_cache(maxsize=1024)
def _font_for(text: str) -> tuple[str, str]:
    """With the text, in which a letter that the font lacks is spelt out, since a box is mute."""
    best, lacking = "", {*text, ""}
    for path in _fonts():
        # A font may be damaged, or be one of fixed-size pictures.
        with suppress(OSError, RuntimeError):
            font = font_manager.get_font(path)
            missing = {letter for letter in text if not font.get_char_index(ord(letter))}
            if len(missing) < len(lacking) and font.scalable:
                best, lacking = path, missing
        if not lacking:
            return best, text
    progress.say(
        f"No font here has all of {text!r}, so it is spelt in codes. Install Noto's fonts."
    )
    return best, "".join(f"<{ord(c):04X}>" if c in lacking else c for c in text)


def _fonts() -> Iterator[str]:
    yield font_manager.findfont("DejaVu Sans")
    # This one has a box for every letter.
    yield from sorted(p for p in font_manager.findSystemFonts() if "LastResort" not in p)

"""Labels that a reader takes for the same, and how they differ."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterator

# These draw nothing, although Unicode files them under letters, marks or symbols.
_BLANK = re.compile("VARIATION SELECTOR|HANGUL.* FILLER|GRAPHEME JOINER|BRAILLE PATTERN BLANK")
_MOST_MIXED = 100
"""Each is compared with all other labels."""
_STROKES = str.maketrans("0OI1", "ooll")
# Shorter ones, as in `l`, `sign I` and `A1`, are told apart on purpose.
_WORD = re.compile(r"[^\W_]{3,}")


def lookalikes(labels: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """An earlier label, a later one like it, and the rest of a sentence about the two."""
    first: dict[tuple[int, str], str] = {}
    forms = {label: "".join(map(_visible, label)).casefold() for label in labels}
    # A label that borrows a letter from another alphabet mixes the two.
    mixed = [label for label, form in forms.items() if len({*map(_alphabet, form)} - {""}) > 1]
    del mixed[_MOST_MIXED:]
    seen: dict[str, None] = {}
    for label, form in forms.items():
        strokes = "".join(map(_visible, _WORD.sub(lambda word: word[0].translate(_STROKES), label)))
        others = [first.setdefault(key, label) for key in enumerate((form, strokes))]
        suspects = seen if label in mixed else (each for each in mixed if each in seen)
        others += (each for each in suspects if _differ_in_alphabet(forms[each], form))
        seen[label] = None
        if (other := next((each for each in others if each != label), None)) is None:
            continue
        if _plain(other) == _plain(label):
            yield other, label, "differ only in case or spaces"
        else:
            yield other, label, f"look alike, but are spelt {other!a} and {label!a}"


def _plain(label: str) -> str:
    return label.replace(" ", "").lower()


def _visible(character: str) -> str:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category in ("Cc", "Cf") or category[0] == "Z" or _BLANK.search(name):
        return ""
    if category in ("Pi", "Pf") or character in "'\"":
        return "'"
    is_dash = category == "Pd" or name == "MINUS SIGN"
    return "-" if is_dash else unicodedata.normalize("NFKD", character)


def _alphabet(character: str) -> str:
    """Only these three share the shapes of their letters."""
    script = unicodedata.name(character, "").partition(" ")[0]
    return script if script in ("LATIN", "GREEK", "CYRILLIC") else ""


def _differ_in_alphabet(one: str, other: str) -> bool:
    """Whether they differ only where one has a letter of another alphabet than the other."""
    return len(one) == len(other) and all(
        a == b or len({_alphabet(a), _alphabet(b)} - {""}) == 2
        for a, b in zip(one, other, strict=True)
    )
